// A fake Claude Code does the tasks. Its "interface" runs each line that the person types as a shell command.

import { readdirSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { takeOver } from '../../src/broker/attach/take-over.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { DRIVERS } from '../../src/compose/drivers.ts';
import { collectGarbage } from '../../src/compose/garbage-collection.ts';
import { identify } from '../../src/processes/identity.ts';
import { withLock } from '../../src/workspace/lock.ts';
import { lockOf } from '../../src/workspace/worktree/records.ts';
import { storeOf } from '../store/support.ts';
import { FAKES } from '../support/agents/fakes.ts';
import { night, worker } from '../support/landing.ts';
import { addProjects } from '../support/projects.ts';
import { openTerminal } from '../support/terminal.ts';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';

const PROGRAM = `#!/bin/sh
case "$*" in *stream-json*) exec claude "$@" ;; esac
trap 'echo got INT' INT
echo "interface $$ has $*"
while :; do read -r line && eval "$line"; done
`;

async function setUp({ world, model }, script, agents = {}, settings = {}) {
  const { url } = await model(script);
  FAKES.claude.setUp(world, url);
  const entry = { driver: 'claude', command: [world.write(join(world.bin, 'wrapper'), PROGRAM, 0o755)] };
  const entries = Object.entries({ mine: {}, ...agents }).map(([name, own]) => [name, { ...entry, ...own }]);
  world.write(
    join(world.errandHome, 'config.yaml'),
    JSON.stringify({ ...settings, agents: Object.fromEntries(entries) }),
  );
  const repository = night(world, { '.gitignore': '*.local\ndist\n', 'a.txt': 'a\n', 'a.test.js': '' });
  const store = await storeOf(world);
  const services = { store, env: world.env, drivers: async () => DRIVERS };
  const caller = { id: 'person', kind: 'user', cwd: world.cwd };
  const brokerFor = createBroker(services);
  const person = brokerFor(caller);

  async function attach(...args) {
    const terminal = openTerminal(world, ['node', CLI, 'attach', ...args]);
    const enter = (line) => [terminal.type(line), terminal.press('Enter')];
    const opened = async () => Number(/interface (\d+)/.exec(await terminal.shows(/interface \d+ has/))[1]);
    return { ...terminal, enter, opened };
  }
  return {
    ...repository,
    run: (tasks, defaults) => repository.run(tasks, { agent: 'mine', verify_rounds: 0, ...defaults }),
    store,
    person,
    brokerFor,
    attach,
    takeOver: (id, others) => takeOver({ ...services, caller, ...others }, id),
    errand: async (...args) => (await world.errand([...args, '--json'])).json,
    show: async (id) => (await person.show([id])).results[0],
    items: async () => (await person.inbox()).items,
  };
}

test('the lock lasts as long as the program, and a failed task that was finished by hand lands', async ({
  world,
  model,
}) => {
  const { run, person, attach, errand, show, items, git, store } = await setUp(
    { world, model },
    worker({ Fix: 'echo b > b.txt' }),
  );
  const { id: batchId, ids, results } = await run(['Fix'], { verify: 'test -f c.txt' });
  const [id] = ids;
  const short = id.slice(0, 8);
  expect(results[0]).toMatchObject({ exit_reason: 'verify_failed', evidence: 'failed' });
  expect((await errand('attach', id)).error.message).toMatch(/needs a terminal.* --print$/);

  // A merge has found the work free, and waits for the repository, when the person attaches.
  const lock = lockOf({ commonDir: join(world.cwd, '.git') });
  const { merging, terminal } = await withLock(lock, async () => {
    const merging = errand('merge', id);
    const isClaim = (name) => name.startsWith(`${basename(lock)}.`);
    await expect.poll(() => readdirSync(dirname(lock)).filter(isClaim)).toHaveLength(1);
    // The shell outlives errand, as a person's does.
    const terminal = openTerminal(world, ['sh', '-c', `node ${CLI} attach ${batchId}; sleep 600`]);
    await expect.poll(async () => (await person.detail(id)).attach.attached).toBe(true);
    return { merging, terminal };
  });
  expect((await merging).results).toMatchObject([
    { state: 'skipped', message: expect.stringContaining('open in mine') },
  ]);
  const program = Number(/interface (\d+) has --resume [\w-]+/.exec(await terminal.shows(/has --resume/))[1]);
  terminal.type('echo c > c.txt; git add -A; git commit -qm "Add c"; echo d > d.txt; echo parent $PPID.\n');
  const errandPid = Number(/parent (\d+)\./.exec(await terminal.shows(/parent \d+\./))[1]);
  process.kill(errandPid, 'SIGKILL');
  await expect.poll(() => identify(errandPid)).toBeUndefined();

  const locked = expect.stringContaining(`task ${short} open in mine (errand attach, process ${program})`);
  expect((await errand('resume', id)).error).toEqual({ code: 'wrong_state', message: locked });
  await expect(person.attachCommand(id)).rejects.toMatchObject({ message: locked });
  expect(await person.merge(id)).toMatchObject([{ state: 'skipped', message: locked }]);
  expect(await person.discard(id)).toMatchObject([{ state: 'skipped', message: locked }]);
  expect((await person.land({ ids })).results).toMatchObject([{ state: 'skipped', message: locked }]);
  expect((await person.detail(id)).attach).toMatchObject({ attached: true, refusal: { message: locked } });
  expect(await items()).toEqual([]);

  terminal.close();
  await expect.poll(() => identify(program)).toBeUndefined();
  expect((await person.detail(id)).attach).toEqual({ attached: false, files_changed: ['c.txt', 'd.txt'] });
  expect(await show(id)).toMatchObject({
    exit_reason: 'verify_failed',
    evidence: 'unchecked',
    files_modified: ['b.txt'],
  });
  expect(await items()).toMatchObject([
    { kind: 'unmerged', next: `errand land ${short}`, detail: expect.stringContaining('b.txt, c.txt, d.txt') },
  ]);

  expect((await person.land({ ids: [batchId] })).results[0].message).toContain('only by its own id');
  const landed = await person.land({ ids, branch: 'done' });
  expect(landed.results).toMatchObject([{ state: 'landed', files: ['b.txt', 'c.txt', 'd.txt'] }]);
  expect(git('log', '--format=%B', 'main..done')).toMatch(
    /Evidence: unchecked.* c\.txt, d\.txt changed after it.*Add c/s,
  );
  expect(await items()).toEqual([]);

  // More work on what has landed waits again, for the same branch.
  const again = await attach(id);
  await again.opened();
  again.press('C-c');
  await again.shows('got INT');
  again.enter('echo more >> d.txt; exit 7');
  expect(await again.exited()).toBe(7);
  expect(again.screen()).toContain('You changed d.txt.');
  expect(again.screen()).toContain(`Next: errand land ${short} --branch done`);

  // The person may still be in a conversation whose command was printed.
  await person.land({ ids, branch: 'done' });
  git('merge', '-q', 'done');
  const { cwd } = await person.attachCommand(id);
  await collectGarbage(store, world.env);
  expect(world.exists(cwd)).toBe(true);
});

test('evidence counts until a file differs from what was checked, also after --print', async ({ world, model }) => {
  world.env.MY_KEY = 'sk-the-value-of-the-key';
  const jobs = { Fix: 'echo b > b.txt', Here: 'echo h > h.txt' };
  const keyed = { keyed: { api_key_env: 'MY_KEY', model: 'anthropic/big' } };
  const { run, person, errand, show, items } = await setUp({ world, model }, worker(jobs), keyed);
  // What the check itself writes is no change.
  const tasks = [{ goal: 'Fix', agent: 'keyed' }];
  const { id: batchId, ids, results } = await run(tasks, { verify: 'echo $$ > report.txt' });
  const [id] = ids;
  const at = (file) => join(results[0].worktree.path, file);

  // An edit from before the handover counts too, and undoing it brings the evidence back.
  world.write(at('b.txt'), 'early\n');
  const printed = await errand('attach', id, '--print');
  expect(printed.cwd).toBe(results[0].worktree.path);
  expect(printed.command).toMatch(/^env .*ANTHROPIC_API_KEY="\$MY_KEY" \S+wrapper --resume [\w-]+ '?--model=big/);
  expect(JSON.stringify(printed)).not.toContain(world.env.MY_KEY);
  expect((await show(id)).outdated_evidence).toEqual({ was: 'passed', files: ['b.txt'] });
  world.write(at('b.txt'), 'b\n');
  world.git(['add', '-A'], at(''));
  world.git(['commit', '-qm', 'Only commit'], at(''));
  world.write(at('dist/built.js'), '');
  expect(await show(id)).toEqual({ ...results[0], next: expect.any(String) });

  world.git(['rm', '-q', 'a.test.js'], at(''));
  world.write(at('notes.local'), '');
  const outdated = { evidence: 'unchecked', outdated_evidence: { was: 'passed', files: ['a.test.js', 'notes.local'] } };
  expect(await person.list({ ids })).toMatchObject([outdated]);
  expect(await items()).toMatchObject([{ evidence: 'unchecked', detail: expect.stringContaining('no longer counts') }]);
  expect((await person.inbox()).next).toEqual([]);
  const { stdout } = await world.errand(['show', id]);
  expect(stdout).toMatch(/completed · unchecked.*no longer counts, because a\.test\.js, notes\.local changed/s);
  expect(stdout).not.toContain('passed');
  expect((await person.land({ ids: [batchId] })).results[0].message).toMatch(/^a\.test\.js changed after its check/);
  expect(await person.merge(id)).toMatchObject([{ state: 'merged', message: expect.stringContaining('notes.local') }]);

  const [inPlace] = (await run(['Here'], { worktree: false, verify: 'true' })).ids;
  expect((await person.attachCommand(inPlace)).cwd).toBe(world.cwd);
  expect((await show(inPlace)).evidence).toBe('passed');
  world.write('h.txt', 'changed\n');
  expect((await show(inPlace)).outdated_evidence).toEqual({ was: 'passed', files: ['h.txt'] });
});

test('a running task is stopped first, and a worktree that was removed as unchanged comes back', async ({
  world,
  model,
}) => {
  const steps = [{ shell: `touch ${world.root}/begun; sleep 600` }, { shell: 'cat mine.txt ready.local > both.txt' }];
  const { person, attach, errand, show, items, store } = await setUp(
    { world, model },
    () => steps.shift() ?? 'Done.',
    {},
    { worktree_setup: 'echo ready > ready.local' },
  );
  const flags = ['--agent', 'mine', '--worktree', '--access', 'full'];
  const { task_id: id } = (await errand('delegate', 'Slow', ...flags, '--detach')).results[0];
  await expect.poll(() => world.exists(`${world.root}/begun`)).toBe(true);
  expect((await errand('attach', id, '--print')).error.message).toContain(
    'still running. Wait for it to end, or add --stop',
  );

  const first = await attach(id);
  await first.shows('Stop it and take over? [y/N]');
  first.enter('y');
  await first.opened();
  const { exit_reason, worktree } = await show(id);
  expect(exit_reason).toBe('stopped');
  await collectGarbage(store, world.env, { maxAgeMs: 0 });
  expect(world.read(join(worktree.path, 'ready.local'))).toBe('ready\n');
  process.kill(first.pid, 'SIGTERM');
  expect(await first.exited()).toBe(143);
  expect(world.exists(worktree.path)).toBe(false);
  expect(await items()).toEqual([]);

  const second = await attach(id, '--json');
  await second.opened();
  second.enter('echo mine > mine.txt; exit');
  expect(await second.exited()).toBe(0);
  expect(JSON.parse(/^\{.*\}/ms.exec(second.screen())[0])).toMatchObject({
    exit_code: 0,
    files_changed: ['mine.txt'],
  });
  const resumed = (await errand('resume', id, 'Go on')).results[0];
  expect(resumed.worktree).toEqual(worktree);
  expect(world.read(join(worktree.path, 'both.txt'))).toBe('mine\nready\n');

  // Any id of the piece reaches it as it stands. Once it is merged, its conversation opens in the checkout.
  expect(await person.merge(id)).toMatchObject([{ state: 'merged', files: ['both.txt', 'mine.txt'] }]);
  expect(await person.attachCommand(id)).toMatchObject({ task_id: resumed.task_id, cwd: world.cwd });
});

test('other work in the checkout does not take a question out of the inbox', async ({ world, model }) => {
  const { run, person, takeOver, items } = await setUp({ world, model }, 'QUESTION: Which?');
  const [id] = (await run(['Ask'], { worktree: false })).ids;
  for (const file of ['one.txt', 'two.txt']) {
    // The page or a notice may look at any moment, also between the lock and the handover.
    await (await takeOver(id, { drivers: () => items().then(() => DRIVERS) })).release();
    expect(await items()).toMatchObject([{ kind: 'question' }]);
    world.write(file, '');
  }
  await person.attachCommand(id);
  world.write('three.txt', '');
  expect(await items()).toMatchObject([{ kind: 'question' }]);
});

test("an edited package is kept, and an edit through a subagent outdates its lead's check", async ({
  world,
  model,
}) => {
  const { run, person, takeOver, errand, show, items } = await setUp(
    { world, model },
    {
      Look: 'Nothing to do.',
      Lead: [{ tool: 'delegate_task', args: { goal: 'Help', agent: 'mine' } }, 'Led.'],
      Help: [{ shell: 'mkdir old; echo b > old/b.txt' }, 'Helped.'],
    },
  );
  world.write('.git/info/exclude', 'node_modules\n');
  world.write('node_modules/left/index.js', '');
  const [looked] = (await run(['Look'])).ids;
  const restored = await takeOver(looked);
  const edited = world.write(join(restored.cwd, 'node_modules/left/index.js'), 'patched\n');
  expect(await restored.changedFiles()).toEqual(['node_modules/left/index.js']);
  await restored.release();
  await (await takeOver(looked)).release();
  expect(world.read(edited)).toBe('patched\n');
  expect((await items()).map(({ task_id }) => task_id)).toEqual([looked]);

  const lead = (await errand('run', 'Lead', '--worktree', '--verify', 'true', '--no-verify-baseline')).results[0]
    .task_id;
  const subagent = (await person.list({ ids: [lead] })).find(({ goal }) => goal === 'Help');
  const taken = await takeOver(subagent.task_id);
  renameSync(join(taken.cwd, 'old'), join(taken.cwd, 'new'));
  await taken.release();
  expect((await show(lead)).outdated_evidence).toEqual({ was: 'passed', files: ['new/b.txt', 'old/b.txt'] });
});

test('each refusal says what to do instead, and a named agent is not asked meanwhile', async ({ world, model }) => {
  const agents = {
    broken: { command: ['false'] },
    first: { command: ['false'], fallback: 'mine' },
    script: { driver: 'command', command: ['echo', 'Done'] },
  };
  const jobs = { Fix: 'echo b > b.txt', Plain: 'DONE: nothing', Hello: 'DONE: hello' };
  const { run, person, brokerFor, attach, errand } = await setUp({ world, model }, worker(jobs), agents);
  const tasks = [
    ['Fix', 'first'],
    ['Plain', 'builtin'],
    ['Echo', 'script'],
    ['Never', 'broken'],
  ];
  const { id: batchId, ids } = await run(tasks.map(([goal, agent]) => ({ goal, agent, worktree: goal === 'Fix' })));
  const refusal = (id, api = person) => api.attachCommand(id).catch((error) => error.message);

  expect((await person.attachCommand(ids[0])).command).toMatch(/wrapper --resume/);
  expect(await refusal(ids[0], brokerFor({ id: 'agent', kind: 'agent' }))).toMatch(/^Only a person/);
  expect(await refusal(ids[1])).toMatch(/^Only Claude Code.* builtin has task .* errand resume/);
  expect(await refusal(ids[2])).toMatch(/script has task .* errand logs/);
  expect(await refusal(ids[3])).toMatch(/ended before broken began a conversation.* errand resume/);
  expect(await refusal(batchId)).toMatch(/is a batch of 4 tasks. Name one/);
  await person.discard(ids[0]);
  expect(await refusal(ids[0])).toMatch(/was discarded. To go on in a new one, run: errand resume/);
  const inTask = { ERRAND_TASK_ID: ids[0], ERRAND_SOCKET: world.write('socket', '') };
  expect((await world.errand(['attach', ids[0]], { env: inTask })).stderr).toContain('A task cannot take over');

  const clerk = { driver: 'claude', command: ['wrapper'] };
  await addProjects(world, { Shop: { agents: { Clerk: clerk } } });
  const { task_id } = (await errand('ask', 'Shop/Clerk', 'Hello')).results[0];
  await (await attach(task_id)).opened();
  expect((await errand('ask', 'Shop/Clerk', 'Hello again')).error.message).toMatch(/has task \w+ open in/);
});
