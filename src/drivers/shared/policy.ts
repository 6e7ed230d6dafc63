import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import { PathGuard } from '../../tools/files/guard.ts';
import { Refusal } from '../../tools/refusal.ts';

/** Something that an agent program wants to do, in terms that `access` can judge. */
export type Action =
  | { kind: 'read' | 'write'; paths: string[] }
  | { kind: 'command'; command: string }
  /** A tool of an MCP server, or any other that errand does not know. */
  | { kind: 'tool'; name: string; readOnly: boolean }
  | { kind: 'leave_sandbox'; what: string };

/** Answers approvals from the task's access alone, by the same rules as the builtin agent's tools. */
export class Policy {
  readonly #context: DriverContext;
  readonly #guard: PathGuard;

  constructor(context: DriverContext) {
    this.#context = context;
    this.#guard = new PathGuard(context);
  }

  /** Why the action is refused, or `undefined` if it is allowed. A refusal is recorded as `denied`. */
  async judge(action: Action): Promise<string | undefined> {
    if (this.#context.spec.settings.access === 'full') return undefined;
    try {
      await this.#check(action);
      return undefined;
    } catch (error) {
      const refusal = error instanceof Refusal ? error : new Refusal(messageOf(error), 'access: full');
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
        throw new Refusal('Cannot change files: this task may only read', 'access: write');
      case 'command':
        if (mayWrite || (await this.#context.processes.canConfine())) return;
        throw new Refusal(
          `Cannot run "${oneLine(action.command, 120)}": this task may only read, and there is no sandbox to hold a shell to that`,
          'access: write',
        );
      case 'tool':
        if (mayWrite || action.readOnly) return;
        throw new Refusal(`Cannot use ${oneLine(action.name, 120)}: it is not known to be read-only`, 'access: write');
      case 'leave_sandbox':
        throw new Refusal(`Cannot leave the sandbox for "${oneLine(action.what, 120)}"`, 'access: full');
    }
  }
}
