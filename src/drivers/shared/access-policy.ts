import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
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
  /** The command, or the tool and what it acts on. */
  call: string;
  /** What asks, such as `the rule Bash(git push:*)` or `a hook`. */
  askedBy: string;
}

/**
 * Answers an agent program's requests for approval. The task's `access` decides, by the same rules as for the builtin
 * agent's tools. No access stands in for a person whom the user's own rules ask for.
 */
export class AccessPolicy {
  readonly #context: DriverContext;
  readonly #guard: PathGuard;

  constructor(context: DriverContext) {
    this.#context = context;
    this.#guard = new PathGuard(context);
  }

  /** Returns the reason for refusing the action, or `undefined` if it is allowed. A refusal emits a `denied` event. */
  async refusalFor(action: Action, needed?: PersonsApproval): Promise<string | undefined> {
    return (await this.#refusalByAccess(action)) ?? (needed && this.#refusalWithoutPerson(needed));
  }

  /** Every driver's calls that need a person end here. A task has nobody to ask, so each is refused. */
  #refusalWithoutPerson({ call, askedBy }: PersonsApproval): string {
    const { agent, emit } = this.#context;
    const source = `${oneLine(askedBy, 200)} in ${agent.name}'s own settings`;
    const reason = `"${oneLine(call, 200)}" needs a person's approval, because of ${source}.`;
    emit({
      type: 'denied',
      text: `${reason} No access gives that approval: do it yourself, or change those settings.`,
    });
    return `${reason} Nobody can approve it now. Do not work around the rule, and say in your report what is left to do.`;
  }

  async #refusalByAccess(action: Action): Promise<string | undefined> {
    if (this.#context.spec.settings.access === 'full') return undefined;
    try {
      await this.#check(action);
      return undefined;
    } catch (error) {
      const refusal =
        error instanceof AccessDeniedError ? error : new AccessDeniedError(messageOf(error), 'access: full');
      this.#context.emit({ type: 'denied', text: refusal.message });
      return refusal.message;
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
