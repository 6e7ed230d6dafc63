import { answerApproval } from '../../src/broker/approvals.ts';
import { refuseCycle } from '../../src/broker/submit.ts';
import { initialState, isDecided } from '../../src/core/attempt/state.ts';
import { step } from '../../src/core/attempt/step.ts';
import { AwakeTimeClock } from '../../src/core/clock.ts';
import { needsOfAgent } from '../../src/core/scheduling.ts';
import { Redactor } from '../../src/core/secrets.ts';
import { resolveSettings } from '../../src/core/settings/values.ts';
import { Watchdog } from '../../src/core/watchdog.ts';
import { ownIdentity } from '../../src/processes/identity.ts';
import { storeFinalEffect } from '../../src/runner/attempt/recorder.ts';
import { earlierTasksOf, TaskScheduler } from '../../src/runner/scheduler.ts';
import { addApproval, decideApproval, verdictOf } from '../../src/store/approvals.ts';
import { insertBatch } from '../../src/store/batches.ts';
import { addControl, controlsFor, removeControl } from '../../src/store/controls.ts';
import { Database } from '../../src/store/database.ts';
import { migrate } from '../../src/store/migrations.ts';
import { connect } from '../../src/store/sqlite.ts';
import { findTask, liveChildrenOf, liveTasks, recordOf, saveRecord, specOf } from '../../src/store/tasks.ts';
import { beginAttempt, endTask, stopChildren } from '../../src/store/transitions.ts';

export const TICK_MS = 250;
export const SETTINGS = resolveSettings([{ inactivity: '2s', ceiling: '12s', concurrency: 2 }], 3);
export const TOO_LATE = 'written by an attempt that was already over';
const SPEC = { kind: 'delegate', cwd: '/', fallbacks: [], chosen: {}, settings: SETTINGS, warnings: [] };
const ANSWER = { type: 'answer', text: 'Done.' };
const CHANGES = { hasAny: true, protected: [], checks: ['a.test.js'] };

const pick = (list, number) => list[number % list.length];

/**
 * A machine with two runners, whose agents, clock and crashes a test chooses. The rules are the product's own: each
 * attempt is run by `step`, over a store in memory. The effects that `step` asks for stay `pending` until the test
 * lets them finish. `watch` hears of each start, sign of life, verdict and transition.
 */
export class Simulation {
  wallMs = 0;
  clock = new AwakeTimeClock(() => this.wallMs);
  /** The rows of attempts that are over, and that may yet try to write. */
  #superseded = [];
  #ids = 0;
  accepted = [];
  /** For each task that has a worktree, the number of the try that made it. */
  worktrees = new Map();
  steers = { sent: [], heard: [] };
  /** Each request that was put to the person, with the `attempt` that asked and the `answer` that was accepted. */
  approvals = [];

  constructor(watch) {
    this.db = new Database(connect(':memory:'), ':memory:', new Redactor({}));
    migrate(this.db);
    this.watch = watch;
    this.runners = ['first', 'second'].map((id) => this.#newRunner(id));
  }

  get attempts() {
    return this.runners.flatMap((runner) => [...runner.attempts.values()]);
  }

  isWaiting({ task }) {
    return liveChildrenOf(this.db, task).length > 0;
  }

  /** `from` picks the running task that calls; without it, a user does. `agent` makes it an ask. */
  submit({ runner, from, agent, count = 1, isProcess, chained, isChecked, tries = 1 }) {
    const parent = from === undefined ? undefined : pick(this.attempts, from)?.task;
    const runnerId = parent?.runner_id ?? pick(this.runners, runner).id;
    const pool = parent?.id ?? runnerId;
    const ids = Array.from({ length: count }, () => `task ${++this.#ids}`);
    const taskAgent = { name: 'agent', driver: isProcess ? 'program' : 'builtin', isProcess, can: { resume: true } };
    const hasTries = isChecked && !agent && tries > 1;
    const withTries = hasTries && { worktree: true, settings: { ...SETTINGS, tries } };
    const tasks = ids.map((id, index) => ({
      id,
      conversationId: id,
      spec: { ...SPEC, goal: id, agent: taskAgent, verify: isChecked ? 'check' : undefined, ...withTries },
      needs: {
        pool,
        poolSize: SETTINGS.concurrency,
        locks: agent ? [agent] : [],
        after: chained ? ids.slice(0, index) : [],
        ...needsOfAgent(taskAgent, false, SETTINGS.max_processes),
      },
    }));
    try {
      if (parent) refuseCycle(this.db, parent, tasks[0]);
    } catch (error) {
      if (error.code === 'cycle') return;
      throw error;
    }
    insertBatch(this.db, { id: `batch of ${ids[0]}`, callerId: pool, runnerId, parent, tasks }, this.wallMs);
    this.accepted.push(...ids);
  }

  /** One runner notices what has been stored since it last looked. */
  notice({ runner: number }) {
    const runner = pick(this.runners, number);
    const stops = controlsFor(this.db, runner.id, 0).filter(({ kind }) => kind === 'stop');
    runner.scheduler.refresh();
    for (const { task_id: id } of stops) {
      const ending = { reason: 'stopped', error: null };
      const attempt = runner.attempts.get(id);
      if (attempt) this.#dispatch(attempt, { type: 'interrupted', ending });
      else this.#endQueued(runner, findTask(this.db, id), ending);
    }
    for (const task of runner.scheduler.admit(this.wallMs)) {
      this.watch.started(task);
      this.#launch(runner, task, false);
    }
  }

  emit({ task, event }) {
    const attempt = pick(this.attempts, task);
    if (!attempt) return;
    attempt.watchdog.observe(event, attempt.now());
    this.#dispatch(attempt, { type: 'agent', event });
    this.watch.emitted(attempt, event);
  }

  steer({ task }) {
    const target = pick(liveTasks(this.db), task);
    if (!target) return;
    this.steers.sent.push(`steer ${this.steers.sent.length}`);
    addControl(this.db, target, 'steer', this.steers.sent.at(-1));
  }

  hearSteers({ task }) {
    const attempt = pick(this.attempts, task);
    const { id, runner_id } = attempt?.task ?? { runner_id: '' };
    for (const control of controlsFor(this.db, runner_id, 0)) {
      if (control.task_id !== id || control.kind !== 'steer') continue;
      this.steers.heard.push(control.text);
      this.#dispatch(attempt, { type: 'steer_delivered', text: control.text });
      removeControl(this.db, control);
    }
  }

  stop({ task }) {
    const target = pick(liveTasks(this.db), task);
    if (target) addControl(this.db, target, 'stop', 'stopped');
  }

  requestApproval({ task, ms }) {
    const attempt = pick(this.attempts, task);
    if (!attempt) return;
    // An agent asks in its turn, so the attempt is first taken as far as its prompt.
    const isEarly = () => ['preparing', 'discarding'].includes(attempt.state.stage.name);
    while (isEarly()) this.#finish(attempt, attempt.pending[0], { passed: true });
    const request = { call: 'git push', askedBy: 'a rule', cwd: '/' };
    this.#dispatch(attempt, { type: 'approval_requested', id: `approval ${++this.#ids}.`, request, waitMs: ms });
  }

  /** The person answers one of the latest requests, whatever has become of it. */
  answerApproval({ approval: number, passed, isNoticed }) {
    const approval = pick(this.approvals.slice(-3), number);
    if (!approval) return;
    const answer = { type: passed ? 'approved' : 'denied' };
    try {
      answerApproval(this.db, { kind: 'user' }, approval.id, answer, this.wallMs);
    } catch (error) {
      if (error.code === 'wrong_state') return;
      throw error;
    }
    this.watch.answered(approval, this.attempts.includes(approval.attempt));
    approval.answer = answer.type;
    if (isNoticed) this.noticeVerdicts();
  }

  /** The runner reads the verdicts, and ends the requests whose time is up. It may have begun to before the turn ended. */
  noticeVerdicts() {
    for (const { id, attempt, expires_at } of this.approvals) {
      if (!this.attempts.includes(attempt)) continue;
      const verdict =
        this.wallMs >= expires_at ? decideApproval(this.db, id, { type: 'expired' }) : verdictOf(this.db, id);
      if (verdict) this.#dispatch(attempt, { type: 'approval_decided', id, verdict });
    }
  }

  /** One pending effect finishes. It may be one that was begun before the attempt was interrupted. */
  finishEffect({ task, effect, passed = true, throws }) {
    const attempt = pick(this.attempts, task);
    if (attempt?.pending.length) this.#finish(attempt, pick(attempt.pending, effect), { passed, throws });
  }

  /** The agent answers every prompt that it gets, and the attempt goes as far as it can. */
  answer({ task, passed = true }) {
    this.#finishAll(pick(this.attempts, task), { passed });
  }

  runOutOfQuota({ task, ms }) {
    const attempt = pick(this.attempts, task);
    if (!attempt || this.isWaiting(attempt)) return;
    const quota = { resetsAt: this.wallMs + ms };
    this.#finishAll(attempt, { passed: true, end: { type: 'failure', reason: 'provider_error', error: '429', quota } });
  }

  crash({ runner: number }) {
    const dead = pick(this.runners, number);
    const runner = this.#newRunner(dead.id);
    this.runners[this.runners.indexOf(dead)] = runner;
    for (const { task } of [...dead.attempts.values()]) {
      this.#superseded.push(task);
      this.#launch(runner, beginAttempt(this.db, task.id, 'recover', this.wallMs), true);
    }
  }

  writeLate({ task: number }) {
    const task = pick(this.#superseded, number);
    if (!task) return;
    const spec = specOf(this.db, task);
    const ending = { reason: 'agent_died', error: TOO_LATE };
    const { state } = step(initialState(spec, recordOf(this.db, task), false), { type: 'interrupted', ending });
    storeFinalEffect(this.db, task, spec, step(state, { type: 'cleaned_up' }).effects[0], this.wallMs);
  }

  /** The agents that `busy` picks stream all the while. */
  passTime({ ms, busy }) {
    for (let left = ms; left > 0; left -= TICK_MS) {
      this.#holdClocks();
      this.wallMs += TICK_MS;
      for (const task of busy) this.emit({ task, event: { type: 'text', text: '.' } });
      for (const attempt of this.attempts) this.#tick(attempt);
    }
  }

  sleepMachine({ ms }) {
    this.clock.now();
    this.wallMs += ms;
    for (const attempt of this.attempts) this.#tick(attempt);
  }

  #holdClocks() {
    for (const { scheduler, attempts } of this.runners) {
      const asking = [...attempts.keys()].filter((id) => attempts.get(id).state.stage.name === 'awaiting_approval');
      const held = scheduler.heldTasks((id) => attempts.has(id) && this.isWaiting(attempts.get(id)), new Set(asking));
      for (const [id, { clock }] of attempts) clock.setPaused(held.has(id));
    }
  }

  #tick(attempt) {
    const { watchdog, now } = attempt;
    if (isDecided(attempt.state)) return;
    const isWaiting = this.isWaiting(attempt);
    if (isWaiting !== watchdog.isWaiting) watchdog.waiting(isWaiting ? 1 : -1, now());
    if (watchdog.check(now()) === 'probe') watchdog.read({}, now());
    const verdict = watchdog.check(now());
    const ending = verdict === 'probe' ? undefined : verdict;
    this.watch.checked(attempt, isWaiting, ending);
    if (ending) this.#dispatch(attempt, { type: 'interrupted', ending });
  }

  #newRunner(id) {
    return { id, scheduler: new TaskScheduler(this.db, id), attempts: new Map() };
  }

  #launch(runner, task, isRecovering) {
    const clock = new AwakeTimeClock(() => this.clock.now());
    const attempt = {
      task,
      runner,
      state: initialState(specOf(this.db, task), recordOf(this.db, task), isRecovering),
      pending: [],
      watchdog: new Watchdog(SETTINGS, task.id, 0),
      clock,
      now: () => clock.now(),
    };
    attempt.watchdog.begin('its prompt', 0);
    runner.scheduler.markRunning(task);
    runner.attempts.set(task.id, attempt);
    this.#dispatch(attempt, { type: 'started', worktreeExists: this.worktrees.has(task.id) });
  }

  #dispatch(attempt, event) {
    const { state, effects } = step(attempt.state, event);
    this.watch.stepped(attempt, event, state, effects);
    attempt.state = state;
    for (const effect of effects) {
      if (effect.type === 'save') saveRecord(this.db, attempt.task, state.record);
      else if (effect.type === 'store_outcome' || effect.type === 'requeue') this.#retire(attempt, effect);
      else if (effect.type === 'ask_person' || effect.type === 'answer_agent') this.#storeApproval(attempt, effect);
      else if (effect.type !== 'abort' && effect.type !== 'reopen_folder') attempt.pending.push(effect);
      if (effect.type === 'clean_up') stopChildren(this.db, attempt.task);
    }
  }

  #storeApproval(attempt, { type, id, request, waitMs, verdict }) {
    if (type === 'answer_agent') return void (verdict.type === 'withdrawn' && decideApproval(this.db, id, verdict));
    const times = { asked_at: this.wallMs, expires_at: this.wallMs + waitMs };
    addApproval(this.db, attempt.task, ownIdentity(), {
      ...request,
      ...times,
      approval_id: id,
      asked_by: request.askedBy,
    });
    this.approvals.push({ id, attempt, ...times });
  }

  #finishAll(attempt, choices) {
    while (attempt?.pending.length && this.#finish(attempt, attempt.pending[0], choices));
  }

  /** False if the effect cannot finish yet: a clean-up waits for the task's children, and for a discard. */
  #finish(attempt, effect, choices) {
    const isDiscarding = attempt.pending.some(({ type }) => type === 'discard_try');
    if (effect.type === 'clean_up' && (this.isWaiting(attempt) || isDiscarding)) return false;
    attempt.pending = attempt.pending.filter((other) => other !== effect);
    const hasFailed = choices.throws && effect.type !== 'clean_up';
    this.#dispatch(
      attempt,
      hasFailed ? { type: 'effect_failed', error: 'a bug' } : this.#result(attempt, effect, choices),
    );
    return true;
  }

  #result({ task, state }, { type, command }, { passed, end = ANSWER }) {
    if (type === 'inspect')
      return { type: 'inspected', earlierTasks: earlierTasksOf(this.db, task), folderExists: true };
    if (type === 'discard_try') {
      this.worktrees.delete(task.id);
      return { type: 'try_discarded', subtasks: [] };
    }
    if (type === 'prepare_worktree') {
      // As with a real worktree, one that is already there is used as it is.
      if (!this.worktrees.has(task.id) && !isDecided(state)) this.worktrees.set(task.id, state.record.tries.length);
      return { type: 'worktree_ready' };
    }
    if (type === 'send_prompt') return { type: 'turn_ended', end, now: this.wallMs };
    if (type === 'prepare_checks') return { type: 'checks_prepared', verify: 'check', hidden: 'hidden', protected: [] };
    if (type === 'run_verify')
      return { type: 'verify_ended', command, result: { passed, output: '' }, changes: CHANGES };
    if (type === 'await_baseline') return { type: 'baseline_awaited' };
    if (type === 'rerun_check') return { type: 'rerun_ended', passed };
    if (type === 'run_hidden') return { type: 'hidden_ended', command, result: { passed, output: '' } };
    if (type === 'clean_up') return { type: 'cleaned_up' };
    return { type: 'conversation_loaded', agentRemembers: true, children: [] };
  }

  #retire({ task, runner, state }, effect) {
    const requeued = storeFinalEffect(this.db, task, state.spec, effect, this.wallMs);
    runner.attempts.delete(task.id);
    this.#superseded.push(task);
    if (requeued) runner.scheduler.markQueued(requeued);
    else runner.scheduler.remove(task.id);
  }

  #endQueued(runner, task, ending) {
    endTask(this.db, task, ending, recordOf(this.db, task), this.wallMs);
    runner.scheduler.remove(task.id);
    this.#superseded.push(task);
  }
}
