import { pick } from '../config/objects.ts';
import { ErrandError, refusalOf } from '../core/errors.ts';
import type { LogEntry } from '../core/events.ts';
import { isLive, type Outcome } from '../core/outcome.ts';
import type { RemoteProgress } from '../core/relay.ts';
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

/** Takes tasks from the cluster to this machine's errand, and their progress and outcomes back. */
export class RemoteTaskExecutor {
  readonly #station: WorkerContext;
  readonly #reporters = new Map<string, ProgressReporter>();

  constructor(station: WorkerContext) {
    this.#station = station;
  }

  carries(ticket: TaskOffer): boolean {
    return this.#reporters.has(taskNameOf(ticket));
  }

  /** Gives `null` if the offer has lapsed. It may be cut off and run again at any point: the task goes on meanwhile. */
  async carry(offer: number, request: PackedJson, activity: ActivityContext): Promise<ChunkedResult | null> {
    const { name: worker, connection } = this.#station;
    const ticket = { id: activity.workflowId, offer };
    let details: PackedJson | undefined;
    // On a timer of its own: a heartbeat says that this worker lives, however long a step here takes.
    const pulse = setInterval(() => activity.heartbeat(details), HEARTBEAT_MS);
    const publish = (parcel: PackedJson) => {
      details = parcel;
      activity.heartbeat(details);
      pulse.refresh();
    };
    try {
      const claim: Claim = { worker, offer };
      const isOurs = await connection.call((workflows) =>
        workflows.getHandle(ticket.id).executeUpdate('claim', { args: [claim] }),
      );
      if (!isOurs) return null;
      return await sendInChunks(await this.#see(request, ticket, activity, publish), ticket.id, connection);
    } finally {
      clearInterval(pulse);
    }
  }

  /** Throws while the task is not being carried, so that Temporal tries again. */
  async deliver(parcel: PackedJson, ticket: TaskOffer): Promise<void> {
    const reporter = this.#reporters.get(taskNameOf(ticket));
    if (!reporter) throw new Error('The task is not being carried just now.');
    const letter = unpack<MessageToWorker>(parcel);
    if ('steer' in letter) {
      // The caller sees from the transcript that its agent never got it.
      await this.#station.errand.steer(reporter.task, letter.steer).catch(unlessRefusal);
    } else if (letter.task === reporter.task) {
      reporter.stored(letter.stored);
    }
  }

  async #see(
    request: PackedJson,
    ticket: TaskOffer,
    activity: ActivityContext,
    publish: (beat: PackedJson) => void,
  ): Promise<TaskResult> {
    const station = this.#station;
    let admission: SubmittedTask;
    try {
      admission = await submitRemoteRequest(readRequest(request), ticket, station);
    } catch (error) {
      const refusal = refusalOf(unlessRefusal(error));
      station.log(`${shortId(ticket.id)} refused: ${refusal.message}`);
      return { worker: station.name, refusal };
    }
    const reporter = new ProgressReporter(admission.task, station);
    this.#reporters.set(taskNameOf(ticket), reporter);
    station.log(`${shortId(ticket.id)} runs here as ${shortId(admission.task)}`);
    try {
      const outcome = await this.#untilEnded(reporter, activity, publish);
      station.log(`${shortId(ticket.id)} ${outcome.exit_reason}`);
      const warnings = [...admission.warnings, ...outcome.warnings];
      return await resultWithChanges({ ...outcome, warnings }, await reporter.lastNews(outcome), station);
    } finally {
      if (this.#reporters.get(taskNameOf(ticket)) === reporter) this.#reporters.delete(taskNameOf(ticket));
    }
  }

  async #untilEnded(
    reporter: ProgressReporter,
    activity: ActivityContext,
    publish: (beat: PackedJson) => void,
  ): Promise<Outcome> {
    const { errand } = this.#station;
    const ids = [reporter.task];
    let signal: AbortSignal | undefined = activity.cancelled;
    for (let timeoutMs = 0; ; timeoutMs = HEARTBEAT_MS * 0.8) {
      const [outcome] = (await errand.wait(ids, { timeoutMs, signal })).results;
      if (!outcome) throw new Error(`Task ${reporter.task} is gone.`);
      if (!isLive(outcome.status)) return outcome;
      if (signal?.aborted) {
        if (!activity.isStop()) throw new Error('The worker lost touch, or is shutting down. The task goes on.');
        await errand.stop(ids);
        signal = undefined;
      }
      publish(pack(await reporter.beat(outcome)));
    }
  }
}

/** Passes a refusal through. Anything else may mend, so it is thrown, and Temporal tries again. */
function unlessRefusal(error: unknown): ErrandError {
  if (error instanceof ErrandError && error.code !== 'store_unavailable') return error;
  throw error;
}

const BEAT_CHARACTERS = 256_000;
const PAGE = 500;

/**
 * What a caller has yet to hear of one task. A heartbeat adds nothing to a workflow's history, but replaces the one
 * before it, so each repeats the transcript from the caller's last receipt on.
 */
export class ProgressReporter {
  readonly task: string;
  readonly #station: WorkerContext;
  readonly #since = Date.now();
  #after = 0;

  constructor(task: string, station: WorkerContext) {
    this.task = task;
    this.#station = station;
  }

  stored(seq: number): void {
    this.#after = Math.max(this.#after, seq);
  }

  async beat(outcome: Outcome): Promise<TaskHeartbeat> {
    const after = this.#after;
    const [summary] = await this.#station.errand.list({ ids: [this.task] });
    const standing = summary && pick(summary, ['phase', 'step', 'last_sign', 'quiet_seconds', 'window_seconds']);
    const news = this.#news(outcome, await this.#entries(after, BEAT_CHARACTERS));
    return { ...news, standing, after, since: this.#since, at: Date.now() };
  }

  async lastNews(outcome: Outcome): Promise<RemoteProgress> {
    return this.#news(outcome, await this.#entries(this.#after, Number.POSITIVE_INFINITY));
  }

  #news(outcome: Outcome, entries: LogEntry[]): RemoteProgress {
    const seat = { worker: this.#station.name, task: this.task };
    return { seat, entries, spent: pick(outcome, ['tokens', 'cost_usd', 'descendants']) };
  }

  /** Up to the entry that fills `room`. */
  async #entries(after: number, room: number): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    for (let left = room; ; ) {
      const page = await this.#station.errand.logs({
        ids: [this.task],
        after: entries.at(-1)?.seq ?? after,
        limit: PAGE,
      });
      for (const entry of page) {
        entries.push(entry);
        left -= JSON.stringify(entry).length;
        if (left <= 0) return entries;
      }
      if (page.length < PAGE) return entries;
    }
  }
}
