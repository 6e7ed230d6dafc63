import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { newRecord } from '../../src/core/record.ts';
import { createBuiltinDriver } from '../../src/drivers/builtin/index.ts';
import { createPlanner } from '../../src/planner/index.ts';
import { insertBatch } from '../../src/store/batches.ts';
import { appendEvents } from '../../src/store/events.ts';
import { openStore } from '../../src/store/store.ts';
import { beginAttempt, endTask, saveActivity } from '../../src/store/transitions.ts';

const DAY_MS = 86_400_000;
const SAMPLE_SIZE = 100;
/** Keeps the numbers that batches' ids are made from apart from those of tasks. */
const FIRST_BATCH = 1e9;

const VERBS = ['Fix the failing test in', 'Review', 'Add types to', 'Document', 'Find the slow query in', 'Simplify'];
const FILES = ['api/handlers.py', 'src/cart/total.ts', 'db/migrate.go', 'web/Login.tsx', 'lib/retry.rs'];
const AGENTS = ['builtin', 'claude', 'codex'];
const PROJECTS = ['Shop', 'Billing', undefined, 'Website'];
const MISHAPS = {
  7: { reason: 'provider_error', error: 'The model server answered 529: overloaded.' },
  12: { reason: 'needs_input', error: 'Should the old endpoint stay?' },
  16: { reason: 'inactivity', error: 'no sign of life for 10m; the last was its prompt being sent' },
  18: { reason: 'stopped', error: 'stopped by the user' },
};

/**
 * Adds `count` ended tasks to the store in `home`, evenly spread over the last `days`: single ones, batches and leads
 * with children, of several agents, projects and outcomes, each with a short transcript.
 *
 * A sample is written as errand would write it, and SQLite then copies that, which is many times as fast.
 */
export async function fillHistory(home, count, { days = 20, fetched = true } = {}) {
  const sampleHome = mkdtempSync(join(tmpdir(), 'errand-sample-'));
  const store = await openStore(home, {});
  try {
    const { connection } = store.db;
    connection.prepare('ATTACH ? AS sample').run(await writeSample(sampleHome));
    connection.exec('PRAGMA cache_size = -200000; PRAGMA temp_store = MEMORY');
    await store.write(() => copySample(store.db, count, days * DAY_MS, fetched));
    connection.exec('PRAGMA main.wal_checkpoint(TRUNCATE)');
  } finally {
    await store.close();
    rmSync(sampleHome, { recursive: true });
  }
}

/** The spec of a builtin task with the default settings. */
export async function plainSpec(home) {
  const planner = createPlanner({ home, env: {}, drivers: [createBuiltinDriver()] });
  const request = { goal: 'Work', model: 'scripted', base_url: 'http://127.0.0.1:1/v1' };
  return (await planner.delegate(request, { id: 'caller', kind: 'user', cwd: '/' })).tasks[0];
}

/** Its ids are the tasks' numbers, and its clock stands at 0. */
async function writeSample(home) {
  const [store, plain] = await Promise.all([openStore(home, {}), plainSpec(home)]);
  const { db } = store;
  let last = 0;

  function addBatch(size, { kind = 'delegate', parent } = {}) {
    const tasks = Array.from({ length: size }, () => draft(plain, ++last, kind));
    const id = String(FIRST_BATCH + last);
    insertBatch(db, { id, callerId: parent?.id ?? 'history', runnerId: 'history', parent, tasks }, 0);
    for (const { id, spec } of tasks) {
      const task = beginAttempt(db, id, 'start', 0);
      if (kind === 'lead') addBatch(3, { parent: task });
      finish(db, task, spec);
    }
  }

  await store.write(() => {
    while (last < SAMPLE_SIZE) {
      for (const size of [1, 3, 1, 1]) addBatch(size);
      addBatch(1, { kind: 'lead' });
    }
  });
  await store.close();
  return db.file;
}

function draft(plain, number, kind) {
  const pick = (choices) => choices[number % choices.length];
  const project = pick(PROJECTS);
  const spec = {
    ...plain,
    kind,
    project,
    goal: `${pick(VERBS)} ${pick(FILES)}`,
    cwd: `/home/user/${project?.toLowerCase() ?? 'notes'}`,
    agent: { ...plain.agent, name: pick(AGENTS) },
  };
  const id = String(number);
  return { id, spec, conversationId: id, needs: { pool: 'history', poolSize: 3, locks: [], after: [] } };
}

function finish(db, task, spec) {
  const path = spec.goal.split(' ').at(-1);
  const text = `Did: read ${path} and made the change\nFound: an empty list was not handled\nModified: ${path}`;
  const tokens = { input: 3000 + task.seq * 170, output: 200 + task.seq * 9 };
  const record = { ...newRecord(spec), text, tokens, costUsd: tokens.input * 4e-6, apiCalls: 2, toolCalls: 1 };
  const endedAt = 5000 + task.seq * 900;
  appendEvents(db, task, [
    { at: 0, event: { type: 'started', agent: task.agent } },
    { at: 2000, event: { type: 'tool_start', id: 'call', name: 'edit_file', input: { path }, effect: 'paths' } },
    { at: 2010, event: { type: 'tool_end', id: 'call', output: `Edited ${path}.`, failed: false } },
    { at: endedAt, event: { type: 'text', text } },
  ]);
  const activity = { agent: task.agent, phase: 'ending', lastSign: 'text', lastSignAt: endedAt, windowMs: 600_000 };
  saveActivity(db, task, activity, record);
  const ending = MISHAPS[task.seq % 20] ?? { reason: 'completed', error: null };
  endTask(db, task, ending, record, endedAt);
  db.run("UPDATE records SET record = json_set(record, '$.filesModified[#]', ?) WHERE task_seq = ?", path, task.seq);
}

function copySample(db, count, spanMs, fetched) {
  const before = db.get("SELECT coalesce(max(seq), 0) AS seq FROM main.sqlite_sequence WHERE name = 'tasks'").seq;
  const copies = `WITH RECURSIVE copies(skip) AS (
    SELECT ${before} UNION ALL SELECT skip + ${SAMPLE_SIZE} FROM copies WHERE skip + ${SAMPLE_SIZE} < ${before + count})`;
  const isWanted = (seq) => `skip + ${seq} <= ${before + count}`;
  // Multiplying by an odd number shuffles the 32-bit numbers, so ids look random and never collide.
  const half = (column, factor) => `(${column} + skip) * ${factor} % 4294967296`;
  const id = (column) => `printf('%08x%08x', ${half(column, 2654435761)}, ${half(column, 2246822519)})`;
  const optionalId = (column, none) => `iif(${column} IS ${none}, ${none}, ${id(column)})`;
  const start = Date.now() - spanMs - 100_000;
  const time = (column, seq) => `${column} + ${start} + (skip + ${seq} - ${before}) * ${Math.floor(spanMs / count)}`;

  function copy(table, changed, condition) {
    const columns = db.all(`SELECT name FROM pragma_table_info('${table}', 'sample')`).map(({ name }) => name);
    const values = columns.map((name) => changed[name] ?? `"${name}"`);
    db.run(
      `${copies} INSERT INTO main.${table} SELECT ${values} FROM copies CROSS JOIN sample.${table} WHERE ${condition}`,
    );
  }

  const times = ['created_at', 'started_at', 'last_sign_at', 'ended_at'].map((name) => [name, time(name, 'seq')]);
  const ids = ['id', 'batch_id', 'conversation_id'].map((name) => [name, id(name)]);
  const family = {
    parent_id: optionalId('parent_id', 'NULL'),
    root_id: optionalId('root_id', 'NULL'),
    ancestors: optionalId('ancestors', "''"),
  };
  const row = { ...Object.fromEntries([...times, ...ids]), ...family, seq: 'skip + seq', fetched: Number(fetched) };
  copy('tasks', row, isWanted('seq'));
  copy('batches', { id: id('id') }, isWanted('(SELECT min(seq) FROM sample.tasks WHERE batch_id = batches.id)'));
  // In this order, the triggers index each task's words only once.
  for (const table of ['records', 'specs']) copy(table, { task_seq: 'skip + task_seq' }, isWanted('task_seq'));
  copy('events', { seq: 'NULL', task_seq: 'skip + task_seq', at: time('at', 'task_seq') }, isWanted('task_seq'));
}
