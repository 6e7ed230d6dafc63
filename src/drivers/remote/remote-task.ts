import { setTimeout as sleep } from 'node:timers/promises';
import { serves } from '../../config/cluster.ts';
import type { RemoteTask, RemoteTaskContext, RemoteTaskEnd } from '../../core/cluster/remote-task.ts';
import { ErrandError } from '../../core/errors.ts';
import { formatDuration } from '../../core/text.ts';
import { connectToTemporal, rootCause, type TemporalConnection, unpack, type WorkflowState } from './connection.ts';
import { recentWorkers } from './directory.ts';
import { HEARTBEAT_MS, type PackedJson, type TaskHeartbeat, type WorkflowResult } from './protocol.ts';
import {
  endWithLostWorker,
  endWithoutOutcome,
  MessageOutbox,
  readWorkflowResult,
  startWorkflow,
  wasClaimed,
} from './task-workflow.ts';

/** How long the caller waits for a stopped task's partial outcome. */
const STOP_TIMEOUT_MS = 15_000;
/** Each receipt adds to the workflow's history, so a receipt is sent only for at least this much transcript. */
const MIN_RECEIPT_CHARACTERS = 32_000;
/**
 * A busy server answers slowly, and polls would then crowd out the work that they ask about. So the pause after a poll
 * is this many times as long as the poll took, within bounds. A result, a steer or a stop ends the pause.
 */
const PAUSE_TO_POLL_RATIO = 10;
const LONGEST_PAUSE_MS = 5000;

/**
 * States that end the task if they last too long: the server is unreachable, no worker serves it, a stop is pending.
 */
type Condition = 'unreachable' | 'unserved' | 'stopping';

/**
 * The caller's side of a task that runs on a worker. Starts the task's workflow, and polls it to its end.
 */
export class TemporalRemoteTask implements RemoteTask {
  readonly ended: Promise<RemoteTaskEnd>;
  readonly #context: RemoteTaskContext;
  readonly #connection: TemporalConnection;
  readonly #outbox = new MessageOutbox();
  readonly #finished = new AbortController();
  /** `maybe sent` means that the workflow's start was attempted, but the server has not confirmed it. */
  #stage: 'unsent' | 'maybe sent' | 'sent' | 'cancelled' = 'unsent';
  /** The worker that last reported progress. */
  #worker: string | undefined;
  #lastHeartbeatAt = 0;
  #workflowResult: WorkflowResult | undefined;
  #resultWatch: Promise<void> | undefined;
  /** Aborting this ends the pause between two polls early. */
  #pause = new AbortController();
  readonly #conditionSince: Partial<Record<Condition, number>> = {};

  constructor(context: RemoteTaskContext) {
    const { destination, recovered, signal } = context;
    this.#context = context;
    this.#connection = connectToTemporal(destination.cluster, context);
    if (recovered) this.#stage = recovered.earlier ? 'sent' : 'maybe sent';
    this.#worker = recovered?.earlier?.worker;
    signal.addEventListener('abort', () => this.#pause.abort(), { signal: this.#finished.signal });
    this.ended = this.#pollUntilEnded().finally(() => this.#finished.abort());
  }

  steer(text: string, id: number): void {
    if (this.#outbox.add(`steer ${id}`, { steer: text })) this.#pause.abort();
    else this.#context.warn('a steer was too large to be sent to another machine');
  }

  async #pollUntilEnded(): Promise<RemoteTaskEnd> {
    for (;;) {
      this.#pause = new AbortController();
      const start = performance.now();
      const polledEnd = await this.#poll().catch((error: unknown) => this.#onPollFailed(error));
      const end = polledEnd ?? this.#endIfStopTimedOut();
      if (end) return end;
      const longestMs = this.#context.signal.aborted ? HEARTBEAT_MS : LONGEST_PAUSE_MS;
      const pauseMs = Math.min(longestMs, (performance.now() - start) * PAUSE_TO_POLL_RATIO);
      await sleep(Math.max(HEARTBEAT_MS, pauseMs), undefined, { signal: this.#pause.signal }).catch(() => {});
    }
  }

  /** Sends whatever is due and reads the workflow's state. Returns undefined while the task has not ended. */
  async #poll(): Promise<RemoteTaskEnd | undefined> {
    const { id, signal } = this.#context;
    if (this.#workflowResult) return this.#endWith(this.#workflowResult);
    if (signal.aborted) {
      if (this.#stage === 'unsent') return endWithoutOutcome('stopped', 'it was never sent');
      await this.#cancelWorkflow();
    } else if (this.#stage !== 'sent') {
      await this.#startWorkflow();
      // There is no state worth reading yet, and a short task has ended before there is.
      this.#watchForResult();
      return undefined;
    }

    const state = await this.#connection.workflowState(id, 'carry');
    this.#conditionSince.unreachable = undefined;
    if (!state) return endWithoutOutcome('runner_lost', 'the Temporal server no longer has its workflow');
    if (!state.isOpen) return this.#endWith(await this.#connection.result(id, this.#finished.signal));
    this.#watchForResult();
    if (state.lastHeartbeat) await this.#readHeartbeat(state.lastHeartbeat);
    await this.#outbox.flush(this.#connection, id, state);
    return this.#endIfUnserved(state);
  }

  async #startWorkflow(): Promise<void> {
    this.#stage = 'maybe sent';
    await startWorkflow(this.#connection, this.#context);
    this.#stage = 'sent';
    this.#conditionSince.unreachable = undefined;
    await this.#context.onAccepted();
  }

  async #cancelWorkflow(): Promise<void> {
    if (this.#stage === 'cancelled') return;
    try {
      await this.#connection.call((workflows) => workflows.getHandle(this.#context.id).cancel());
    } catch (error) {
      if (!this.#connection.isError(error, 'WorkflowNotFoundError')) throw error;
    }
    this.#stage = 'cancelled';
  }

  /** Keeps a request for the result open, so that the result need not wait for the next poll. A poll also finds it. */
  #watchForResult(): void {
    this.#resultWatch ??= this.#connection.result<WorkflowResult>(this.#context.id, this.#finished.signal).then(
      (result) => {
        this.#workflowResult = result;
        this.#pause.abort();
      },
      () => {
        this.#resultWatch = undefined;
      },
    );
  }

  #endWith(result: WorkflowResult): Promise<RemoteTaskEnd> {
    const hasStarted = this.#worker !== undefined;
    return readWorkflowResult(this.#connection, this.#context, result, hasStarted);
  }

  async #readHeartbeat(packed: PackedJson): Promise<void> {
    const heartbeat = unpack<TaskHeartbeat>(packed);
    if (heartbeat.at === this.#lastHeartbeatAt) return;
    this.#lastHeartbeatAt = heartbeat.at;
    const placement = heartbeat.seat;
    this.#worker = placement.worker;
    const stored = await this.#context.onProgress(heartbeat);
    if (JSON.stringify(heartbeat.entries).length < MIN_RECEIPT_CHARACTERS) return;
    // A restarted worker has forgotten its receipts. `since` changes then, so the receipt gets a new id and is sent
    // again.
    this.#outbox.add(`stored ${heartbeat.since} ${heartbeat.after}`, { task: placement.task, stored });
  }

  /**
   * A workflow's code runs only on workers, so a workflow cannot end itself once they are all gone. The caller
   * therefore terminates the workflow when no worker has served its destination for `lost_after`.
   */
  async #endIfUnserved({ hasWorker, isOffer }: WorkflowState): Promise<RemoteTaskEnd | undefined> {
    const context = this.#context;
    const worker = this.#worker;
    const { destination, id } = context;
    const poolOrProject = destination.pool ?? destination.project;
    if (!hasWorker) {
      if (worker && !isOffer) context.onWaiting('backoff', `the worker ${worker} is out of touch`);
      else context.onWaiting('queued', `waiting for a worker of ${poolOrProject}`);
    }
    if (hasWorker || (await this.#isDestinationServed())) {
      this.#conditionSince.unserved = undefined;
      return undefined;
    }
    if (this.#timeSpent('unserved') < destination.cluster.lost_after) return undefined;

    await this.#connection.call((workflows) => workflows.getHandle(id).terminate('nobody serves it'));
    if (worker) return endWithLostWorker(worker, context);
    if (await wasClaimed(this.#connection, id)) {
      return endWithoutOutcome('runner_lost', 'its worker was lost, so what it did is unknown');
    }
    return endWithoutOutcome('launch_error', `nobody serves ${poolOrProject} any more`);
  }

  async #isDestinationServed(): Promise<boolean> {
    const workers = await recentWorkers(this.#connection);
    return workers.some((worker) => worker.present && serves(worker, this.#context.destination));
  }

  #onPollFailed(error: unknown): RemoteTaskEnd | undefined {
    if (error instanceof ErrandError) return endWithoutOutcome('launch_error', error.message);
    if (this.#connection.isError(error, 'WorkflowFailedError')) {
      return endWithoutOutcome('runner_lost', `its workflow was ended from outside: ${rootCause(error)}`);
    }
    // A task keeps running on its worker while the server is unreachable, so the caller waits for as long as the task
    // may run. A task that the server never confirmed gets only its start-up time.
    const { startup, ceiling } = this.#context.spec.settings;
    const timeoutMs = this.#stage === 'maybe sent' ? startup : ceiling;
    const failure = this.#connection.describeFailure(error);
    this.#conditionSince.unserved = undefined;
    this.#context.onWaiting('backoff', `cannot reach ${failure}`);
    if (this.#timeSpent('unreachable') < timeoutMs) return undefined;
    const detail = `for ${formatDuration(timeoutMs)} it could not reach ${failure}`;
    return endWithoutOutcome('runner_lost', `${detail}; a worker may have it all the same`);
  }

  #endIfStopTimedOut(): RemoteTaskEnd | undefined {
    if (!this.#context.signal.aborted || this.#timeSpent('stopping') < STOP_TIMEOUT_MS) return undefined;
    this.#context.warn(
      this.#stage === 'cancelled'
        ? 'its worker has not confirmed the stop, and obeys it once it is back in touch'
        : 'the stop could not reach the cluster, so the task may go on there; stop it on its worker',
    );
    return endWithoutOutcome('stopped', 'the stop was not confirmed');
  }

  /** How many milliseconds a condition has lasted. The first call starts the count. */
  #timeSpent(condition: Condition): number {
    this.#conditionSince[condition] ??= performance.now();
    return performance.now() - this.#conditionSince[condition];
  }
}
