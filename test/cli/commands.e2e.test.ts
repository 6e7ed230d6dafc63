import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';

const HANG = { hang: 'body' };
const DRIVES_A_TERMINAL = /(?![\t\n])\p{Cc}|[\u202a-\u202e\u2066-\u2069]/u;
const reasons = ({ json }) => json.results.map(({ exit_reason }) => exit_reason);
const statuses = async (world) => (await world.errand(['ps', '--json'])).json.tasks.map(({ status }) => status);

test('bad usage is exit 2 with the cause, in JSON when that was asked for', async ({ world }) => {
  world.write('schema.json', '{\n  "type": object\n}');
  const cases = [
    [['delgate'], /unknown command 'delgate'.*Did you mean delegate/],
    [['delegate'], /either a goal or --tasks/],
    [['delegate', ' '], /either a goal or --tasks/],
    [['delegate', 'x', '--concurrency', 'many'], /--concurrency.*Expected a number/],
    [['delegate', 'x', '--max-processes', '4'], /config\.yaml/],
    [['run', 'x', '--detach', '--wait', '1s'], /--detach.*--wait/],
    [['run', 'x', '--output-schema', 'schema.json'], /schema\.json.*2/],
    [['wait', 'abc', '--wait', 'soon'], /--wait must be a duration/],
    [['run', '-', '--context-file', '-'], /Only one input can be read from stdin/],
    [['stop'], /ids to stop or --all/],
    [['project'], /a command is missing/],
  ];
  for (const [args, message] of cases) {
    const { code, json } = await world.errand([...args, '--json']);
    expect({ code, json }).toEqual({
      code: 2,
      json: { error: { code: 'invalid_input', message: expect.stringMatching(message) } },
    });
  }
  const plain = await world.errand(['show', 'abcd']);
  expect(plain).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/^errand: .*abcd.*\n$/) });
});

test('a goal may come from stdin, and stopping what has ended is no error', async ({ world, model }) => {
  const server = await model('Done.');
  const { json } = await world.errand(['delegate', '-', '--json'], { input: 'Count the bolts' });
  expect(server.requests[0].prompt).toContain('Count the bolts');
  for (const target of ['--all', json.batch_id]) {
    expect(await world.errand(['stop', target])).toMatchObject({ code: 0, stdout: 'Nothing was running.\n' });
  }
});

test('a batch from stdin takes its defaults from the flags, and is reported in plain lines', async ({
  world,
  model,
}) => {
  const server = await model({
    'Write it': [{ tool: 'write_file', args: { path: 'out.md', content: 'x' } }, 'Written.'],
    'Go on': [{ tool: 'read_file', args: { path: '.' } }],
  });
  const input = JSON.stringify({
    context: 'From the file.',
    max_iterations: 9,
    tasks: [{ goal: 'Write it' }, { goal: 'Go on' }],
  });
  const flags = ['--context', 'From the flag.', '--max-iterations', '2', '--max-concurrent-children', '1'];
  const { code, stdout, stderr } = await world.errand(['delegate', '--tasks', '-', ...flags], { input });

  expect(code).toBe(1);
  expect(stdout).toMatch(/^✓ completed · unchecked {2}Write it\n.*\n {2}Written\.\n {2}Modified: {2}out\.md\n/);
  expect(stdout).toMatch(/^✗ failed \(max_iterations\) · unchecked {2}Go on$/m);
  expect(stderr).toMatch(/^Started batch \w{8} \(2 tasks\)\.$/m);
  expect(stderr).toMatch(/^\w{8} completed: Write it$/m);
  expect(server.requests[0].prompt).toMatch(/From the flag\.\s+From the file\./);
  expect(server.requests.slice(0, 2).every(({ prompt }) => prompt.includes('Write it'))).toBe(true);
  expect(server.requests.length).toBeLessThanOrEqual(5);
});

test('detached work outlives every watcher, until it is stopped', async ({ world, model }) => {
  const server = await model([HANG]);
  const submit = ['delegate', 'Hang', '--id', 'once', '--json'];
  const detached = await world.errand([...submit, '--detach']);
  const [{ task_id }] = detached.json.results;
  expect(detached).toMatchObject({ code: 0, json: { next: `errand wait ${task_id.slice(0, 8)}` } });
  await expect.poll(() => server.requests.length).toBe(1);

  expect((await world.errand(['show', task_id])).code).toBe(3);
  expect((await world.errand(['wait', task_id.slice(0, 8), '--wait', '50ms'])).code).toBe(3);
  expect((await world.errand(['ps'])).stdout).toMatch(/LAST SIGN OF LIFE.*\n\w{8} +running +Hang .*s ago/);
  for (const args of [['wait', task_id], ['logs', '-f', task_id], submit]) {
    const watcher = world.start(args);
    await expect.poll(() => watcher.output.stdout + watcher.output.stderr).toMatch(/Hang|joining/);
    watcher.child.kill('SIGINT');
    expect((await watcher.done).code).toBe(130);
  }
  expect(await statuses(world)).toEqual(['running']);

  const follower = world.start(['logs', '-f', task_id, '--json']);
  const stopped = await world.errand(['stop', task_id, '--json']);
  expect(stopped).toMatchObject({ code: 0, json: { task_ids: [task_id], tasks: [{ exit_reason: 'stopped' }] } });
  const entries = (await follower.done).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries.at(-1)).toMatchObject({ type: 'ended', task_id, exit_reason: 'stopped' });
  expect((await world.errand(['show', task_id])).code).toBe(1);
  expect(server.requests).toHaveLength(1);
});

test.for(['SIGINT', 'SIGTERM'])(
  '%s stops what the command started, even twice over',
  async (signal, { world, model }) => {
    const server = await model([HANG]);
    const input = JSON.stringify([{ goal: 'One' }, { goal: 'Two' }]);
    const command = world.start(['delegate', '--tasks', '-', '--concurrency', '1', '--json'], { input });
    await expect.poll(() => server.requests.length).toBe(1);
    command.child.kill(signal);
    command.child.kill(signal);

    const ended = await command.done;
    expect([ended.code, ...reasons(ended)]).toEqual([130, 'stopped', 'stopped']);
    expect(server.requests).toHaveLength(1);
  },
);

test('a hang-up stops nothing, and a closed pipe is no error', async ({ world, model }) => {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const server = await model(() => released);
  const [hungUp, unread] = ['One', 'Two'].map((goal) => world.start(['delegate', goal]));
  unread.child.stdout.destroy();
  unread.child.stderr.destroy();
  await expect.poll(() => server.requests.length).toBe(2);
  await expect.poll(() => hungUp.output.stderr).toContain('Started');
  hungUp.child.kill('SIGHUP');
  expect((await hungUp.done).signal).toBe('SIGHUP');

  release('Done.');
  expect((await unread.done).code).toBe(0);
  expect((await world.errand(['wait', /batch (\w+)/.exec(hungUp.output.stderr)[1]])).code).toBe(0);
});

test("no command lets an agent's text drive the terminal", async ({ world, model }) => {
  const evil = 'a\x1b[2Jb\x1b]0;title\x07c\x9b1md\re\u202ef';
  await model([{ text: evil, tool: 'write_file', args: { path: 'x\x1b[31m.txt', content: `${evil}\n` } }, evil]);
  world.repository();
  const { json, stdout } = await world.errand(['delegate', evil, '--worktree', '--json']);
  expect(stdout).not.toMatch(DRIVES_A_TERMINAL);
  expect(json.results[0].summary).toBe(evil);

  const id = json.batch_id;
  for (const args of [
    ['show', id],
    ['ps', '--all'],
    ['logs', id],
    ['logs', id, '--json'],
    ['diff', id],
    ['merge', id],
  ]) {
    const { code, stdout, stderr } = await world.errand(args);
    expect([code, stdout.length > 0], args[0]).toEqual([0, true]);
    expect(stdout + stderr).not.toMatch(DRIVES_A_TERMINAL);
  }
});

test('a merge that conflicts is exit 1, and names the file', async ({ world, model }) => {
  await model([{ tool: 'write_file', args: { path: 'a.txt', content: 'theirs\n' } }, 'Done.']);
  world.repository({ 'a.txt': 'base\n' });
  const id = (await world.errand(['delegate', 'Change a.txt', '--worktree', '--json'])).json.results[0].task_id;
  world.write('a.txt', 'mine\n');

  expect((await world.errand(['diff', id])).stdout).toMatch(/^diff --git.*\n-base\n\+theirs\n$/s);
  expect(await world.errand(['merge', id])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/ conflict: a\.txt/),
  });
  expect(await world.errand(['discard', id, '--json'])).toMatchObject({
    code: 0,
    json: { results: [{ state: 'discarded' }] },
  });
  expect((await world.errand(['gc', '--max-age', '0', '--json'])).json.tasks_removed).toBe(1);
  expect(world.read('a.txt')).toBe('mine\n');
});

test('project add shows what it trusts, and is refused inside a task', async ({ world }) => {
  const inside = `#!/bin/sh\nnode ${JSON.stringify(CLI)} project add . --json\ntrue\n`;
  world.write('plugin/ask.sh', inside, 0o755);
  world.write('plugin/errand.yaml', 'name: Plugin\nagents:\n  Main: { driver: command, command: [./ask.sh] }\n');

  const added = await world.errand(['project', 'add', 'plugin']);
  expect(added.stdout).toMatch(/Plugin.*agents\.Main\.command.*ask\.sh/s);
  expect((await world.errand(['project', 'list', '--json'])).json.projects).toMatchObject([
    { name: 'Plugin', folder: join(world.cwd, 'plugin') },
  ]);
  const asked = await world.errand(['ask', 'plugin', 'Register yourself', '--json']);
  expect(JSON.parse(asked.json.results[0].summary).error.code).toBe('access_denied');
  expect((await world.errand(['agents'])).stdout).toMatch(/^Plugin\/Main +idle/m);

  expect((await world.errand(['project', 'remove', 'plugin'])).code).toBe(0);
  expect((await world.errand(['project', 'list', '--json'])).json).toEqual({ projects: [] });
});

test('doctor says what is missing or broken, and how to mend it', async ({ world }) => {
  const broken =
    '#!/bin/sh\ncase "$1" in --version) echo "codex-cli 9.8.7";; *) echo "unknown option" >&2; exit 2;; esac\n';
  world.write(join(world.bin, 'codex'), broken, 0o755);
  const { code, json } = await world.errand(['doctor', '--json']);

  expect([code, json.ok]).toEqual([0, false]);
  const states = Object.fromEntries(json.checks.map(({ name, state }) => [name, state]));
  expect(states).toMatchObject({ node: 'ok', store: 'ok', git: 'ok', agent: 'problem' });
  const agents = Object.fromEntries(json.agents.map((agent) => [agent.name, agent]));
  expect(agents.codex).toMatchObject({
    version: '9.8.7',
    can_start: false,
    problem: expect.stringContaining('unknown option'),
  });
  expect(agents.claude).toMatchObject({ path: null, can_start: false, problem: expect.stringContaining('Install') });

  const withModel = await world.errand(['doctor'], {
    env: { ERRAND_MODEL: 'm', ERRAND_BASE_URL: 'http://127.0.0.1:9' },
  });
  expect(withModel.stdout).toMatch(/✓ agent +builtin, with m.*errand is ready/s);
});
