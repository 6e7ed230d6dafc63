import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { LONGEST_TIMER_MS } from '../core/clock.ts';
import type { DelegationApi } from '../core/delegation.ts';
import { describeError, ErrandError } from '../core/errors.ts';
import type { LandProgress, LandRequest } from '../core/landing.ts';
import type * as Schemas from './schemas/landing.ts';

type Landing = z.infer<typeof Schemas.Landing>;

const MOST_ENDED = 20;
/** How long a request waits to hear whether its landing is refused. A later refusal becomes the landing's `error`. */
const REFUSAL_WAIT_MS = 3000;

interface Run {
  landing: Landing;
  key: string | undefined;
  stopper: AbortController;
  /** Never rejects. */
  ended: Promise<void>;
}

/**
 * The landings of one server. A landing may take many minutes, so it runs apart from the request that started it.
 * Nothing here is stored: the branch and the store hold what has landed, and landing again goes on from there.
 */
export class Landings {
  readonly #runs = new Map<string, Run>();

  /** Newest first. */
  list(): Landing[] {
    return [...this.#runs.values()].map(({ landing }) => landing).reverse();
  }

  /** Resolves once the landing is under way, and rejects if it is refused at once. */
  async start(delegation: DelegationApi, request: LandRequest, key: string | undefined): Promise<Landing> {
    const earlier = [...this.#runs.values()].find((run) => key !== undefined && run.key === key)?.landing;
    if (earlier && isDeepStrictEqual(earlier.request, request)) return earlier;
    if (earlier) throw new ErrandError('invalid_input', 'That key was already used for a different request.');

    const landing = newLanding(request);
    const stopper = new AbortController();
    const underWay = new Promise<void>((resolve, reject) => {
      const onProgress = (progress: LandProgress) => {
        noteProgress(landing, progress);
        resolve();
      };
      const ended = delegation
        .land(request, { signal: stopper.signal, onProgress })
        .then((outcome) => {
          landing.outcome = outcome;
        })
        .catch((error: unknown) => {
          if (!stopper.signal.aborted) landing.error = describeError(error);
          reject(error);
        })
        .finally(() => {
          landing.ended_at = Date.now();
          landing.state = landing.error ? 'failed' : stopper.signal.aborted ? 'stopped' : 'ended';
          resolve();
        });
      this.#runs.set(landing.landing_id, { landing, key, stopper, ended });
    });

    try {
      await within(REFUSAL_WAIT_MS, underWay);
    } catch (refusal) {
      this.#runs.delete(landing.landing_id);
      throw refusal;
    }
    const ended = this.list().filter(({ state }) => state !== 'running');
    for (const { landing_id } of ended.slice(MOST_ENDED)) this.#runs.delete(landing_id);
    return landing;
  }

  /** Gives the landing once it has ended, or as it stands after `timeoutMs`. */
  async wait(id: string, timeoutMs: number): Promise<Landing> {
    const { landing, ended } = this.#find(id);
    await within(Math.min(timeoutMs, LONGEST_TIMER_MS), ended);
    return landing;
  }

  async stop(id: string): Promise<Landing> {
    const { landing, stopper, ended } = this.#find(id);
    stopper.abort();
    await ended;
    return landing;
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#runs.keys()].map((id) => this.stop(id)));
  }

  #find(id: string): Run {
    const run = this.#runs.get(id);
    if (run) return run;
    throw new ErrandError('not_found', `This server knows no landing "${id}". It may have been restarted since.`);
  }
}

function newLanding(request: LandRequest): Landing {
  const landing_id = randomBytes(8).toString('hex');
  return { landing_id, state: 'running', request, started_at: Date.now(), ended_at: null, progress: [] };
}

/** Steps are matched by position, because a piece that is sent back to its agent gets a new task id. */
function noteProgress(landing: Landing, step: LandProgress): void {
  const others = landing.progress.filter(({ position }) => position !== step.position);
  landing.progress = [...others, step].sort((a, b) => a.position - b.position);
}

/** Waits for `work`, but for no longer than `ms`. */
async function within(ms: number, work: Promise<void>): Promise<void> {
  const timer = new AbortController();
  try {
    await Promise.race([work, sleep(ms, undefined, { signal: timer.signal })]);
  } finally {
    timer.abort();
  }
}
