import type { Verdict } from '../../core/approval.ts';
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import { AccessDeniedError } from '../../tools/denial.ts';
import { PathGuard } from '../../tools/files/guard.ts';

/** Something that an agent program wants to do, in terms that `access` can judge. */
export type Action =
  | { kind: 'read' | 'write'; paths: string[] }
  | { kind: 'command'; command: string }
  /** An MCP server's tool, or any other tool that errand does not know. */
  | { kind: 'tool'; name: string; readOnly: boolean }
  | { kind: 'leave_sandbox'; what: string };

/** A call that the user's own settings for the agent program say to ask a person about. */
export interface PersonsApproval {
  /** The agent program's own id for the request or the call, by which `withdraw` finds it. */
  id: string;
  /** The command, or the tool and what it acts on. */
  summary: string;
  /** The call as `wholeCall` writes it. Undefined if errand cannot learn all of it, and then nobody is asked. */
  call: string | undefined;
  /** What asks, such as `the rule Bash(git push:*)` or `a hook`. */
  askedBy: string;
  /** As in `ApprovalRequest`. */
  longestWaitMs?: number;
}

export interface Refusal {
  /** What to tell the agent. */
  message: string;
  /**
   * The message must reach the agent even if the protocol has no field for it. It holds a person's own words, or says
   * that no answer came, where the program would tell its model that the user refused.
   */
  mustReachAgent?: boolean;
}

const KEEP_TO_THE_RULE = 'Do not work around the rule, and say in your report what is left to do.';

/**
 * Answers an agent program's requests for approval. The task's `access` decides, by the same rules as for the builtin
 * agent's tools. No access stands in for a person whom the user's own rules ask for, and no person's yes widens access.
 */
export class AccessPolicy {
  readonly #context: DriverContext;
  readonly #guard: PathGuard;
  readonly #waiting = new Map<AbortController, string>();

  constructor(context: DriverContext) {
    this.#context = context;
    this.#guard = new PathGuard(context);
  }

  /** Resolves to `undefined` if the action is allowed, which may take as long as a person does. A refusal emits `denied`. */
  async refusalFor(action: Action, needed?: PersonsApproval): Promise<Refusal | undefined> {
    if (!needed) return this.#refusalByAccess(action);
    const withdrawn = new AbortController();
    this.#waiting.set(withdrawn, needed.id);
    try {
      const refusal = (await this.#refusalByAccess(action)) ?? (await this.#refusalByPerson(needed, withdrawn.signal));
      // A path may have been made to lead elsewhere while the person decided.
      return refusal ?? (await this.#refusalByAccess(action));
    } finally {
      this.#waiting.delete(withdrawn);
    }
  }

  /** Takes a request away from the person, because the agent program no longer waits for the answer. */
  withdraw(id: string): void {
    for (const [withdrawn, waitingId] of this.#waiting) if (waitingId === id) withdrawn.abort();
  }

  async #refusalByPerson(needed: PersonsApproval, withdrawn: AbortSignal): Promise<Refusal | undefined> {
    const { summary, call, askedBy, longestWaitMs } = needed;
    const { agent, folder, askPerson, emit } = this.#context;
    const rule = oneLine(askedBy, 200);
    const verdict =
      call === undefined ? undefined : await askPerson({ call, askedBy: rule, cwd: folder, longestWaitMs }, withdrawn);
    if (verdict?.type === 'approved') return undefined;
    const need = `"${oneLine(summary, 200)}" needs a person's approval, because of ${rule} in ${agent.name}'s own settings.`;
    if (verdict?.type === 'withdrawn') return { message: need };
    const { forCaller, forAgent } = explain(verdict);
    emit({ type: 'denied', text: `${need} ${forCaller}` });
    const mustReachAgent = verdict?.type === 'expired' || (verdict?.type === 'denied' && verdict.text !== undefined);
    return { message: `${need} ${forAgent}`, mustReachAgent };
  }

  async #refusalByAccess(action: Action): Promise<Refusal | undefined> {
    if (this.#context.spec.settings.access === 'full') return undefined;
    try {
      await this.#check(action);
      return undefined;
    } catch (error) {
      const refusal =
        error instanceof AccessDeniedError ? error : new AccessDeniedError(messageOf(error), 'access: full');
      this.#context.emit({ type: 'denied', text: refusal.message });
      return { message: refusal.message };
    }
  }

  async #check(action: Action): Promise<void> {
    const mayWrite = this.#context.spec.settings.access === 'write';
    switch (action.kind) {
      case 'read':
        for (const path of action.paths) await this.#guard.readable(path);
        return;
      case 'write':
        for (const path of action.paths) await this.#guard.writable(path);
        if (mayWrite) return;
        throw new AccessDeniedError('Cannot change files: this task may only read', 'access: write');
      case 'command':
        if (mayWrite || (await this.#context.processes.canConfine())) return;
        throw new AccessDeniedError(
          `Cannot run "${oneLine(action.command, 120)}": this task may only read, and there is no sandbox to hold a shell to that`,
          'access: write',
        );
      case 'tool':
        if (mayWrite || action.readOnly) return;
        throw new AccessDeniedError(
          `Cannot use ${oneLine(action.name, 120)}: it is not known to be read-only`,
          'access: write',
        );
      case 'leave_sandbox':
        throw new AccessDeniedError(`Cannot leave the sandbox for "${oneLine(action.what, 120)}"`, 'access: full');
    }
  }
}

/** Why a call that needs a person was refused. There is no verdict for a call that could not be shown whole. */
function explain(verdict: Exclude<Verdict, { type: 'approved' | 'withdrawn' }> | undefined) {
  const plain = (cause: string) => ({ forCaller: cause, forAgent: `${cause} ${KEEP_TO_THE_RULE}` });
  switch (verdict?.type) {
    case 'denied':
      if (verdict.text === undefined) return plain('The user refused it.');
      return {
        forCaller: `The user refused it: ${oneLine(verdict.text, 400)}`,
        forAgent: `The user refused it, so it did not run. Do not work around that. The user says: ${verdict.text}`,
      };
    case 'expired':
      return plain(`No answer came within ${formatDuration(verdict.waitedMs)}.`);
    case 'unattended':
      return {
        forCaller: 'No access gives that approval: do it yourself, or have the user set approval_wait to be asked.',
        forAgent: `Nobody can approve it now. ${KEEP_TO_THE_RULE}`,
      };
    case undefined:
      return plain('Nobody was asked, because errand could not learn all that the call would do.');
  }
}

/**
 * Throws if the task has `read` access and there is no sandbox. Call it for a program whose shell errand cannot switch
 * off, because only the sandbox can stop such a program from writing.
 */
export async function requireConfinementToRead({ agent, spec, processes }: DriverContext): Promise<void> {
  if (spec.settings.access !== 'read' || (await processes.canConfine())) return;
  throw new Error(
    `The agent "${agent.name}" cannot be held to read access without a sandbox, and none is in use here. ` +
      'Run "errand doctor" to see how to get one, or give the task access: write.',
  );
}
