import { setTimeout as sleep } from 'node:timers/promises';
import { BackgroundWork, type WorkSource } from './background-work.ts';
import type { HostSession, HostSessions, IncomingCall } from './sessions.ts';
import { TrackedCall } from './tracked-call.ts';

// Wakes an idle session when the work that it started has ended or needs an answer. This lives in the MCP server, which
// sees what each session starts and fetches, and which the host ends when the person quits.

const CHECK_MS = 50;
const BUSY_CHECK_MS = 200;
/** How long news waits for more, while other work is running. */
const GATHER_MS = 400;
const RETRY_MS = 5000;
/** How long a reply waits for the host to say which session made the call. */
const ORIGIN_WAIT_MS = 5000;

interface WakeUpOptions {
  sessions: HostSessions;
  source: WorkSource;
  /** Calls the listener whenever tasks may have changed, until the returned function is called. */
  onChange(listener: () => void): () => void;
  /** Aborted when the server is about to close. */
  closing: AbortSignal;
  onError(error: unknown): void;
}

export class WakeUps {
  readonly #options: WakeUpOptions;
  readonly #workOf = new WeakMap<HostSession, BackgroundWork>();
  readonly #watched = new Set<HostSession>();
  /** The sessions whose work has to be read again. */
  readonly #changed = new Set<HostSession>();
  #hostAnswers = true;

  constructor(options: WakeUpOptions) {
    this.#options = options;
  }

  track(call: IncomingCall, signal: AbortSignal): TrackedCall {
    const caller = this.#options.sessions.originOf(call).then(
      (origin) => {
        this.#hostAnswers = true;
        if (!origin) return undefined;
        const { session, bySubagent } = origin;
        const work = this.#workOf.get(session) ?? new BackgroundWork(this.#options.source);
        this.#workOf.set(session, work);
        return { work, bySubagent, onUpdate: () => void this.#watch(session, work) };
      },
      (error: unknown) => void this.#options.onError(error),
    );
    return new TrackedCall({ caller, callerSoon: () => this.#unlessSilent(caller), signal });
  }

  /** A host that has once failed to answer, as under a policy that forbids hooks, holds up no further reply. */
  async #unlessSilent<Answer>(answer: Promise<Answer>): Promise<Answer | undefined> {
    const timeout = sleep(this.#hostAnswers ? ORIGIN_WAIT_MS : 0, 'silent' as const, { ref: false });
    const first = await Promise.race([answer, timeout]);
    if (first !== 'silent') return first;
    this.#hostAnswers = false;
    return undefined;
  }

  /** Runs for as long as the session has work, and only once at a time. Never rejects. */
  async #watch(session: HostSession, work: BackgroundWork): Promise<void> {
    this.#changed.add(session);
    if (this.#watched.has(session) || work.isEmpty) return;
    const { onChange, closing, onError } = this.#options;
    this.#watched.add(session);
    session.setHasWork?.(true);
    const stopListening = onChange(() => this.#changed.add(session));
    while (!work.isEmpty && !closing.aborted) {
      try {
        const state = this.#changed.delete(session) ? await this.#wakeIfDue(session, work) : 'idle';
        if (state === 'gone') {
          this.#workOf.delete(session);
          break;
        }
        if (state === 'busy') this.#changed.add(session);
        await this.#pause(state === 'busy' ? BUSY_CHECK_MS : CHECK_MS);
      } catch (error) {
        if (!closing.aborted) onError(error);
        await this.#pause(RETRY_MS);
      }
    }
    stopListening();
    session.setHasWork?.(false);
    this.#watched.delete(session);
    this.#changed.delete(session);
  }

  /** A busy session is left alone, since it may yet fetch the outcome by itself. */
  async #wakeIfDue(session: HostSession, work: BackgroundWork, hasGathered = false): ReturnType<HostSession['state']> {
    const state = await session.state();
    const news = state === 'idle' ? await work.news() : undefined;
    if (!news || this.#options.closing.aborted) return state;
    if (news.mayGrow && !hasGathered) {
      await this.#pause(GATHER_MS);
      return this.#wakeIfDue(session, work, true);
    }
    if (await session.wake(news.notice)) news.markTold();
    return 'busy';
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { ref: false });
  }
}
