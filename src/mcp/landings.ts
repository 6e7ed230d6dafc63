import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DelegationApi } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { describeLanding, type LandOutcome, type LandProgress, type LandRequest } from '../core/landing.ts';
import type { LandingState } from '../tools/delegation/context.ts';
import { bytesOf } from '../tools/delegation/shorten.ts';
import type { TrackedCall } from './wake/tracked-call.ts';

/** The request is repeated in `next`, which must fit in a reply. */
const MAX_REQUEST_BYTES = 2000;

/** Runs work that outlasts the tool call which started it. The signal is aborted when the server closes. */
export type RunInServer = <Result>(work: (closing: AbortSignal) => Promise<Result>) => Promise<Result>;

interface LandingRun {
  outcome: Promise<LandOutcome>;
  progress?: LandProgress;
}

/**
 * The landings of one MCP host. A landing may take longer than the host waits for a tool, so it goes on in the server,
 * and the same request joins it until some call has returned its outcome.
 */
export class Landings {
  readonly #delegation: DelegationApi;
  readonly #runInServer: RunInServer;
  readonly #byRequest = new Map<string, LandingRun>();

  constructor(delegation: DelegationApi, runInServer: RunInServer) {
    this.#delegation = delegation;
    this.#runInServer = runInServer;
  }

  /** Starts or joins a landing, and waits for at most `timeoutMs`. `signal` ends only the wait. */
  async wait(
    request: LandRequest,
    timeoutMs: number,
    signal: AbortSignal,
    tracker?: TrackedCall,
  ): Promise<LandingState> {
    const key = JSON.stringify(request);
    const landing = this.#byRequest.get(key) ?? this.#start(key, request);
    const noteReturned = tracker?.awaitsLanding(key, landing.outcome);
    const waitEnded = new AbortController();
    const timeout = sleep(Math.max(0, timeoutMs), undefined, { signal: AbortSignal.any([signal, waitEnded.signal]) });
    const hasEnded = await Promise.race([
      Promise.allSettled([landing.outcome]).then(() => true),
      timeout.catch(() => {}),
    ]);
    waitEnded.abort();
    // A host that has given up will never read this reply, so the outcome is kept for its next call.
    if (!hasEnded || signal.aborted) {
      // The cursor only makes each call differ, because Gemini CLI ends a run at the fifth identical call.
      return { progress: this.describe(request), cursor: randomBytes(4).toString('hex') };
    }
    if (this.#byRequest.get(key) === landing) this.#byRequest.delete(key);
    noteReturned?.();
    return { outcome: await landing.outcome };
  }

  describe(request: LandRequest): string {
    return describeLanding(this.#byRequest.get(JSON.stringify(request))?.progress);
  }

  #start(key: string, request: LandRequest): LandingRun {
    if (bytesOf(key) > MAX_REQUEST_BYTES) {
      const advice = 'Name batches instead of their tasks, or put the check in a script.';
      throw new ErrandError('limit_exceeded', `A landing's arguments may take ${MAX_REQUEST_BYTES} bytes. ${advice}`);
    }
    const landing: Partial<LandingRun> = {};
    const onProgress = (progress: LandProgress) => {
      landing.progress = progress;
    };
    const outcome = this.#runInServer((signal) => this.#delegation.land(request, { signal, onProgress }));
    const started = Object.assign(landing, { outcome });
    this.#byRequest.set(key, started);
    return started;
  }
}
