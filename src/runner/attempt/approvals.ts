import { type ApprovalRequest, TERMINAL_WAIT_MS, type Verdict, visibleLine } from '../../core/approval.ts';
import type { ApprovalEffect } from '../../core/attempt/state.ts';
import { LONGEST_TIMER_MS } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import { isInForeground, ownIdentity } from '../../processes/identity.ts';
import { addApproval, attendantsOf, decideApproval, verdictOf } from '../../store/approvals.ts';
import type { AttemptContext } from './context.ts';

interface Asked {
  call: string;
  stopWatching(): void;
}

/** Carries one attempt's requests for approval from its driver to the store, and their verdicts back. */
export class ApprovalRequests {
  readonly #context: AttemptContext;
  /** What resolves each of the driver's requests, by the request's id. */
  readonly #unanswered = new Map<string, (verdict: Verdict) => void>();
  /** The requests that a person has been asked about. */
  readonly #asked = new Map<string, Asked>();

  constructor(context: AttemptContext) {
    this.#context = context;
  }

  /** The step that `errand ps` shows while a request is open. */
  get step(): string | undefined {
    const [oldest] = this.#asked.values();
    return oldest && `needs approval: ${visibleLine(oldest.call)}`;
  }

  /** Implements `DriverContext.askPerson`. */
  request(request: ApprovalRequest, withdrawn: AbortSignal): Promise<Verdict> {
    const { spec, dispatch } = this.#context;
    if (withdrawn.aborted) return Promise.resolve({ type: 'withdrawn' });
    const id = newId();
    const wantedMs = spec.settings.approval_wait || (this.#isAttended() ? TERMINAL_WAIT_MS : 0);
    const waitMs = Math.ceil(Math.min(wantedMs, request.longestWaitMs ?? LONGEST_TIMER_MS));
    withdrawn.addEventListener('abort', () =>
      dispatch({ type: 'approval_decided', id, verdict: { type: 'withdrawn' } }),
    );
    return new Promise((resolve) => {
      this.#unanswered.set(id, resolve);
      dispatch({ type: 'approval_requested', id, request, waitMs });
    });
  }

  perform(effect: ApprovalEffect): void {
    if (effect.type === 'ask_person') this.#ask(effect.id, effect.request, effect.waitMs);
    else this.#answer(effect.id, effect.verdict);
  }

  #ask(id: string, { call, askedBy, cwd }: ApprovalRequest, waitMs: number): void {
    const { services, task, spec, recorder, dispatch } = this.#context;
    const { db, changes } = services.store;
    const now = Date.now();
    const approval = { approval_id: id, cwd, call, asked_by: askedBy, asked_at: now, expires_at: now + waitMs };
    const fail = (error: unknown) => dispatch({ type: 'effect_failed', error: messageOf(error) });

    const lapse = (): Verdict | undefined => {
      if (Date.now() >= approval.expires_at) return { type: 'expired', waitedMs: waitMs };
      return spec.settings.approval_wait > 0 || this.#isAttended() ? undefined : { type: 'unattended' };
    };
    const look = async () => {
      const verdict = verdictOf(db, id) ?? (await this.#decide(id, lapse()));
      if (verdict) dispatch({ type: 'approval_decided', id, verdict });
    };
    // The notifier also calls once a second, so a look that fails is soon repeated.
    this.#asked.set(id, { call, stopWatching: changes.listen(() => void look().catch(() => {})) });
    recorder.log({ type: 'approval', approval_id: id, state: 'asked', text: call });
    recorder.write(() => addApproval(db, task, ownIdentity(), approval), { notify: true }).catch(fail);
  }

  #answer(id: string, verdict: Verdict): void {
    const { recorder, monitor } = this.#context;
    const asked = this.#asked.get(id);
    if (asked) {
      asked.stopWatching();
      this.#asked.delete(id);
      if (verdict.type === 'withdrawn') this.#decide(id, verdict).catch(() => {});
      const text = (verdict.type === 'denied' && verdict.text) || '';
      recorder.log({ type: 'approval', approval_id: id, state: verdict.type, text });
      monitor.watchdog.observe({ type: 'working', what: 'the end of a wait for approval' }, monitor.now());
    }
    this.#unanswered.get(id)?.(verdict);
    this.#unanswered.delete(id);
  }

  /** Stores a verdict of errand's own. If the person's answer was stored first, this gives that answer instead. */
  async #decide(id: string, verdict: Verdict | undefined): Promise<Verdict | undefined> {
    const { services, recorder } = this.#context;
    return verdict && recorder.write(() => decideApproval(services.store.db, id, verdict), { notify: true });
  }

  #isAttended(): boolean {
    const { services, task } = this.#context;
    return attendantsOf(services.store.db, task).some(isInForeground);
  }
}
