import type { DelegationApi, Receipt } from '../../core/delegation.ts';
import { type BatchOutcome, isLive } from '../../core/outcome.ts';
import type { BackgroundWork } from './background-work.ts';

interface Caller {
  work: BackgroundWork;
  bySubagent: boolean;
  /** To be called after each change to `work`. */
  onUpdate(): void;
}

interface TrackedCallOptions {
  /** Undefined if the caller cannot be woken. It may resolve only after the call has ended, or never. */
  caller: Promise<Caller | undefined>;
  /** The same, but it gives up in time for the reply. */
  callerSoon(): Promise<Caller | undefined>;
  /** Aborted if the host will never read the reply. */
  signal: AbortSignal;
}

/** Notes in a session's `BackgroundWork` what one tool call starts, waits for and brings back. */
export class TrackedCall {
  readonly #options: TrackedCallOptions;
  readonly #awaited: string[] = [];

  constructor(options: TrackedCallOptions) {
    this.#options = options;
    this.#update((work) => work.awaited.add(this.#awaited));
  }

  started(receipt: Receipt): void {
    this.#update((work) => work.addBatch(receipt));
  }

  awaits(ids: string[]): void {
    for (const id of ids) this.#awaited.push(id.trim().toLowerCase());
  }

  /** Notes the outcomes of a reply. Resolves with true if the caller will be woken for all that is still running. */
  async returns(outcome: BatchOutcome): Promise<boolean> {
    this.#noteOutcomes(outcome);
    const live = outcome.results.filter(({ status }) => isLive(status));
    const caller = live.length > 0 && !this.#options.signal.aborted ? await this.#options.callerSoon() : undefined;
    return caller !== undefined && !caller.bySubagent && live.every(({ task_id }) => caller.work.has(task_id));
  }

  /** Notes that the call waits for a landing. The returned function notes that it brings back the outcome. */
  awaitsLanding(key: string, outcome: Promise<unknown>): () => void {
    this.#awaited.push(key);
    this.#update((work, onUpdate) => void work.addLanding(key, outcome).then(onUpdate));
    return () => this.#update((work) => work.forget([key]));
  }

  /** The same API, but a task that is read or stopped through it wakes nobody. */
  observe(delegation: DelegationApi): DelegationApi {
    return {
      ...delegation,
      show: async (ids) => this.#noteOutcomes(await delegation.show(ids)),
      stop: async (ids) => {
        const stopped = await delegation.stop(ids);
        this.#update((work) => work.forget(stopped.task_ids));
        return stopped;
      },
    };
  }

  end(): void {
    this.#update((work) => work.awaited.delete(this.#awaited));
  }

  #noteOutcomes(outcome: BatchOutcome): BatchOutcome {
    const ended = outcome.results.flatMap(({ task_id, status }) => (isLive(status) ? [] : task_id));
    if (!this.#options.signal.aborted) this.#update((work) => work.forget(ended));
    return outcome;
  }

  /** Changes apply in order, once the caller is known. */
  #update(change: (work: BackgroundWork, onUpdate: () => void) => void): void {
    void this.#options.caller.then((caller) => {
      if (!caller) return;
      change(caller.work, caller.onUpdate);
      caller.onUpdate();
    });
  }
}
