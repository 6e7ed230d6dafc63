import { existsSync } from 'node:fs';
import type { Environment } from '../../core/settings.ts';
import { type AttachedTask, attachedTasks } from '../../store/attachments.ts';
import type { Store } from '../../store/store.ts';
import { recordOf, type TaskRow } from '../../store/tasks.ts';

/** The page reads its lists several times a second while tasks run, and each measurement runs git. */
const POLLED_MEASUREMENT_MS = 3000;

/** Measures the files of work that was handed to a person, before that work is shown or acted on. */
export class AttachedWorkWatcher {
  readonly #store: Store;
  readonly #env: Environment;
  readonly #measuredAt = new Map<number, number>();

  constructor(store: Store, env: Environment) {
    this.#store = store;
    this.#env = env;
  }

  /**
   * Measures the work in the conversations of `tasks` and of their descendants, or all work. `tasks` is called only if
   * there is anything to measure, which is rare. With `isPolled`, a recent measurement will do.
   */
  async measure(tasks?: () => TaskRow[], { isPolled = false } = {}): Promise<void> {
    const watched = attachedTasks(this.#store.db).filter((each) => this.#mayChange(each));
    if (watched.length === 0) return;
    const named = tasks?.();
    const isNamed = (task: TaskRow) =>
      !named ||
      named.some(({ id, conversation_id }) => conversation_id === task.conversation_id || task.ancestors.includes(id));
    const isDue = ({ seq }: TaskRow) =>
      !isPolled || performance.now() - (this.#measuredAt.get(seq) ?? -Infinity) > POLLED_MEASUREMENT_MS;
    const due = watched.map(({ task }) => task).filter((task) => isNamed(task) && isDue(task));
    if (due.length === 0) return;
    for (const { seq } of due) this.#measuredAt.set(seq, performance.now());
    const { catchUp } = await import('./changes.ts');
    // A store that cannot be written just now is no reason to withhold an outcome.
    await Promise.allSettled(due.map((task) => catchUp(this.#store, this.#env, task)));
  }

  /** A worktree holds only this work. In the user's own folder, what changes after the session is other work. */
  #mayChange({ task, attachment }: AttachedTask): boolean {
    if (attachment.isOpen) return true;
    return existsSync(attachment.folder) && recordOf(this.#store.db, task).worktree?.folder === attachment.folder;
  }
}
