import assert from 'node:assert/strict';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { step } from '../../src/core/attempt/step.ts';
import { advance } from '../../src/core/lifecycle.ts';
import { findWaitCycle } from '../../src/core/scheduling.ts';
import { decideApproval } from '../../src/store/approvals.ts';
import { readEvents } from '../../src/store/events.ts';
import { findTask, liveTasks, queueEntryOf, recordOf } from '../../src/store/tasks.ts';
import { SETTINGS, Simulation, TICK_MS, TOO_LATE } from './simulation.ts';

vi.mock('../../src/core/attempt/step.ts', { spy: true });
vi.mock('../../src/store/approvals.ts', { spy: true });
vi.mock('../../src/core/lifecycle.ts', { spy: true });
vi.mock('../../src/core/scheduling.ts', { spy: true });
afterEach(() => vi.resetAllMocks());

const RUNS = { seed: 1, numRuns: Number(process.env.INTERLEAVINGS ?? 200) };
const PROGRESS = [
  { type: 'text', text: '.' },
  { type: 'working', what: 'arguments' },
  { type: 'tool_start', id: 'call', name: 'terminal' },
  { type: 'tool_end', id: 'call' },
];
const NOISE = [{ type: 'retry', text: 'reconnecting' }, { type: 'usage' }];

const [task, runner] = [fc.nat(20), fc.nat(1)];
const [isProcess, isChecked, passed] = [fc.boolean(), fc.boolean(), fc.boolean()];
const rarely = fc.nat(9).map((number) => number === 9);
const from = fc.option(task, { nil: undefined, freq: 3 });
const ms = (min, max) => fc.integer({ min, max });
const move = (weight, name, fields) => ({ weight, arbitrary: fc.tuple(fc.constant(name), fc.record(fields)) });
const moves = fc.array(
  fc.oneof(
    move(3, 'submit', {
      runner,
      from,
      isProcess,
      isChecked,
      count: fc.integer({ min: 1, max: 4 }),
      chained: fc.boolean(),
      tries: fc.integer({ min: 1, max: 3 }),
    }),
    move(6, 'submit', { runner, from, isProcess, isChecked, agent: fc.constantFrom('A', 'B', 'C') }),
    move(8, 'notice', { runner }),
    move(3, 'emit', { task, event: fc.constantFrom(...PROGRESS, ...NOISE) }),
    move(2, 'steer', { task }),
    move(1, 'hearSteers', { task }),
    move(1, 'stop', { task }),
    move(4, 'answer', { task, passed }),
    move(8, 'finishEffect', { task, effect: fc.nat(1), passed, throws: rarely }),
    move(1, 'runOutOfQuota', { task, ms: ms(1, 3000) }),
    move(4, 'requestApproval', { task, ms: fc.constantFrom(0, 1000, 30_000) }),
    move(5, 'answerApproval', { approval: fc.nat(2), passed, isNoticed: fc.boolean() }),
    move(2, 'noticeVerdicts', {}),
    move(1, 'crash', { runner }),
    move(2, 'writeLate', { task }),
    move(3, 'passTime', { ms: ms(1, 5000), busy: fc.array(task, { maxLength: 3 }) }),
    move(1, 'sleepMachine', { ms: ms(2000, 3_600_000) }),
  ),
  { minLength: 1, maxLength: 80, size: 'max' },
);

/** One task takes many small steps, so that stops and crashes fall between its tries too. */
const movesAroundTries = fc
  .array(
    fc.oneof(
      move(6, 'notice', { runner: fc.constant(0) }),
      move(12, 'finishEffect', { task, effect: fc.nat(1), passed, throws: fc.nat(39).map((number) => number === 39) }),
      move(3, 'answer', { task, passed }),
      move(3, 'crash', { runner: fc.constant(0) }),
      move(1, 'steer', { task }),
      move(1, 'hearSteers', { task }),
      move(1, 'stop', { task }),
      move(1, 'writeLate', { task }),
      move(1, 'passTime', { ms: ms(1, 3000), busy: fc.constant([]) }),
    ),
    { maxLength: 60, size: 'max' },
  )
  .map((list) => [['submit', { runner: 0, isChecked: true, tries: 3 }], ...list]);

test('in any interleaving, every task gets one outcome, within the limits and on time', () => {
  const reasons = new Set();
  const verdicts = new Set();
  fc.assert(
    fc.property(moves, (list) => {
      for (const reason of play(list, { verdicts })) reasons.add(reason);
    }),
    RUNS,
  );
  expect([...reasons].sort()).toEqual([
    'ceiling_active',
    'completed',
    'dependency_failed',
    'inactivity',
    'launch_error',
    'runner_lost',
    'stopped',
    'verify_failed',
  ]);
  expect([...verdicts].sort()).toEqual(['approved', 'denied', 'expired', 'unattended', 'withdrawn']);
});

test('in any interleaving, tries follow each other in clean worktrees until one wins', () => {
  const whileDiscarding = new Set();
  fc.assert(
    fc.property(movesAroundTries, (list) => void play(list, { whileDiscarding })),
    RUNS,
  );
  expect([...whileDiscarding]).toEqual(expect.arrayContaining(['started', 'interrupted', 'effect_failed']));
});

test('without the fence, that property fails', async () => {
  const { advance: fenced } = await vi.importActual('../../src/core/lifecycle.ts');
  vi.mocked(advance).mockImplementation((state, change) => fenced(state, { ...change, attempt: state.attempt }));
  expect(firstFailure()).toMatch('a superseded attempt ended');
});

test('without the cycle check, that property fails', () => {
  vi.mocked(findWaitCycle).mockReturnValue(undefined);
  expect(firstFailure()).toMatch('deadlock');
});

test('if a later cause could replace the first, that property fails', async () => {
  const { step: real } = await vi.importActual('../../src/core/attempt/step.ts');
  vi.mocked(step).mockImplementation((state, event) =>
    real(event.type === 'interrupted' ? { ...state, stage: { name: 'conversing' } } : state, event),
  );
  expect(firstFailure()).toMatch('the first cause did not win');
});

test('if a verdict could replace the first, that property fails', () => {
  vi.mocked(decideApproval).mockImplementation((_db, _id, verdict) => verdict);
  expect(firstFailure()).toMatch(/answer/);
});

test('if a crash could make a try forget to discard the last, that property fails', async () => {
  const { step: real } = await vi.importActual('../../src/core/attempt/step.ts');
  vi.mocked(step).mockImplementation((state, event) =>
    real(event.type === 'started' ? { ...state, record: { ...state.record, isDiscarding: false } } : state, event),
  );
  expect(firstFailure(movesAroundTries)).toMatch('worktree of another try');
});

function firstFailure(lists = moves) {
  const property = fc.property(lists, (list) => void play(list));
  return fc.check(property, { ...RUNS, endOnFailure: true }).errorInstance?.message;
}

/** Gives the exit reasons. It adds to the sets the verdicts that agents got, and the events that met a discard. */
function play(list, { verdicts = new Set(), whileDiscarding = new Set() } = {}) {
  const lastProgress = new WeakMap();
  const histories = new Map();
  const unanswered = new WeakMap();
  const machine = new Simulation({
    stepped(attempt, event, state, effects) {
      const { task } = attempt;
      if (!unanswered.has(attempt)) unanswered.set(attempt, new Map());
      if (event.type === 'approval_requested') unanswered.get(attempt).set(event.id, attempt.now());
      assertVerdicts(machine, unanswered.get(attempt), state, effects);
      for (const { verdict } of effects) if (verdict) verdicts.add(verdict.type);
      if (!histories.has(task.id)) histories.set(task.id, {});
      assertTruthful(histories.get(task.id), event, state, effects);
      if (!state.record.tries) return;
      if (state.record.isDiscarding) whileDiscarding.add(event.type);
      assertSeparateTries(histories.get(task.id), machine.worktrees.get(task.id), state, effects);
      // Each try has an ending of its own.
      if (effects.some(({ type, record }) => type === 'requeue' && record.nextTry))
        histories.set(task.id, { tries: state.record.tries.length + 1 });
    },
    answered({ answer, expires_at }, isAttemptCurrent) {
      assert(!answer && isAttemptCurrent && machine.wallMs < expires_at, 'a second, void or late answer was accepted');
    },
    started: (row) => assertMayStart(machine, row),
    emitted: (attempt, event) =>
      PROGRESS.some(({ type }) => type === event.type) && lastProgress.set(attempt, attempt.now()),
    checked(attempt, isWaiting, ending) {
      const now = attempt.now();
      for (const askedAt of unanswered.get(attempt).values()) assert.equal(now, askedAt, 'a clock ran during a wait');
      if (isWaiting) lastProgress.set(attempt, now);
      assertOnTime(ending?.reason, now, now - (lastProgress.get(attempt) ?? 0));
    },
  });
  try {
    for (const [name, fields] of list) {
      machine[name](fields);
      assert(!machine.db.get('SELECT 1 FROM tasks WHERE error = ?', TOO_LATE), 'a superseded attempt ended a task');
    }
    drain(machine);
    assertNoSlotLeaked(machine);
    return assertOneOutcomeEach(machine);
  } finally {
    machine.db.connection.close();
  }
}

function assertMayStart(machine, row) {
  const { pool, locks, after, maxProcesses, parentId } = queueEntryOf(row);
  const running = machine.attempts.map((attempt) => queueEntryOf(attempt.task));
  const count = (matches) => running.filter(matches).length;
  assert(count((other) => other.pool === pool) < SETTINGS.concurrency, 'concurrency was exceeded');
  assert(count((other) => other.locks.some((lock) => locks.includes(lock))) === 0, 'an agent took two asks at once');
  assert(
    after.every((id) => findTask(machine.db, id).ended_at !== null),
    'a task started before one that it comes after',
  );
  const isOnlyChild = parentId !== null && count((other) => other.parentId === parentId) === 0;
  if (maxProcesses && !isOnlyChild) assert(count((other) => other.maxProcesses) < maxProcesses, 'too many processes');
}

/** `history` is what the test has seen of one task, over all of its attempts. */
function assertTruthful(history, event, { stage, spec }, effects) {
  if (!history.ending && event.type === 'turn_ended') history.hasAnswered = event.end.type === 'answer';
  if (!history.ending && event.type === 'verify_ended') history.hasPassed = event.result.passed;
  if (stage.name === 'ending') history.ending ??= stage.ending;
  for (const effect of effects) {
    if (effect.type === 'send_prompt' || effect.type === 'run_verify') {
      assert(!history.ending, 'work began after the ending was decided');
    }
    if (!effect.ending) continue;
    assert.deepEqual(effect.ending, history.ending, 'the first cause did not win');
    if (effect.ending.reason !== 'completed') continue;
    assert(history.hasAnswered && (!spec.verify || history.hasPassed), 'completed without an answer or its check');
  }
}

/** `worktree` is the number of the try that made the worktree which is there now. */
function assertSeparateTries(history, worktree, { spec, record }, effects) {
  const number = record.tries.length;
  assert.equal(number + (record.nextTry ? 1 : 0), history.tries ?? 0, 'a try was lost or doubled');
  for (const effect of effects) {
    if (effect.type === 'send_prompt') {
      assert.equal(worktree, number, 'an agent worked in the worktree of another try');
    }
    if (effect.type === 'store_outcome' && record.answered)
      assert.equal(worktree, number, 'the last try lost its work');
    if (effect.type !== 'requeue' || !effect.record.nextTry) continue;
    const { reason } = effect.record.nextTry.after;
    assert(number + 1 < spec.settings.tries, 'there were too many tries');
    assert(!['stopped', 'ceiling_active'].includes(reason), 'a try followed a stop or the ceiling');
    assert(reason !== 'completed' || record.evidence === 'changed_checks', 'a try followed the winner');
  }
}

/** `unanswered` has the ids of one attempt's requests that have had no verdict. */
function assertVerdicts({ approvals }, unanswered, { stage }, effects) {
  for (const { type, id, verdict } of effects) {
    if (type !== 'answer_agent') continue;
    assert(unanswered.delete(id), 'an agent got two verdicts for one request');
    if (verdict.type === 'withdrawn') continue;
    const answer = approvals.find((approval) => approval.id === id)?.answer;
    const isPersons = verdict.type === 'approved' || verdict.type === 'denied';
    assert.equal(isPersons ? verdict.type : undefined, answer, "the verdict is not the person's answer");
  }
  assert.deepEqual([...unanswered.keys()], stage.open ?? [], 'a request outlived its turn');
}

function assertOnTime(reason, runningMs, quietMs) {
  if (reason === 'inactivity') assert(quietMs >= SETTINGS.inactivity, 'a progressing task was timed out');
  else if (reason === 'ceiling_active') assert(runningMs >= SETTINGS.ceiling, 'the ceiling came early');
  else assert(quietMs <= SETTINGS.tool_inactivity + TICK_MS && runningMs < SETTINGS.ceiling, 'a timeout was missed');
}

/** Every agent that waits for nobody now answers. No waking time passes, so no timeout can break a deadlock. */
function drain(machine) {
  machine.sleepMachine({ ms: 60_000 });
  for (let idleRounds = 0; liveTasks(machine.db).length > 0; ) {
    for (const runner of [0, 1]) machine.notice({ runner });
    const free = machine.attempts.findIndex((attempt) => !machine.isWaiting(attempt));
    if (free >= 0) machine.answer({ task: free });
    idleRounds = free >= 0 ? 0 : idleRounds + 1;
    assert(idleRounds < 20, 'deadlock');
  }
}

function assertNoSlotLeaked(machine) {
  for (const runner of [0, 1]) machine.notice({ runner });
  assert(
    machine.runners.every(({ scheduler }) => scheduler.isEmpty),
    'a runner still holds a slot',
  );
  for (const [index, agent] of ['A', 'B', 'C'].entries()) machine.submit({ runner: index, agent, isProcess: true });
  for (const runner of [0, 1]) machine.notice({ runner });
  assert.equal(machine.attempts.length, SETTINGS.max_processes, 'an empty machine has no room');
  drain(machine);
}

function assertOneOutcomeEach({ db, accepted, steers }) {
  const events = readEvents(db, { after: 0, limit: -1 });
  const endings = events.filter(({ type }) => type === 'ended');
  assert.deepEqual(endings.map((event) => event.task_id).sort(), accepted.toSorted(), 'not one outcome each');
  const missed = accepted.flatMap((id) => recordOf(db, findTask(db, id)).missedSteers);
  assert.deepEqual([...steers.heard, ...missed].sort(), steers.sent.toSorted(), 'a steer was lost or doubled');
  return endings.map((event) => event.exit_reason);
}
