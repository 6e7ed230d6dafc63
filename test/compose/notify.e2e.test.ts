import { join } from 'node:path';
import { expect } from 'vitest';
import { desktopCommand } from '../../src/compose/notify/desktop.ts';
import { send } from '../../src/compose/notify/send.ts';
import { sendReport } from '../../src/mcp/wake/socket.ts';
import { allQuiet, appears, detach, kill, runnerOf, scriptAgents, until } from '../recovery/support.ts';
import { addAsker, asked } from '../support/asking-agent.ts';
import { gate } from '../support/gate.ts';
import { lines, query } from '../support/inspect.ts';
import { connect } from '../support/mcp.ts';
import { batch, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const HOSTILE = '-u "$(touch pwned)" `touch pwned` <a href="x">&\\n\u202e';
const RECORD = 'cat >> told';
const told = (world) => lines(world, join(world.home, 'told')).map((line) => JSON.parse(line));
const kinds = (world) => told(world).map(({ kind, goal }) => [kind, goal].join(' ').trim());

test('each new item is told once with no command running, and so is the end of the batch', async ({ world, model }) => {
  world.repository({ 'a.txt': 'old\n' });
  world.write(join(world.errandHome, 'config.yaml'), `notify: ${RECORD}\n`);
  await model({
    Write: [write('a.txt', 'new\n'), 'Done.'],
    Idle: 'Nothing to do.',
    Ask: `QUESTION: ${HOSTILE}`,
    Lead: [{ tool: 'delegate_task', args: { tasks: [{ goal: 'Help' }, { goal: 'Ask' }], worktree: true } }, 'Led.'],
    Help: [write('b.txt', 'b\n'), 'Helped.'],
  });
  const night = await detach(world, { tasks: ['Write', 'Idle', 'Ask'].map((goal) => ({ goal })), worktree: true });
  await allQuiet(world);
  const { items } = (await world.errand(['inbox', '--json'])).json;
  expect(items).toHaveLength(2);
  expect(told(world).slice(0, -1)).toEqual(expect.arrayContaining(items));
  expect(told(world).slice(2)).toEqual([{ kind: 'done', batch_id: night.batch, counts: { completed: 2, blocked: 1 } }]);
  expect(world.exists(join(world.home, 'pwned'))).toBe(false);

  // A conflict is a new item, but meeting it again is not.
  world.write('a.txt', 'mine\n');
  for (const _ of [1, 2]) expect((await world.errand(['merge', night.tasks[0]])).code).toBe(1);
  await allQuiet(world);
  expect(kinds(world).slice(3)).toEqual(['conflict Write']);

  // Somebody waits for this batch. A subagent's question is its lead's business, but the work that it leaves is not.
  expect((await world.errand(['run', 'Lead'])).code).toBe(0);
  await allQuiet(world);
  expect(kinds(world).slice(4)).toEqual(['unmerged Help']);
  expect(query(world, 'SELECT seq FROM notices UNION ALL SELECT seq FROM waiters')).toEqual([]);
});

test('a waiter that was killed waits for nothing, and a task whose runner was lost is told of', async ({ world }) => {
  scriptAgents(world, { slow: `touch started; ${until('go')}; echo Done.` });
  const { child } = world.start(['delegate', 'Slow', '--agent', 'slow', '--notify', RECORD]);
  await appears(world, 'started');
  await expect.poll(() => query(world, 'SELECT seq FROM waiters')).toHaveLength(1);
  child.kill('SIGKILL');
  const lost = await detach(world, { tasks: [{ goal: 'Lost' }], agent: 'slow', notify: RECORD });
  const { runner, keeper } = await runnerOf(world, lost.tasks[0]);
  await kill(keeper, runner);
  world.write('go', '');
  await allQuiet(world);
  expect(kinds(world)).toEqual(['done']);

  await world.errand(['ps']);
  await allQuiet(world);
  // On a busy machine, a command may take longer than its turn and end after the next one.
  expect(kinds(world).sort()).toEqual(['done', 'done', 'failed Lost']);
});

test('an approval is told while it waits, and a host that is only to be woken is no waiter', async ({
  world,
  model,
}) => {
  addAsker(world, await model([{ shell: asked('one') }, 'Ran.']));
  world.env.ERRAND_NOTIFY = RECORD;
  const mcp = await connect(world, { name: 'opencode', args: ['--host', 'opencode'] });
  // This plays OpenCode's plugin. The server has read a report by the time that it has answered a later request.
  const report = (fields, onNotice = () => {}) => sendReport(process.pid, { session: 'me', ...fields }, onNotice);
  const rest = () => new Promise((resolve) => report({ event: 'idle' }, resolve));
  const input = { goal: 'Run', agent: 'asker', background: true };
  report({ event: 'call', call: { tool: 'delegate_task', input }, bySubagent: false });
  for (const _ of [1, 2]) await mcp.client.ping();
  const { batch_id } = await mcp.call('delegate_task', input);

  expect(await rest()).toMatchObject({ approvals: [batch_id] });
  await expect.poll(() => told(world)).toMatchObject([{ kind: 'approval', detail: asked('one') }]);
  const { items } = (await world.errand(['inbox', '--json'])).json;
  expect(told(world)).toEqual(items);

  const woken = rest();
  await world.errand(['approve', items[0].approval_id]);
  expect(await woken).toMatchObject({ ended: [batch_id] });
  await mcp.call('read_task', { id: batch_id });
  await expect.poll(() => told(world)).toEqual([...items, { kind: 'done', batch_id, counts: { completed: 1 } }]);
});

test('work is told of even if its latest resume was stopped in the queue', async ({ world, model }) => {
  world.repository();
  const slow = gate('Done.');
  await model(({ lastPrompt, results }) => {
    if (lastPrompt.includes('Go on')) return slow();
    return results.length === 0 ? write('a.txt', 'new\n') : 'Done.';
  });
  const taskOf = async (...args) => (await world.errand([...args, '--json'])).json.results[0].task_id;
  const id = await taskOf('delegate', 'Write', '--worktree');
  await taskOf('resume', id, 'Go on', '--detach', '--notify', RECORD);
  const last = await taskOf('resume', id, 'Never mind', '--detach');
  await world.errand(['stop', last]);
  await expect.poll(() => kinds(world)).toEqual(['done']);
  slow.open();
  await allQuiet(world);
  expect(told(world)).toMatchObject([{ kind: 'done' }, { kind: 'unmerged', task_id: last }, { kind: 'done' }]);
});

test('a command that hangs or fails holds nothing up, and doctor gives the cause', async ({ world, model }) => {
  await model('QUESTION: Which?');
  const notify = `${RECORD}; ${until('go')}; echo no route >&2; exit 7`;
  const { json } = await batch(world, { tasks: [{ goal: 'One' }, { goal: 'Two' }], notify });
  expect(json.results.map(({ exit_reason }) => exit_reason)).toEqual(['needs_input', 'needs_input']);
  await expect.poll(() => kinds(world).sort()).toEqual(['question One', 'question Two']);
  world.write(join(world.home, 'go'), '');
  await allQuiet(world);
  const { checks } = (await world.errand(['doctor', '--json'])).json;
  expect(checks.at(-1)).toEqual({
    name: 'notify',
    state: 'warning',
    detail: expect.stringContaining('code 7. no route'),
  });
});

test('a command that takes too long is ended, with what it started', async ({ world }) => {
  const done = { kind: 'done', batch_id: 'b', counts: {} };
  await expect(send('sleep 600 & sleep 600', done, world.env, 100)).rejects.toThrow('was ended after 100ms');
  await allQuiet(world);
});

test("a project's file needs trust for it, and an agent cannot set it", async ({ world, model }) => {
  await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Help', notify: RECORD } }, 'Led.'],
    Help: 'Helped.',
  });
  await world.errand(['run', 'Lead']);
  expect(
    query(world, "SELECT goal FROM tasks JOIN specs ON seq = task_seq WHERE NOT instr(spec, 'notify')"),
  ).toHaveLength(2);
  world.write('errand.yaml', `notify: ${RECORD}\n`);
  const { json } = await world.errand(['run', 'Lead', '--json']);
  expect(json.error).toEqual({ code: 'untrusted_project', message: expect.stringContaining('notify') });
});

test("the desktop gets an agent's words as plain text, and a missing program is named at once", async ({
  world,
  model,
}) => {
  await model(`QUESTION: ${HOSTILE}`);
  const item = { kind: 'question', task_id: '0123456789', name: null, goal: 'Ask', detail: HOSTILE };
  const body = '01234567 Ask\n-u "$(touch pwned)" `touch pwned` <a href="x">&\\n\\u202e';
  expect(desktopCommand(item, world.env, 'darwin').slice(3)).toEqual(['--', 'errand: A task has a question', body]);
  if (process.platform === 'darwin') return;

  const { json } = await world.errand(['delegate', 'Ask', '--notify', 'desktop', '--json']);
  expect(json.results[0].warnings).toEqual([expect.stringContaining('needs notify-send')]);
  await allQuiet(world);
  world.write(join(world.bin, 'notify-send'), '#!/bin/sh\nprintf "%s\\n" "$@" > shown\n', 0o755);
  await world.errand(['delegate', 'Ask'], { env: { ERRAND_NOTIFY: 'on' } });
  await allQuiet(world);
  expect(lines(world, join(world.home, 'shown')).slice(1)).toEqual([
    '--',
    'errand: A task has a question',
    expect.stringMatching(/^\w{8} Ask$/),
    '-u "$(touch pwned)" `touch pwned` &lt;a href="x"&gt;&amp;\\\\n\\\\u202e',
  ]);
});
