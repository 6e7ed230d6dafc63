import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval } from '../../core/approval.ts';
import type { DelegationApi, WaitOptions } from '../../core/delegation.ts';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import type { JsonObject } from '../../core/json.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import { startOf } from '../../tools/delegation/shorten.ts';
import { answerIn, dialogFor } from './dialog.ts';
import { type Elicitation, InputRequired, type Retry, type SendDialog } from './elicitation.ts';

const POLL_MS = 500;
const MAX_REPORTS = 3;
const CALL_BYTES = 150;
const ERROR_BYTES = 250;

/** What the model is told for each state of an approval. */
const NOTES = {
  pending:
    'A task waits for the user to approve this call. Only the user can answer: tell them to run `errand inbox --all` ' +
    'in their own terminal, or to look at the page of `errand ui`. Do not answer it or run the call yourself.',
  approved: 'The user approved this call.',
  denied: 'The user denied this call. Do not run it yourself.',
  too_late: "The user's answer came too late and changed nothing. Tell them so.",
  closed: 'This request ended while its dialog was open, so no answer given in that dialog counts.',
};

/** The tasks that a tool call waits for. */
export interface Awaited {
  ids: string[];
  until: NonNullable<WaitOptions['until']>;
}

/** Acts with the rights of the host's user. It is given nothing but that user's answers to dialogs. */
export type Person = Pick<DelegationApi, 'approve' | 'deny'>;

/**
 * Brings the approvals below an MCP host's tasks to that host, each one once: to its user as a dialog if it can show
 * one, and otherwise to its model as a report. A tool call shows at most one dialog and then returns, because hosts
 * give up on a call after ten of them, and the model should hear of each answer.
 */
export class HostApprovals {
  readonly #delegation: DelegationApi;
  readonly #person: Person;
  readonly #seenIds: string[] = [];
  readonly #openDialogs = new Map<string, { approval: Approval; awaited: Awaited }>();
  readonly #reports: JsonObject[] = [];

  constructor(delegation: DelegationApi, person: Person) {
    this.#delegation = delegation;
    this.#person = person;
  }

  /** Like `DelegationApi.wait`, but a new approval ends the wait. Rejects with `InputRequired` to show a dialog. */
  async wait(
    awaited: Awaited,
    { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
    elicitation: Elicitation | undefined,
  ): Promise<BatchOutcome> {
    const { ids, until } = awaited;
    const deadline = performance.now() + timeoutMs;
    const untilApproval = { seen: this.#seenIds };
    const outcome = await this.#delegation.wait(ids, { until, timeoutMs, signal, untilApproval });
    const unseen = this.#unseenOf(await this.#delegation.approvals(ids));
    const [approval] = unseen;
    if (!approval || signal.aborted) return outcome;
    if (!elicitation) {
      this.#reportPending(unseen);
      return outcome;
    }

    this.#seenIds.push(approval.approval_id);
    if (elicitation.by === 'retry') {
      const ticket = randomUUID();
      this.#openDialogs.set(ticket, { approval, awaited });
      throw new InputRequired(dialogFor(approval), ticket);
    }
    // The call has to return before the host's timeout, but the dialog stays open. A later call then reports the answer.
    const dialogEnded = new AbortController();
    void this.#ask(approval, ids, elicitation.send).finally(() => dialogEnded.abort());
    const remainingMs = Math.max(0, deadline - performance.now());
    await sleep(remainingMs, undefined, { signal: AbortSignal.any([signal, dialogEnded.signal]) }).catch(() => {});
    return signal.aborted ? outcome : this.#delegation.show(ids);
  }

  /** Takes the answer that a repeated tool call brings, and gives the tasks that the first call was waiting for. */
  async takeRetry({ ticket, response }: Retry): Promise<Awaited> {
    const dialog = this.#openDialogs.get(ticket);
    this.#openDialogs.delete(ticket);
    if (!dialog) {
      throw new ErrandError(
        'wrong_state',
        'This server did not open that dialog, or has been restarted since, so the answer was not taken. Tell the ' +
          'user to look at `errand inbox --all`. The work goes on: control_task with the action `list` finds it.',
      );
    }
    await this.#takeAnswer(dialog.approval, dialog.awaited.ids, response);
    return dialog.awaited;
  }

  hasShown(approvalId: string): boolean {
    return this.#seenIds.includes(approvalId);
  }

  /** What the model has not been told yet, if anything. */
  takeReports(): JsonObject[] | undefined {
    return this.#reports.length > 0 ? this.#reports.splice(0, MAX_REPORTS) : undefined;
  }

  /** Shows the dialog until it is answered, or until the approval has ended in some other way. Never rejects. */
  async #ask(approval: Approval, ids: string[], send: SendDialog): Promise<void> {
    const closing = new AbortController();
    void this.#untilNotPending(approval, closing.signal).then(
      () => closing.abort(),
      () => {},
    );
    const response = await send(dialogFor(approval), closing.signal).catch(() => undefined);
    if (closing.signal.aborted && response === undefined) return this.#report(approval, 'closed');
    closing.abort();
    await this.#takeAnswer(approval, ids, response);
  }

  async #untilNotPending({ approval_id, task_id }: Approval, signal: AbortSignal): Promise<void> {
    const isPending = async () =>
      (await this.#delegation.approvals([task_id])).some((each) => each.approval_id === approval_id);
    do await sleep(POLL_MS, undefined, { signal });
    while (await isPending());
  }

  /** Never rejects: what goes wrong is reported. */
  async #takeAnswer(approval: Approval, ids: string[], response: unknown): Promise<void> {
    const { approval_id: id } = approval;
    const answer = answerIn(response, approval);
    try {
      if (answer) {
        const answered = answer.type === 'approve' ? this.#person.approve(id) : this.#person.deny(id, answer.text);
        return this.#report(approval, (await answered).answer);
      }
      // Whoever dismissed this dialog does not want one for each of the other calls that are waiting now.
      const pending = await this.#delegation.approvals(ids);
      this.#reportPending([...pending.filter((each) => each.approval_id === id), ...this.#unseenOf(pending)]);
    } catch (error) {
      const state = codeOf(error) === 'wrong_state' ? 'too_late' : 'pending';
      this.#report(approval, state, { error: startOf(messageOf(error), ERROR_BYTES) });
    }
  }

  #unseenOf(approvals: Approval[]): Approval[] {
    return approvals.filter(({ approval_id }) => !this.#seenIds.includes(approval_id));
  }

  #reportPending(approvals: Approval[]): void {
    for (const { approval_id } of this.#unseenOf(approvals)) this.#seenIds.push(approval_id);
    const [first, ...others] = approvals;
    if (first) this.#report(first, 'pending', { others_pending: others.length || undefined });
  }

  #report({ approval_id, task_id, call }: Approval, state: keyof typeof NOTES, details?: JsonObject): void {
    const start = startOf(call, CALL_BYTES);
    const shown = start === call ? call : `${start} [… cut …]`;
    this.#reports.push({ state, note: NOTES[state], ...details, approval_id, task_id, call: shown });
  }
}
