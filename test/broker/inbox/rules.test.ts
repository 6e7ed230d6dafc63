// Tasks are stored and ended here as a runner would, so that every ending can be had without an agent.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { createBroker } from '../../../src/broker/broker.ts';
import { ownIdentity } from '../../../src/processes/identity.ts';
import { saveHandling } from '../../../src/store/handlings.ts';
import { prune } from '../../../src/store/prune.ts';
import { specOf } from '../../../src/store/tasks.ts';
import { storeOf, taskWriter } from '../../store/support.ts';
import { test } from '../../support/test.ts';

const short = ({ id }) => id.slice(0, 8);
const batchOf = ({ batch_id }) => batch_id.slice(0, 8);

async function open(world) {
  const store = await storeOf(world);
  const brokerFor = createBroker({ store, env: world.env });
  const as = (caller) => brokerFor({ id: 'person', kind: 'user', cwd: world.cwd, ...caller });
  let worktrees = 0;
  function worktree(origin = world.cwd) {
    const path = join(world.root, 'worktrees', String(++worktrees));
    mkdirSync(path, { recursive: true });
    return { path, origin };
  }
  const listed = async (caller = {}) => (await as(caller).inbox()).items.map(({ kind, goal }) => `${kind} ${goal}`);
  const handle = (task, handling) => store.write(() => saveHandling(store.db, task, handling));
  return { store, as, person: as({}), worktree, listed, handle, ...(await taskWriter(store, world.cwd)) };
}

test('each ending gets the command that deals with it, in the inbox and in the outcome', async ({ world }) => {
  const { person, add, worktree } = await open(world);
  const patchFile = world.write("it's.patch", '');
  const forgetful = { agent: { name: 'script', can: { resume: false } } };
  const bent = { evidence: 'changed_checks', hidden: { changed_checks: ['a.test.js'] } };
  const spent = (owner, limit) => ({
    reason: 'budget',
    error: `the ${owner}'s budget is used up: 9 against ${limit} 5`,
  });
  const limits = { settings: { max_tokens: 500, max_cost_usd: 0.25, ceiling: 2_700_000 }, batch: { max_tokens: 900 } };
  const cases = [
    [{ reason: 'gave_up' }, 'failed', 'errand resume ID "HOW TO GO ON"'],
    [{ reason: 'runner_lost' }, 'failed', 'errand resume ID'],
    [{ reason: 'ceiling_active', spec: limits }, 'failed', 'errand resume ID --ceiling 1h30m'],
    [{ ...spent('task', 'max_tokens'), spec: limits }, 'failed', 'errand resume ID --max-tokens 1000'],
    [{ ...spent('batch', 'max_tokens'), spec: limits }, 'failed', 'errand resume ID --max-tokens 1800'],
    [{ ...spent('task', 'max_cost_usd'), spec: limits }, 'failed', 'errand resume ID --max-cost-usd 0.5'],
    [{ reason: 'agent_died', spec: forgetful }, 'failed', 'errand resume ID --agent script'],
    [{ reason: 'agent_died', spec: { ...forgetful, kind: 'ask' } }, 'failed', 'errand resume BATCH'],
    [{ reason: 'no_answer', spec: { cwd: join(world.cwd, 'gone') } }, 'failed', 'errand inbox --dismiss ID'],
    [{ reason: 'no_answer', spec: { functions: { tools: true } } }, 'failed', 'errand inbox --dismiss ID'],
    [{ reason: 'no_answer', record: { worktree: { path: '/gone' } } }, 'failed', 'errand resume ID'],
    [{ record: bent }, 'changed_checks', 'errand inbox --dismiss ID'],
    [{ record: { ...bent, worktree: worktree() } }, 'changed_checks', 'errand diff ID && errand land ID'],
    [{ reason: 'stopped', record: { worktree: worktree() } }, 'unmerged', 'errand merge ID'],
    [
      { record: { relay: { patchFile } } },
      'unmerged',
      `git apply --3way '${world.cwd}/it'\\''s.patch' && errand inbox --dismiss ID`,
    ],
    [{ reason: 'stopped' }],
    [{ record: { ...bent, worktree: { path: '/gone' } } }],
  ];
  const tasks = [];
  for (const [task] of cases) tasks.push(await add(task));

  const expected = cases.map(([, , next], at) =>
    next?.replace(/\bID\b/g, short(tasks[at])).replace('BATCH', batchOf(tasks[at])),
  );
  const { items, next } = await person.inbox();
  expect(items.map((item) => [item.kind, item.next])).toEqual(
    cases.flatMap(([, kind], at) => (kind ? [[kind, expected[at]]] : [])),
  );
  expect(items.find(({ kind }) => kind === 'changed_checks').detail).toContain('a.test.js');
  expect(next).toEqual([]);
  expect((await person.show(tasks.map(({ id }) => id))).results.map((result) => result.next)).toEqual(expected);
});

test('an item follows what is done with its work, and the shared commands take nothing else', async ({ world }) => {
  const { person, add, addBatch, worktree, listed, handle } = await open(world);
  const done = (goal, origin?) => ({ goal, record: { worktree: worktree(origin) } });
  const failure = (goal) => ({ goal, reason: 'provider_error' });
  const [a, b, c, x, y] = await addBatch([done('a'), done('b'), done('c'), failure('x'), failure('y')]);
  const far = await add(done('far', '/another/repository'));
  await addBatch([failure('p'), failure('q'), { reason: 'stopped' }]);
  const shared = async () => (await person.inbox()).next;
  const landFar = `errand land ${batchOf(far)} --resolve`;
  expect(await shared()).toEqual([`errand resume ${batchOf(a)}`, `errand land ${batchOf(a)} --resolve`, landFar]);

  await person.dismiss([b.id, y.id]);
  expect(await shared()).toEqual([`errand land ${short(a)} ${short(c)} --resolve`, landFar]);

  const leftOut = { state: 'left_out', message: 'It breaks the check.', next: 'errand land it --resolve' };
  await handle(a, { state: 'landed', branch: 'night' });
  await handle(b, leftOut);
  rmSync(join(world.root, 'worktrees/3'), { recursive: true });
  const again = await add({ goal: 'x', resumes: x, reason: 'needs_input' });
  expect(await listed()).toEqual(['question x', 'failed p', 'failed q', 'conflict b', 'unmerged far']);
  const { items } = await person.inbox();
  expect(items[0]).toMatchObject({ task_id: again.id, batch_id: x.batch_id });
  expect(items[3]).toMatchObject({ detail: leftOut.message, next: leftOut.next });

  expect(await shared()).toContain(`errand land ${batchOf(a)} --branch night --resolve`);

  expect(await person.detail(a.id)).toMatchObject({ handling: { state: 'landed', branch: 'night' } });
  expect(await person.detail(x.id)).toMatchObject({
    piece: [{ task_id: x.id }, { task_id: again.id }],
    limits: { ceiling_seconds: 14_400, max_iterations: 50, max_tokens: null, max_cost_usd: null },
    outcome: { next: `errand resume ${short(again)} "YOUR ANSWER"` },
  });
  expect(await person.dismiss([x.id, a.id])).toEqual({ task_ids: [again.id] });
});

test("a task gets its descendants' items, and the person gets their work once the task has ended", async ({
  world,
}) => {
  const { store, as, person, add, end, worktree, listed } = await open(world);
  const stranger = await add({ goal: 'stranger', reason: 'no_answer' });
  await add({ goal: 'for another machine', reason: 'no_answer', spec: { projects: ['Shop'] } });
  const lead = await add({ goal: 'lead', reason: null });
  await add({ goal: 'asks', reason: 'needs_input', parent: lead });
  const child = await add({ goal: 'writes', parent: lead, spec: { cwd: '/gone' }, record: { worktree: worktree() } });
  const asLead = { kind: 'agent', task: { id: lead.id, spec: specOf(store.db, lead) } };

  expect(await listed()).toEqual(['failed stranger']);
  expect(await listed(asLead)).toEqual(['question asks', 'unmerged writes']);
  expect((await as(asLead).inbox({ all: true })).items[1].next).toBe(`errand merge ${short(child)}`);
  await expect(as(asLead).dismiss([stranger.id])).rejects.toMatchObject({ code: 'not_found' });
  await as(asLead).dismiss([child.id]);
  expect(await listed(asLead)).toEqual(['question asks']);

  await end(lead, {});
  expect(await listed()).toEqual(['failed stranger', 'unmerged writes']);
  expect((await person.show([lead.id])).results).toMatchObject([
    {
      next: `errand land ${short(lead)}`,
      warnings: [`work of its subagents waits for \`errand land ${short(lead)}\`: ${short(child)}`],
    },
  ]);
});

test('an MCP host gets what it started, also before it restarted, and nothing of other hosts', async ({ world }) => {
  const { as, add, listed } = await open(world);
  const { pid, startTime } = ownIdentity();
  const gone = spawnSync('true').pid;
  const host = { kind: 'agent', id: `mcp:1:1:${world.cwd}:claude` };
  const callers = {
    own: host.id,
    earlier: `mcp:${gone}:5:${world.cwd}:claude`,
    running: `mcp:${pid}:${startTime}:${world.cwd}:claude`,
    codex: `mcp:${gone}:5:${world.cwd}:codex`,
    elsewhere: `mcp:${gone}:5:/elsewhere:claude`,
    person: 'person',
  };
  const ids = {};
  for (const [goal, callerId] of Object.entries(callers))
    ids[goal] = (await add({ goal, callerId, reason: 'looping' })).id;

  expect(await listed(host)).toEqual(['failed own', 'failed earlier']);
  await expect(as(host).dismiss([ids.own, ids.running])).rejects.toMatchObject({ code: 'access_denied' });
  await as(host).dismiss([ids.earlier]);
  expect(await listed(host)).toEqual(['failed own']);
});

test('pruning keeps an item however old, until it is dismissed or the person names an age', async ({ world }) => {
  const { store, person, add, listed } = await open(world);
  const tasks = [
    await add({ goal: 'asks', reason: 'needs_input' }),
    await add({ goal: 'fails', reason: 'no_answer' }),
    await add({ goal: 'bends', record: { evidence: 'changed_checks' } }),
    await add({ goal: 'done' }),
  ];
  await person.show(tasks.map(({ id }) => id));
  await person.dismiss([tasks[1].id]);
  const limits = { maxAgeMs: 0, maxBytes: 0 };

  expect(await prune(store, limits)).toMatchObject({
    tasks_removed: 2,
    warning: expect.stringContaining('errand inbox'),
  });
  expect(await listed()).toEqual(['question asks', 'changed_checks bends']);
  expect(await prune(store, { ...limits, evenIfWaiting: true })).toMatchObject({ tasks_removed: 2 });
  const leftOver =
    'SELECT task_seq FROM dismissals UNION SELECT task_seq FROM inbox_candidates UNION SELECT rowid FROM task_words';
  expect(store.db.all(leftOver)).toEqual([]);
});

test('a failed task whose worktree an older build discarded does not wait', async ({ world }) => {
  const { person, add, listed } = await open(world);
  const worktree = { path: join(world.root, 'worktrees/old') };
  world.write(join(world.errandHome, 'worktree-records/old.json'), JSON.stringify({ worktree, removed: 'discarded' }));
  const task = await add({ reason: 'no_answer', record: { worktree } });
  expect(await listed()).toEqual([]);
  expect(await person.detail(task.id)).toMatchObject({ handling: { state: 'discarded' } });
});
