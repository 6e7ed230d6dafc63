import type { DriverContext } from '../../core/driver.ts';
import { textAt } from '../shared/fields.ts';

/** A hook that takes longer is taken to be waiting for a person. */
const LONGEST_WAIT_MS = 5000;
/** Claude Code acts on a hook's decision just after it reports that the hook has ended. */
const DECISION_MS = 200;

/**
 * Follows the user's `PermissionRequest` hooks. Claude Code runs them while it asks errand for the same approval, and
 * takes the first answer. So errand holds its yes back until they have had their say.
 */
export class PermissionHooks {
  readonly #context: DriverContext;
  readonly #running = new Set<string>();
  readonly #waiters = new Set<() => void>();
  /** How many requests for approval have come whose hooks are not all started. */
  #starting = 0;
  #hasGivenUp = false;

  constructor(context: DriverContext) {
    this.#context = context;
  }

  onApprovalRequested(): void {
    this.#starting++;
  }

  onAllStarted(): void {
    this.#starting--;
    this.#wakeIfEnded();
  }

  onHookEvent(event: unknown): void {
    if (textAt(event, 'hook_event') !== 'PermissionRequest') return;
    const subtype = textAt(event, 'subtype');
    if (subtype === 'hook_started') this.#running.add(textAt(event, 'hook_id'));
    if (subtype !== 'hook_response') return;
    const end = () => {
      this.#running.delete(textAt(event, 'hook_id'));
      this.#wakeIfEnded();
    };
    if (textAt(event, 'output')) setTimeout(end, DECISION_MS).unref();
    else end();
  }

  async allEnded(): Promise<void> {
    if (this.#hasGivenUp) return;
    const timer = setTimeout(() => this.#giveUp(), LONGEST_WAIT_MS).unref();
    await new Promise<void>((resolve) => {
      this.#waiters.add(resolve);
      this.#wakeIfEnded();
    });
    clearTimeout(timer);
  }

  #giveUp(): void {
    const { agent, emit } = this.#context;
    if (this.#running.size > 0) {
      const problem = `${agent.name}'s PermissionRequest hook gave no answer in ${LONGEST_WAIT_MS / 1000}s`;
      emit({ type: 'warning', text: `${problem}, so errand stopped waiting for it, and went by the task's access.` });
    }
    this.#hasGivenUp = true;
    this.#wakeIfEnded();
  }

  #wakeIfEnded(): void {
    if (!this.#hasGivenUp && (this.#starting > 0 || this.#running.size > 0)) return;
    for (const wake of this.#waiters) wake();
    this.#waiters.clear();
  }
}
