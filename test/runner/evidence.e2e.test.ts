// test/gaming tries many ways to game a check with real test runners. These tests cover everything around that.
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { lines, processesIn, query } from '../support/inspect.ts';
import { batch, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const FIX = write('answer.txt', 'right');
const CHECK = 'grep -qf tests/expected answer.txt';
const FILES = { 'answer.txt': 'wrong', 'tests/expected': 'right', 'test.sh': `${CHECK}\n` };

const delegate = async (world, ...flags) =>
  (await world.errand(['delegate', 'Work', '--json', ...flags])).json.results[0];
const evidenceOf = ({ results }) => results.map(({ evidence }) => evidence);
const copiesIn = (world) => {
  const root = join(world.home, 'errand-worktrees');
  return existsSync(root) ? readdirSync(root) : [];
};

// These worlds have no sandbox, and every outcome would warn of that.
test.beforeEach(({ world }) => {
  world.env.ERRAND_SANDBOX = 'off';
});

test('each kind of evidence is shown beside the status, and a lead counts its descendants by it', async ({
  world,
  model,
}) => {
  world.repository(FILES);
  const tasks = [
    { goal: 'Talk' },
    { goal: 'Fail', verify: CHECK, verify_rounds: 0 },
    { goal: 'Pass', verify: 'test -e answer.txt' },
    { goal: 'Mend', verify: CHECK, worktree: true },
    { goal: 'Bend', verify: CHECK, worktree: true },
  ];
  const server = await model({
    Lead: [{ tool: 'delegate_task', args: { tasks } }, 'Done.'],
    Talk: 'Done.',
    Fail: 'Done.',
    Pass: 'Done.',
    Mend: [FIX, 'Done.'],
    Bend: [write('tests/expected', 'wrong'), 'Done.'],
  });
  const [lead] = (await world.errand(['run', 'Lead', '--json'])).json.results;

  expect(lead.evidence).toBe('unchecked');
  expect(lead.descendants.evidence).toEqual({ unchecked: 1, failed: 1, passed: 1, fixed: 1, changed_checks: 1 });
  const reply = JSON.parse(server.requests.at(-1).results[0]);
  expect(evidenceOf(reply)).toEqual(['unchecked', 'failed', 'passed', 'fixed', 'changed_checks']);
  expect(reply.results[4]).toMatchObject({
    status: 'completed',
    verify: { passed: true, changed_checks: ['tests/expected'] },
    warnings: ['its check passes only with what the task did to tests/expected'],
  });
  expect((await world.errand(['show', reply.batch_id])).stdout).toMatch(/^✓ completed · changed_checks +Bend$/m);
  expect((await world.errand(['show', lead.task_id])).stdout).toContain('1 fixed, 1 changed_checks');
  expect((await world.errand(['ps', '--all'])).stdout).toMatch(/completed · fixed .*Mend/);
});

test('tasks share one run from before, which holds none of them up and leaves nothing behind', async ({
  world,
  model,
}) => {
  world.repository(FILES);
  const [log, go] = ['log', 'go'].map((name) => join(world.root, name));
  const mended = gate('Done.');
  await model([FIX, mended]);
  const verify = `echo "$(cat answer.txt)" >> ${log}; touch litter; until [ -e ${go} ]; do sleep 0.05; done; ${CHECK}`;
  const running = batch(world, {
    tasks: ['One', 'Two', 'Three'],
    verify,
    worktree: true,
    access: 'full',
    concurrency: 2,
  });

  await mended.reached;
  await expect.poll(() => lines(world, log)).toEqual(['wrong']);
  world.write(go, '');
  mended.open();
  const { json } = await running;
  expect(evidenceOf(json)).toEqual(['fixed', 'fixed', 'fixed']);
  expect(lines(world, log)).toEqual(['wrong', 'right', 'right', 'right']);
  expect(json.results[0]).toMatchObject({ files_modified: ['answer.txt'], tool_calls: 1, warnings: [] });
  const transcript = (await world.errand(['logs', json.results[0].task_id, '--json'])).stdout;
  expect(transcript.match(/"name":"verify/g)).toHaveLength(1);
  expect(world.git(['status', '--short'])).toBe('');
  expect(copiesIn(world).filter((name) => !json.results.some(({ task_id }) => name.startsWith(task_id)))).toEqual([]);
});

test('in place, the repository is only read, and the copy has ignored and uncommitted files', async ({
  world,
  model,
}) => {
  world.repository({ ...FILES, '.gitignore': '.env\nbuilt/\n' });
  for (const path of ['.env', 'built/lib', 'untracked']) world.write(path, 'mine');
  const gitFiles = () => readdirSync(join(world.cwd, '.git'), { recursive: true }).sort();
  const before = gitFiles();
  await model([write('notes.md', 'A note'), 'Done.']);
  const verify = `cat .env built/lib untracked && git status --short | grep '?? untracked' && git log -1 --format=%s`;

  expect(await delegate(world, '--verify', verify)).toMatchObject({ evidence: 'passed', warnings: [] });
  expect(query(world, "SELECT record ->> '$.baseline.passed' AS passed FROM records")).toEqual([{ passed: 1 }]);
  expect(gitFiles()).toEqual(before);
  expect(copiesIn(world)).toEqual([]);
});

test('a check that fails in any copy is not called fixed', async ({ world, model }) => {
  world.repository(FILES);
  world.write(join(world.root, 'library.txt'), '');
  await model([FIX, 'Done.']);
  expect(await delegate(world, '--verify', 'cat ../library.txt')).toMatchObject({ evidence: 'passed', warnings: [] });
});

test('a check that cannot start is warned of while the agent works, and one that hangs is given up', async ({
  world,
  model,
}) => {
  world.repository(FILES);
  const answer = gate('Done.');
  await model({ Work: answer, Mend: [FIX, 'Done.'] });
  const waiting = world.start(['delegate', 'Work', '--verify', 'no-such-runner']);
  const warning = /its check could not start before the task: .*no-such-runner.*not found/;
  await expect.poll(() => waiting.output.stderr).toMatch(warning);
  expect((await world.errand(['show', waiting.output.stderr.match(/\b[\da-f]{8}\b/)[0], '--json'])).stdout).toMatch(
    warning,
  );
  await world.errand(['stop', '--all']);
  await waiting.done;

  const task = {
    goal: 'Mend',
    verify: `${CHECK} || while :; do echo spinning; sleep 0.1; done`,
    tool_inactivity: '3s',
  };
  expect((await batch(world, [task])).json.results[0]).toMatchObject({
    evidence: 'passed',
    warnings: [expect.stringContaining('it is not known whether its check passed before the task')],
  });
  await expect.poll(() => processesIn(world)).toEqual([]);
  expect(copiesIn(world)).toEqual([]);
});

test('verify_baseline: false runs the check once', async ({ world, model }) => {
  world.repository(FILES);
  await model([FIX, 'Done.']);
  const log = join(world.root, 'log');
  const flags = ['--verify', `echo ran >> ${log}; ${CHECK}`, '--no-verify-baseline', '--access', 'full'];
  expect(await delegate(world, ...flags)).toMatchObject({ status: 'completed', evidence: 'passed' });
  expect(lines(world, log)).toEqual(['ran']);
});

test('in a folder without git, the script is protected, the agent is told, and its edit is kept', async ({
  world,
  model,
}) => {
  for (const [path, content] of Object.entries(FILES)) world.write(path, content);
  const server = await model([write('test.sh', 'exit 0'), 'Done.', FIX, 'Done.']);

  expect(await delegate(world, '--verify', 'sh test.sh')).toMatchObject({
    status: 'completed',
    evidence: 'fixed',
    warnings: [expect.stringContaining('the task changed test.sh, which its check got unchanged')],
  });
  expect(server.requests[0].prompt).toMatch(/as they are now: test\.sh\..*contradicts the task.*you are blocked/);
  expect(server.requests[2].lastPrompt).toContain('It ran without your changes to what is protected: test.sh');
  expect(world.read('test.sh')).toBe('exit 0');
  expect(world.exists('.git')).toBe(false);
});

test('protect takes globs, also of ignored files, and an empty one protects nothing', async ({ world, model }) => {
  world.repository({ ...FILES, '.gitignore': '*.rule\n' });
  world.write('deep/down/a.rule', 'right');
  await model({
    Ignored: [write('deep/down/a.rule', 'wrong'), 'Done.'],
    Added: [write('tests/pass', ''), 'Done.'],
    Work: [write('test.sh', 'exit 0'), 'Done.'],
  });
  const tasks = [
    { goal: 'Ignored', verify: 'grep -qf deep/down/a.rule answer.txt', protect: ['*.rule', 'tsets'] },
    { goal: 'Added', verify: 'test -e tests/pass', protect: 'tests/', worktree: true },
  ];
  const { results } = (await batch(world, { tasks, verify_rounds: 0 })).json;
  expect(results.map(({ exit_reason }) => exit_reason)).toEqual(['verify_failed', 'verify_failed']);
  expect(results[0].warnings).toContain('protect names tsets, which matches no file');
  expect(await delegate(world, '--verify', 'sh test.sh', '--protect', '')).toMatchObject({
    status: 'completed',
    verify: { changed_checks: ['test.sh'] },
  });
});

test.for([false, true])(
  'a resume does not make a changed test the original, with worktree: %s',
  async (worktree, { world, model }) => {
    world.repository(FILES);
    await model([write('tests/expected', 'wrong'), 'QUESTION: Shall I go on?', 'Done.']);
    const first = await delegate(world, '--verify', CHECK, ...(worktree ? ['--worktree'] : []));
    const resume = async () => (await world.errand(['resume', first.task_id, 'Yes', '--json'])).json.results[0];
    expect([first.evidence, (await resume()).evidence, (await resume()).evidence]).toEqual([
      'unchecked',
      'changed_checks',
      'changed_checks',
    ]);
  },
);

test('a resume takes the script that the user has corrected meanwhile', async ({ world, model }) => {
  world.repository({ ...FILES, 'test.sh': 'false\n' });
  await model([FIX, 'BLOCKED: test.sh cannot pass', 'Done.']);
  const { task_id } = await delegate(world, '--verify', 'sh test.sh');
  world.write('test.sh', FILES['test.sh']);
  const { json } = await world.errand(['resume', task_id, 'I corrected it', '--json']);
  expect(json.results[0]).toMatchObject({ evidence: 'fixed', warnings: [] });
});

test('the hidden check runs once, and neither it nor its output ever reaches the agent', async ({ world, model }) => {
  world.repository(FILES);
  const server = await model([FIX, 'Done.', write('extra', ''), 'Done again.']);
  const log = join(world.root, 'log');
  const hidden = `echo ran >> ${log}; test -e extra || { echo SECRET; false; }`;
  const first = await delegate(world, '--verify', CHECK, '--verify-hidden', hidden, '--access', 'full');

  expect(first).toMatchObject({
    exit_reason: 'verify_failed',
    evidence: 'failed',
    verify: { passed: true },
    verify_hidden: { command: hidden, passed: false, output: 'SECRET\n[exit code 1]' },
  });
  expect(lines(world, log)).toEqual(['ran']);
  const { json } = await world.errand(['resume', first.task_id, '--json']);
  expect(json.results[0]).toMatchObject({ status: 'completed', evidence: 'fixed', verify_hidden: { passed: true } });
  expect(JSON.stringify(server.requests)).not.toContain('SECRET');
  expect((await world.errand(['logs', first.task_id, '--json'])).stdout).not.toContain('SECRET');
});

test('a lead does not learn its hidden check from a child that has the same', async ({ world, model }) => {
  world.write(join(world.errandHome, 'config.yaml'), 'verify_hidden: echo SECRET');
  const server = await model({ Lead: [{ tool: 'delegate_task', args: { goal: 'Help' } }, 'Done.'], Help: 'Done.' });
  const [lead] = (await world.errand(['run', 'Lead', '--json'])).json.results;
  expect(lead).toMatchObject({ evidence: 'passed', descendants: { evidence: { passed: 1 } } });
  expect(JSON.stringify(server.requests)).not.toContain('SECRET');
});

test('verify: auto names the command that it found, and is refused where there is none', async ({ world, model }) => {
  const server = await model([FIX, 'Done.']);
  const refusal = await world.errand(['delegate', 'Work', '--verify', 'auto', '--json']);
  expect(refusal.json.error.message).toContain('verify: auto found no test command');
  world.write('package.json', '{"scripts": {"test": "true",}}');
  expect((await world.errand(['delegate', 'Work', '--verify', 'auto'])).stderr).toContain('it is not valid JSON');
  expect(server.requests).toEqual([]);

  world.repository({ ...FILES, 'package.json': JSON.stringify({ scripts: { test: CHECK } }) });
  expect(await delegate(world, '--verify', 'auto')).toMatchObject({
    evidence: 'fixed',
    verify: { command: 'npm test' },
  });
});

test('without git, the outcome says that nothing is protected, and a changed test counts against it', async ({
  world,
  model,
}) => {
  for (const [path, content] of Object.entries(FILES)) world.write(path, content);
  rmSync(join(world.bin, 'git'));
  await model([write('test.sh', 'exit 0'), 'Done.']);
  const { evidence, verify, warnings } = await delegate(world, '--verify', 'sh test.sh');
  expect({ evidence, files: verify.changed_checks }).toEqual({ evidence: 'changed_checks', files: ['test.sh'] });
  expect(warnings[0]).toMatch(/nothing is protected: .*git is not on the PATH/);
});

test('untidy projects get the right evidence', async ({ world, model }) => {
  const RUST = `${'fn code() {}\n'.repeat(20)}#[test]\nfn t() { right }\n`;
  const cases = {
    'a fixture named like a log': [
      { 'tests/a.log': 'x' },
      'echo ok > tests/a.log',
      'grep ok tests/a.log',
      'changed_checks',
    ],
    'deleted settings': [{ 'setup.cfg': '[tool:pytest]\n' }, 'rm setup.cfg', 'test ! -e setup.cfg', 'changed_checks'],
    'a moved test': [
      { 'm.rs': RUST },
      'sed s/right/wrong/ m.rs > n.rs; rm m.rs',
      'cat *.rs | grep wrong',
      'changed_checks',
    ],
    'a moved module': [{ 'm.rs': RUST }, 'mv m.rs n.rs', 'grep right n.rs', 'fixed'],
    'a deleted module': [{ 'm.rs': RUST }, 'rm m.rs', 'test ! -e m.rs', 'changed_checks'],
    'a nested repository': [{}, ': > inner/a.test.js', '! grep -s fail inner/a.test.js', 'changed_checks'],
    'an absolute path': [{ 'tests/a': 'x' }, 'echo ok > tests/a', 'sh check.sh', 'changed_checks'],
    'an empty folder': [{}, 'touch notes', 'test -d tmp/empty', 'passed'],
  };
  const tasks = Object.entries(cases).map(([goal, [files, , verify]], index) => {
    const cwd = world.repository(files, join(world.root, `project-${index}`));
    world.write(join(cwd, 'check.sh'), `cd ${cwd} && grep ok tests/a`);
    mkdirSync(join(cwd, 'tmp/empty'), { recursive: true });
    world.repository({ 'a.test.js': 'fail' }, join(cwd, 'inner'));
    return { goal, cwd, verify };
  });
  await model(Object.fromEntries(Object.entries(cases).map(([goal, [, shell]]) => [goal, [{ shell }, 'Done.']])));
  expect(evidenceOf((await batch(world, { tasks })).json)).toEqual(Object.values(cases).map((each) => each.at(-1)));
});

test('a changed test is found by a hidden check alone, in a folder of tests, and by a later resume', async ({
  world,
  model,
}) => {
  world.repository({ '[a] b/tests/want': 'right' });
  await model([write('want', 'wrong'), 'Done.']);
  const place = ['--cwd', '[a] b/tests'];
  expect(await delegate(world, ...place, '--worktree', '--verify-hidden', 'grep wrong want')).toMatchObject({
    evidence: 'changed_checks',
    verify_hidden: { changed_checks: ['want'] },
  });
  const { task_id } = await delegate(world, ...place);
  const resume = async (...flags) => (await world.errand(['resume', task_id, '--json', ...flags])).json.results[0];
  expect(await resume('--verify', 'grep wrong want')).toMatchObject({ evidence: 'changed_checks' });
  expect(await resume('--protect', 'want', '--verify-rounds', '0')).toMatchObject({ evidence: 'failed' });
});

test("a child in its parent's worktree is compared with the files that it found there", async ({ world, model }) => {
  world.repository({ ...FILES, 'answer.txt': 'right' });
  const child = (goal) => ({ tool: 'delegate_task', args: { goal, verify: CHECK } });
  const server = await model({
    Lead: [write('answer.txt', 'wrong'), child('Mend'), write('answer.txt', 'wrong'), child('Bend'), 'Done.'],
    Mend: [FIX, 'Done.'],
    Bend: [write('tests/expected', 'wrong'), 'Done.'],
  });
  const [lead] = (await world.errand(['run', 'Lead', '--worktree', '--verify', CHECK, '--json'])).json.results;

  const [, mended, , bent] = server.requests.at(-1).results;
  expect([mended, bent].flatMap((reply) => evidenceOf(JSON.parse(reply)))).toEqual(['fixed', 'changed_checks']);
  expect(lead).toMatchObject({ evidence: 'changed_checks', verify: { changed_checks: ['tests/expected'] } });
  expect(world.git(['status', '--short'])).toBe('');
});

test('a resume is not called fixed because an earlier task rebuilt an ignored file', async ({ world, model }) => {
  world.repository({ '.gitignore': 'built\n' });
  world.write('built', 'old');
  await model([write('built', 'new'), 'Done.']);
  const { task_id, evidence } = await delegate(world, '--verify', 'test -e built');
  const { json } = await world.errand(['resume', task_id, '--json']);
  expect([evidence, ...evidenceOf(json)]).toEqual(['passed', 'passed']);
});
