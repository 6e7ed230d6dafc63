import { pick } from '../config/objects.ts';
import type { RemoteProgress } from '../core/cluster/remote-task.ts';
import { describeError, ErrandError } from '../core/errors.ts';
import type { LogEntry } from '../core/events.ts';
import { isLive, type Outcome } from '../core/outcome.ts';
import { shortId } from '../core/text.ts';
import { pack, unpack } from '../drivers/remote/connection.ts';
import {
  type ChunkedResult,
  type Claim,
  HEARTBEAT_MS,
  type MessageToWorker,
  type PackedJson,
  type TaskHeartbeat,
  type TaskResult,
} from '../drivers/remote/protocol.ts';
import { readRequest } from './request.ts';
import { resultWithChanges, sendInChunks } from './result.ts';
import { type SubmittedTask, submitRemoteRequest } from './submit.ts';
import { type ActivityContext, type TaskOffer, taskNameOf, type WorkerContext } from './worker-context.ts';

/** A heartbeat takes transcript entries until they reach this size. */
const HEARTBEAT_CHARACTERS = 256_000;
const LOG_PAGE_SIZE = 500;
/** Under the shortest heartbeat timeout that a workflow sets. */
const LONGEST_SILENCE_MS = 2000;

type PublishProgress = (heartbeat: PackedJson) => void;

/** The worker's side of a remote task. Submits it to this machine's errand, and sends its progress and outcome back. */
export class RemoteTaskExecutor {
  readonly #worker: WorkerContext;
  /** The tasks that an activity is following now, by task name. */
  readonly #reporters = new Map<string, RemoteProgressReporter>();

  constructor(worker: WorkerContext) {
    this.#worker = worker;
  }

  isFollowing(offer: TaskOffer): boolean {
    return this.#reporters.has(taskNameOf(offer));
  }

  /**
   * The `carry` activity. Returns `null` if the workflow refuses the claim. Temporal may interrupt the activity at any
   * point and run it again. The task keeps running meanwhile, and the next run follows the same task.
   */
  async run(offerNumber: number, request: PackedJson, activity: ActivityContext): Promise<ChunkedResult | null> {
    const { name, connection } = this.#worker;
    const { workflowId } = activity;
    let lastProgress: PackedJson | undefined;
    // Heartbeats have their own timer, because they must show that this worker is alive however long a step takes.
    const heartbeatTimer = setInterval(() => activity.heartbeat(lastProgress), LONGEST_SILENCE_MS);
    const publish: PublishProgress = (progress) => {
      lastProgress = progress;
      activity.heartbeat(progress);
      heartbeatTimer.refresh();
    };
    try {
      const claim: Claim = { worker: name, offer: offerNumber };
      const isAccepted = await connection.call((workflows) =>
        workflows.getHandle(workflowId).executeUpdate('claim', { args: [claim] }),
      );
      if (!isAccepted) return null;
      const result = await this.#submitAndFollow(request, { id: workflowId, offer: offerNumber }, activity, publish);
      return await sendInChunks(result, workflowId, connection);
    } finally {
      clearInterval(heartbeatTimer);
    }
  }

  /** The `deliver` activity. Throws while no activity is following the task, so that Temporal tries again later. */
  async handleMessage(packed: PackedJson, offer: TaskOffer): Promise<void> {
    const reporter = this.#reporters.get(taskNameOf(offer));
    if (!reporter) throw new Error('The task is not being carried just now.');
    const message = unpack<MessageToWorker>(packed);
    if ('steer' in message) {
      // A refused steer is dropped. The caller sees from the transcript that the agent never got the steer.
      await this.#worker.delegation.steer(reporter.taskId, message.steer).catch(throwIfRetryable);
    } else if (message.task === reporter.taskId) {
      reporter.acknowledge(message.stored);
    }
  }

  async #submitAndFollow(
    request: PackedJson,
    offer: TaskOffer,
    activity: ActivityContext,
    publish: PublishProgress,
  ): Promise<TaskResult> {
    const worker = this.#worker;
    let submitted: SubmittedTask;
    try {
      submitted = await submitRemoteRequest(readRequest(request), offer, worker);
    } catch (error) {
      throwIfRetryable(error);
      const refusal = describeError(error);
      worker.log(`${shortId(offer.id)} refused: ${refusal.message}`);
      return { worker: worker.name, refusal };
    }
    const taskName = taskNameOf(offer);
    const reporter = new RemoteProgressReporter(submitted.taskId, worker);
    this.#reporters.set(taskName, reporter);
    worker.log(`${shortId(offer.id)} runs here as ${shortId(submitted.taskId)}`);
    try {
      const outcome = await this.#followUntilEnded(reporter, activity, publish);
      worker.log(`${shortId(offer.id)} ${outcome.exit_reason}`);
      const warnings = [...submitted.warnings, ...outcome.warnings];
      return await resultWithChanges({ ...outcome, warnings }, await reporter.finalProgress(outcome), worker);
    } finally {
      // A retry of the activity may already have replaced this reporter with its own.
      if (this.#reporters.get(taskName) === reporter) this.#reporters.delete(taskName);
    }
  }

  async #followUntilEnded(
    reporter: RemoteProgressReporter,
    activity: ActivityContext,
    publish: PublishProgress,
  ): Promise<Outcome> {
    const { delegation } = this.#worker;
    const ids = [reporter.taskId];
    let cancelled: AbortSignal | undefined = activity.cancelled;
    // The server stores every heartbeat, so a task that ends within the first wait sends none.
    for (let timeoutMs = HEARTBEAT_MS * 0.6; ; timeoutMs = HEARTBEAT_MS * 0.8) {
      const [outcome] = (await delegation.wait(ids, { timeoutMs, signal: cancelled })).results;
      if (!outcome) throw new Error(`Task ${reporter.taskId} is gone.`);
      if (!isLive(outcome.status)) return outcome;
      if (cancelled?.aborted) {
        if (!activity.wasStoppedByCaller()) {
          throw new Error('The worker lost touch, or is shutting down. The task goes on.');
        }
        await delegation.stop(ids);
        // The stopped task's outcome is still wanted, so later waits ignore the cancellation.
        cancelled = undefined;
      }
      publish(pack(await reporter.nextHeartbeat(outcome)));
    }
  }
}

/** A refusal is final. Any other error may be temporary, so it is thrown, which makes Temporal retry the activity. */
function throwIfRetryable(error: unknown): void {
  const isRefusal = error instanceof ErrandError && error.code !== 'store_unavailable';
  if (!isRefusal) throw error;
}

/**
 * Collects the progress of one task for its remote caller. Progress travels in heartbeats, which add nothing to the
 * workflow's history. Each heartbeat replaces the previous one, so each repeats all the unacknowledged transcript.
 */
class RemoteProgressReporter {
  readonly taskId: string;
  readonly #worker: WorkerContext;
  readonly #startedAt = Date.now();
  #acknowledgedSeq = 0;

  constructor(taskId: string, worker: WorkerContext) {
    this.taskId = taskId;
    this.#worker = worker;
  }

  /** The caller has stored the transcript up to the entry `seq`. */
  acknowledge(seq: number): void {
    this.#acknowledgedSeq = Math.max(this.#acknowledgedSeq, seq);
  }

  async nextHeartbeat(outcome: Outcome): Promise<TaskHeartbeat> {
    const after = this.#acknowledgedSeq;
    const tree = await this.#worker.delegation.list({ ids: [this.taskId] });
    // The caller has no rows for the task's descendants, and would not learn that one of them waits for a person.
    const summary = tree.find(({ phase }) => phase === 'approval') ?? tree[0];
    const standing = summary && pick(summary, ['phase', 'step', 'last_sign', 'quiet_seconds', 'window_seconds']);
    const progress = this.#progressOf(outcome, await this.#readTranscript(after, HEARTBEAT_CHARACTERS));
    return { ...progress, standing, after, since: this.#startedAt, at: Date.now() };
  }

  async finalProgress(outcome: Outcome): Promise<RemoteProgress> {
    return this.#progressOf(outcome, await this.#readTranscript(this.#acknowledgedSeq, Number.POSITIVE_INFINITY));
  }

  #progressOf(outcome: Outcome, entries: LogEntry[]): RemoteProgress {
    const placement = { worker: this.#worker.name, task: this.taskId };
    return { seat: placement, entries, spent: pick(outcome, ['tokens', 'cost_usd', 'descendants']) };
  }

  /** The entries after `afterSeq`, up to and including the entry that reaches `maxCharacters`. */
  async #readTranscript(afterSeq: number, maxCharacters: number): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    let characters = 0;
    for (;;) {
      const after = entries.at(-1)?.seq ?? afterSeq;
      const page = await this.#worker.delegation.logs({ ids: [this.taskId], after, limit: LOG_PAGE_SIZE });
      for (const entry of page) {
        entries.push(entry);
        characters += JSON.stringify(entry).length;
        if (characters >= maxCharacters) return entries;
      }
      if (page.length < LOG_PAGE_SIZE) return entries;
    }
  }
}
