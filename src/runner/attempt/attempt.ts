import { existsSync } from 'node:fs';
import { resolve as resolvePath } from 'node:path';
import { blindAnswer, falseClaims, fruitlessCalls, unmeasuredClaims } from '../../core/claims.ts';
import { WakingClock } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { Ending } from '../../core/outcome.ts';
import { addNote, agentOf, type TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import { removeScratch } from '../../processes/scratch.ts';
import { keyVariablesOfBatch } from '../../store/batches.ts';
import { type Control, removeControl } from '../../store/controls.ts';
import { descendantsOf, recordOf, specOf, type TaskRow } from '../../store/task-rows.ts';
import { endTask, stopChildren } from '../../store/transitions.ts';
import { untilEnded } from '../../store/waiting.ts';
import type { Host } from '../host.ts';
import type { Assignment } from './assignment.ts';
import { Guard } from './guard.ts';
import { afterFailure, type Handover, handOver } from './handover.ts';
import { Recorder } from './recorder.ts';
import { Steering } from './steering.ts';
import { within } from './within.ts';
import { Work } from './work.ts';
import { measureFiles } from './workplace.ts';
import { reviewWorktree, tidyWorktree } from './worktree.ts';

/** How long an agent gets to wind down by itself. A silent one has had its time. */
const GRACE_MS = 2500;
const SILENT_GRACE_MS = 300;
/** Made once, since the default reason takes a stack trace for every task. */
const ENDED = AbortSignal.abort().reason;

/** One stretch of a task's running. Every way in which it can end meets in one race, and the first cause wins. */
export class Attempt {
  readonly #host: Host;
  readonly #task: TaskRow;
  readonly #spec: TaskSpec;
  readonly #record: TaskRecord;
  readonly #clock: WakingClock;
  readonly #guard: Guard;
  readonly #recorder: Recorder;
  readonly #steering: Steering;
  readonly #assignment: Assignment;
  readonly #work: Work;
  readonly #aborter = new AbortController();
  readonly #decided: Promise<Ending | Handover>;
  #decide: (result: Ending | Handover) => void = () => {};
  #result: Ending | Handover | undefined;
  /** Stops that lost the race. They still count if the task goes back to the queue. */
  readonly #lateStops: Control[] = [];

  constructor(host: Host, task: TaskRow, recovering: boolean) {
    const { store } = host;
    const clock = new WakingClock(() => host.clock.now());
    const spec = specOf(store.db, task);
    const record = recordOf(store.db, task, spec);
    const agent = agentOf(spec, record);
    store.db.redactor.include(keyVariablesOfBatch(store.db, task.batch_id));
    const guard = new Guard(clock, spec.settings, spec.ask?.address ?? agent.name, record.activeMs);
    const superseded = () => this.end({ reason: 'runner_lost', error: 'another process took its runner for dead' });
    const recorder = new Recorder({ store, task, record, agent, guard, superseded });
    const steering = new Steering((steer) => {
      recorder.log({ type: 'steer', text: steer.text });
      void recorder.write(() => removeControl(store.db, steer));
    });
    const { signal } = this.#aborter;
    const end = (ending: Ending) => this.end(ending);
    this.#host = host;
    this.#task = task;
    this.#spec = spec;
    this.#record = record;
    this.#clock = clock;
    this.#guard = guard;
    this.#recorder = recorder;
    this.#steering = steering;
    this.#assignment = { host, task, spec, record, recorder, guard, steering, recovering, signal, end };
    this.#work = new Work(this.#assignment);
    this.#decided = new Promise((resolve) => {
      this.#decide = resolve;
    });
    const overspent = host.budgets.open(task, spec);
    const foregone = record.ending ?? overspent;
    if (foregone) this.end(foregone);
  }

  /** Resolves once the outcome is stored, or with the task's row if it is queued again instead. */
  async run(): Promise<TaskRow | undefined> {
    this.#recorder.log({ type: 'started', agent: agentOf(this.#spec, this.#record).name });
    const working = this.#work.run().then(
      (result) => this.#settle(result),
      (error) => this.end({ reason: 'launch_error', error: messageOf(error) }),
    );
    const result = await this.#decided;
    await Promise.all([this.#endAgent(result, working), this.#endChildren()]);
    await measureFiles(this.#work.workplace, this.#record);
    await reviewWorktree(this.#assignment, this.#work.workplace, 'reason' in result ? result : undefined);
    const unverifiable = await this.#work.workplace?.changes.unverifiable(unmeasuredClaims(this.#record));
    if ('reason' in result) await tidyWorktree(this.#assignment);
    const requeued = await this.#recorder.finish(() => this.#conclude(result, unverifiable));
    this.#host.budgets.close(this.#task.id);
    await removeScratch(this.#task.id).catch(() => {});
    return requeued;
  }

  /** Ends the task from outside, unless something else already has. */
  end(ending: Ending): void {
    if (this.#result) return;
    const { reason, error } = ending;
    const failure = reason === 'launch_error' && ({ type: 'failure', reason, error: error ?? '' } as const);
    this.#settle(failure ? afterFailure(this.#spec, this.#record, failure) : ending);
    this.#aborter.abort(ENDED);
  }

  obey(control: Control): void {
    if (control.kind === 'steer') this.#steering.add(control);
    else if (this.#result) this.#lateStops.push(control);
    else this.end({ reason: 'stopped', error: control.text });
  }

  /** Controls that still apply if the task was queued again. */
  unheeded(): Control[] {
    return [...this.#steering.pending, ...this.#lateStops];
  }

  get isWaiting(): boolean {
    return this.#guard.watchdog.isWaiting;
  }

  /** While it `isHeld` by a descendant's quota, its time stands still, as that descendant's does. */
  tick(runningTasks: number, isHeld: boolean): void {
    this.#clock.setPaused(isHeld);
    if (!this.#result) this.#guard.check(this.#work.probes, (verdict) => this.end(verdict));
    this.#recorder.tick(runningTasks);
  }

  #settle(result: Ending | Handover | undefined): void {
    if (this.#result || !result) return;
    this.#result = result;
    this.#recorder.current.set('ending');
    if ('reason' in result) this.#record.ending = result;
    // The clean-up takes a while, and a crash during it must not undo the cause.
    void this.#recorder.save();
    this.#decide(result);
  }

  async #endAgent(result: Ending | Handover, working: Promise<void>): Promise<void> {
    const isSilent = 'reason' in result && result.reason === 'inactivity';
    await within(isSilent ? SILENT_GRACE_MS : GRACE_MS, this.#work.close());
    this.#aborter.abort(ENDED);
    await this.#work.prepared;
    await this.#work.workplace?.processes.endAll();
    this.#work.workplace?.connection.close();
    await within(SILENT_GRACE_MS, working);
    await this.#work.seal();
  }

  async #endChildren(): Promise<void> {
    const { store } = this.#host;
    if (!descendantsOf(store.db, this.#task).some((task) => task.ended_at === null)) return;
    const children = await this.#recorder.write(() => stopChildren(store.db, this.#task), { notify: true });
    await untilEnded(store, children ?? [], {});
  }

  #conclude(result: Ending | Handover, unverifiable: string[] = []): TaskRow | undefined {
    const { db } = this.#host.store;
    if (!('reason' in result)) return handOver(db, this.#task, this.#spec, this.#record, result);
    const record = { ...this.#record, warnings: [...this.#record.warnings] };
    for (const doubt of record.answered ? this.#doubts(unverifiable) : []) addNote(record.warnings, doubt);
    endTask(db, this.#task, result, record, Date.now());
    return undefined;
  }

  /** Where the answer and the measurements disagree. */
  #doubts(unverifiable: string[]): string[] {
    const { db } = this.#host.store;
    const { kind, resumes, goal, context, cwd } = this.#spec;
    const record = this.#record;
    const byOthers = descendantsOf(db, this.#task).flatMap((task) => recordOf(db, task).filesModified);
    const doubts = fruitlessCalls(record, byOthers);
    // An agent that goes on with a conversation may well speak of what it did earlier.
    if (kind !== 'delegate' || resumes) return doubts;
    doubts.push(...falseClaims(record, [...byOthers, ...unverifiable]));
    // A context may hold the file's text.
    if (!context) doubts.push(...blindAnswer(goal, record, (path) => existsSync(resolvePath(cwd, path))));
    return doubts;
  }
}
