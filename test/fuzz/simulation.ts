import { refuseCycle } from '../../src/broker/tree-limits.ts';
import { WakingClock } from '../../src/core/clock.ts';
import { Redactor } from '../../src/core/secrets.ts';
import { Watchdog } from '../../src/core/watchdog.ts';
import { resolveSettings } from '../../src/planner/settings.ts';
import { RunnerQueue } from '../../src/runner/queue.ts';
import { insertBatch } from '../../src/store/batches.ts';
import { addControl, controlsFor, removeControl } from '../../src/store/controls.ts';
import { Database } from '../../src/store/database.ts';
import { migrate } from '../../src/store/migrations.ts';
import { exhaustQuota } from '../../src/store/quotas.ts';
import { connect } from '../../src/store/sqlite.ts';
import { findTask, liveTasks, recordOf, ticketOf } from '../../src/store/task-rows.ts';
import { beginAttempt, endTask, requeueTask } from '../../src/store/transitions.ts';

export const TICK_MS = 250;
export const SETTINGS = resolveSettings([{ inactivity: '2s', ceiling: '12s', concurrency: 2 }], 3);
export const TOO_LATE = 'written by an attempt that was already over';
const QUOTA = 'the one quota';
const SPEC = { kind: 'delegate', cwd: '/', agent: { name: 'agent' }, fallbacks: [], settings: SETTINGS, warnings: [] };

const pick = (list, number) => list[number % list.length];

/**
 * A machine with two runners, whose agents, clock and crashes a test chooses. The rules are the product's own: the
 * core, over a store in memory. `watch` hears of each start, sign of life and verdict.
 */
export class Simulation {
  wallMs = 0;
  clock = new WakingClock(() => this.wallMs);
  /** The rows of attempts that are over, and that may yet try to write. */
  #superseded = [];
  #ids = 0;
  accepted = [];
  steers = { sent: [], heard: [] };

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
    return liveTasks(this.db, 'parent_id = ?', task.id).length > 0;
  }

  /** `from` picks the running task that calls; without it, a user does. `agent` makes it an ask. */
  submit({ runner, from, agent, count = 1, isProcess, chained }) {
    const parent = from === undefined ? undefined : pick(this.attempts, from)?.task;
    const runnerId = parent?.runner_id ?? pick(this.runners, runner).id;
    const pool = parent?.id ?? runnerId;
    const ids = Array.from({ length: count }, () => `task ${++this.#ids}`);
    const tasks = ids.map((id, index) => ({
      id,
      conversationId: id,
      spec: { ...SPEC, goal: id },
      needs: {
        pool,
        poolSize: SETTINGS.concurrency,
        maxProcesses: isProcess ? SETTINGS.max_processes : undefined,
        locks: agent ? [agent] : [],
        after: chained ? ids.slice(0, index) : [],
        quota: isProcess ? QUOTA : undefined,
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
    runner.queue.refresh();
    for (const { task_id: id } of stops) {
      this.#end(runner.attempts.get(id)?.task ?? findTask(this.db, id), { reason: 'stopped', error: null });
    }
    for (const task of runner.queue.admit(this.wallMs)) {
      this.watch.started(task);
      this.#launch(runner, task);
    }
  }

  emit({ task, event }) {
    const attempt = pick(this.attempts, task);
    if (!attempt) return;
    attempt.watchdog.observe(event, attempt.now());
    this.watch.emitted(attempt, event);
  }

  steer({ task }) {
    const target = pick(liveTasks(this.db), task);
    if (!target) return;
    this.steers.sent.push(`steer ${this.steers.sent.length}`);
    addControl(this.db, target, 'steer', this.steers.sent.at(-1));
  }

  hearSteers({ task }) {
    const { id, runner_id } = pick(this.attempts, task)?.task ?? { runner_id: '' };
    for (const control of controlsFor(this.db, runner_id, 0)) {
      if (control.task_id !== id || control.kind !== 'steer') continue;
      this.steers.heard.push(control.text);
      removeControl(this.db, control);
    }
  }

  stop({ task }) {
    const target = pick(liveTasks(this.db), task);
    if (target) addControl(this.db, target, 'stop', 'stopped');
  }

  answer({ task }) {
    const attempt = pick(this.attempts, task);
    if (attempt) this.#end(attempt.task, { reason: 'completed', error: null });
  }

  runOutOfQuota({ task: number, ms }) {
    const attempt = pick(this.attempts, number);
    if (!attempt || this.isWaiting(attempt)) return;
    const { task } = attempt;
    exhaustQuota(this.db, QUOTA, this.wallMs + ms);
    const { id: _id, parentId: _parentId, ...needs } = ticketOf(task);
    this.#retire(task).queue.markQueued(requeueTask(this.db, task, needs, recordOf(this.db, task)));
  }

  crash({ runner: number }) {
    const dead = pick(this.runners, number);
    const runner = this.#newRunner(dead.id);
    this.runners[this.runners.indexOf(dead)] = runner;
    for (const { task } of [...dead.attempts.values()]) {
      this.#superseded.push(task);
      this.#launch(runner, beginAttempt(this.db, task.id, 'recover', this.wallMs));
    }
  }

  writeLate({ task: number }) {
    const task = pick(this.#superseded, number);
    if (task) endTask(this.db, task, { reason: 'agent_died', error: TOO_LATE }, recordOf(this.db, task), this.wallMs);
  }

  /** The agents that `busy` picks stream all the while. */
  passTime({ ms, busy }) {
    for (let left = ms; left > 0; left -= TICK_MS) {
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

  #tick(attempt) {
    const { watchdog, now } = attempt;
    const isWaiting = this.isWaiting(attempt);
    if (isWaiting !== watchdog.isWaiting) watchdog.waiting(isWaiting ? 1 : -1, now());
    if (watchdog.check(now()) === 'probe') watchdog.read({}, now());
    const verdict = watchdog.check(now());
    const ending = verdict === 'probe' ? undefined : verdict;
    this.watch.checked(attempt, isWaiting, ending);
    if (ending) this.#end(attempt.task, ending);
  }

  #newRunner(id) {
    return { id, queue: new RunnerQueue(this.db, id), attempts: new Map() };
  }

  #launch(runner, task) {
    const origin = this.clock.now();
    const attempt = { task, watchdog: new Watchdog(SETTINGS, task.id, 0), now: () => this.clock.now() - origin };
    attempt.watchdog.begin('its prompt', 0);
    runner.queue.markRunning(task);
    runner.attempts.set(task.id, attempt);
  }

  #end(task, ending) {
    endTask(this.db, task, ending, recordOf(this.db, task), this.wallMs);
    this.#retire(task).queue.remove(task.id);
  }

  #retire(task) {
    const runner = this.runners.find(({ id }) => id === task.runner_id);
    runner.attempts.delete(task.id);
    this.#superseded.push(task);
    return runner;
  }
}
