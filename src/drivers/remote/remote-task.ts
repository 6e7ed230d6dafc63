import { setTimeout as sleep } from 'node:timers/promises';
import { serves } from '../../config/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import type { RemoteTask, RemoteTaskContext, RemoteTaskEnd } from '../../core/relay.ts';
import { formatDuration } from '../../core/text.ts';
import { connectToTemporal, rootCause, type TemporalConnection, unpack, type WorkflowState } from './connection.ts';
import { recentWorkers } from './directory.ts';
import { HEARTBEAT_MS, type PackedJson, type TaskHeartbeat, type WorkflowResult } from './protocol.ts';
import { ending, lostWorker, Outbox, readConclusion, startWorkflow, wasClaimed } from './task-workflow.ts';

/** How long a stopped task's partial work is waited for. */
const STOP_PATIENCE_MS = 15_000;
/** A receipt costs history, so one is sent only for this much transcript. */
const RECEIPT_CHARACTERS = 32_000;

/** One task's way through the cluster, seen from its caller: a round each second, until one of them ends it. */
export class TemporalRemoteTask implements RemoteTask {
  readonly ended: Promise<RemoteTaskEnd>;
  readonly #context: RemoteTaskContext;
  readonly #connection: TemporalConnection;
  readonly #outbox = new Outbox();
  readonly #over = new AbortController();
  #stage: 'unsent' | 'maybe sent' | 'sent' | 'cancelled';
  #worker: string | undefined;
  #lastBeatAt = 0;
  #hasLooked = false;
  #conclusion: WorkflowResult | undefined;
  #awaiting: Promise<void> | undefined;
  #pause = new AbortController();
  /** Since when each of these has held. */
  readonly #since: { unreachable?: number; unserved?: number; stopped?: number } = {};

  constructor(context: RemoteTaskContext) {
    const { destination, recovered, signal } = context;
    this.#context = context;
    this.#connection = connectToTemporal(destination.cluster, context);
    this.#stage = recovered?.earlier ? 'sent' : recovered ? 'maybe sent' : 'unsent';
    this.#worker = recovered?.earlier?.worker;
    signal.addEventListener('abort', () => this.#pause.abort(), { signal: this.#over.signal });
    this.ended = this.#follow().finally(() => this.#over.abort());
  }

  steer(text: string, id: number): void {
    if (this.#outbox.post(`steer ${id}`, { steer: text })) this.#pause.abort();
    else this.#context.warn('a steer was too large to be sent to another machine');
  }

  async #follow(): Promise<RemoteTaskEnd> {
    for (;;) {
      this.#pause = new AbortController();
      const end = (await this.#round().catch((error: unknown) => this.#failed(error))) ?? this.#overdueStop();
      if (end) return end;
      await sleep(HEARTBEAT_MS, undefined, { signal: this.#pause.signal }).catch(() => {});
    }
  }

  async #round(): Promise<RemoteTaskEnd | undefined> {
    const [connection, context] = [this.#connection, this.#context];
    if (this.#conclusion) return this.#conclude(this.#conclusion);
    if (context.signal.aborted && this.#stage === 'unsent') return ending('stopped', 'it was never sent');
    if (context.signal.aborted) await this.#cancel();
    else if (this.#stage !== 'sent') await this.#send();

    const seen = await connection.look(context.id, 'carry');
    this.#since.unreachable = undefined;
    if (!seen) return ending('runner_lost', 'the Temporal server no longer has its workflow');
    if (!seen.isOpen) return this.#conclude(await connection.result(context.id, this.#over.signal));
    this.#awaitConclusion();
    if (seen.beat) await this.#read(seen.beat);
    await this.#outbox.flush(connection, context.id, seen);
    return this.#whileAway(seen);
  }

  async #send(): Promise<void> {
    this.#stage = 'maybe sent';
    await startWorkflow(this.#connection, this.#context);
    this.#stage = 'sent';
    await this.#context.onAccepted();
  }

  async #cancel(): Promise<void> {
    if (this.#stage === 'cancelled') return;
    await this.#connection
      .call((workflows) => workflows.getHandle(this.#context.id).cancel())
      .catch((error: unknown) => {
        if (!this.#connection.is(error, 'WorkflowNotFoundError')) throw error;
      });
    this.#stage = 'cancelled';
  }

  /** So that an outcome does not wait for the next round. If this fails, a round finds it all the same. */
  #awaitConclusion(): void {
    this.#awaiting ??= this.#connection.result<WorkflowResult>(this.#context.id, this.#over.signal).then(
      (conclusion) => {
        this.#conclusion = conclusion;
        this.#pause.abort();
      },
      () => {
        this.#awaiting = undefined;
      },
    );
  }

  #conclude(conclusion: WorkflowResult): Promise<RemoteTaskEnd> {
    const began = this.#worker !== undefined;
    return readConclusion(conclusion, { connection: this.#connection, context: this.#context, began });
  }

  async #read(parcel: PackedJson): Promise<void> {
    const beat = unpack<TaskHeartbeat>(parcel);
    if (beat.at === this.#lastBeatAt) return;
    this.#lastBeatAt = beat.at;
    this.#worker = beat.seat.worker;
    const stored = await this.#context.onProgress(beat);
    if (JSON.stringify(beat.entries).length < RECEIPT_CHARACTERS) return;
    // A worker that was restarted has forgotten its receipts, which `since` tells.
    this.#outbox.post(`stored ${beat.since} ${beat.after}`, { task: beat.seat.task, stored });
  }

  /** A workflow moves only while some worker runs it. With none left to take the task, the caller must give up. */
  async #whileAway({ isAttended }: WorkflowState): Promise<RemoteTaskEnd | undefined> {
    const [connection, context, worker] = [this.#connection, this.#context, this.#worker];
    const { destination, id } = context;
    if (!isAttended && worker) context.onWaiting('backoff', `the worker ${worker} is out of touch`);
    else if (!isAttended)
      context.onWaiting('queued', `waiting for a worker of ${destination.pool ?? destination.project}`);
    // The first look comes before any worker could have answered.
    const isFirst = !this.#hasLooked;
    this.#hasLooked = true;
    if (
      isAttended ||
      isFirst ||
      (await recentWorkers(connection)).some((it) => it.present && serves(it, destination))
    ) {
      this.#since.unserved = undefined;
      return undefined;
    }
    if (this.#lasted('unserved') < destination.cluster.lost_after) return undefined;
    await connection.call((workflows) => workflows.getHandle(id).terminate('nobody serves it'));
    if (worker) return lostWorker(worker, context);
    if (await wasClaimed(connection, id))
      return ending('runner_lost', 'its worker was lost, so what it did is unknown');
    return ending('launch_error', `nobody serves ${destination.pool ?? destination.project} any more`);
  }

  /** The task may well be at work while the server is away, so that is borne for as long as it could be. */
  #failed(error: unknown): RemoteTaskEnd | undefined {
    const [connection, context] = [this.#connection, this.#context];
    if (error instanceof ErrandError) return ending('launch_error', error.message);
    if (connection.is(error, 'WorkflowFailedError')) {
      return ending('runner_lost', `its workflow was ended from outside: ${rootCause(error)}`);
    }
    const { startup, ceiling } = context.spec.settings;
    const patience = this.#stage === 'maybe sent' ? startup : ceiling;
    this.#since.unserved = undefined;
    context.onWaiting('backoff', `cannot reach ${connection.explain(error)}`);
    if (this.#lasted('unreachable') < patience) return undefined;
    const detail = `for ${formatDuration(patience)} it could not reach ${connection.explain(error)}`;
    return ending('runner_lost', `${detail}; a worker may have it all the same`);
  }

  #overdueStop(): RemoteTaskEnd | undefined {
    if (!this.#context.signal.aborted || this.#lasted('stopped') < STOP_PATIENCE_MS) return undefined;
    this.#context.warn(
      this.#stage === 'cancelled'
        ? 'its worker has not confirmed the stop, and obeys it once it is back in touch'
        : 'the stop could not reach the cluster, so the task may go on there; stop it on its worker',
    );
    return ending('stopped', 'the stop was not confirmed');
  }

  #lasted(what: 'unreachable' | 'unserved' | 'stopped'): number {
    this.#since[what] ??= performance.now();
    return performance.now() - this.#since[what];
  }
}

export { TemporalRemoteTask as Dispatch }; // FORWARD
