import type { Ending } from '../../core/outcome.ts';
import { shortId } from '../../core/text.ts';
import type { Worktree } from '../../core/worktree.ts';
import type { Database } from '../../store/database.ts';
import { findTask, recordOf, type TaskRow, ticketOf } from '../../store/task-rows.ts';

/** What a task gets from one that it comes after. */
export interface Dependency {
  name: string;
  text: string;
  worktree: Worktree | undefined;
}

/** The tasks that this one comes after, or its ending if one of them did not complete. */
export function dependenciesOf(db: Database, task: TaskRow): Dependency[] | Ending {
  const dependencies: Dependency[] = [];
  for (const id of ticketOf(task).after) {
    const earlier = findTask(db, id);
    const name = earlier?.name ?? shortId(id);
    if (earlier?.status !== 'completed') {
      const fate = earlier ? `ended as ${earlier.exit_reason}` : 'is no longer in the store';
      return { reason: 'dependency_failed', error: `it comes after "${name}", which ${fate}` };
    }
    const { text, worktree } = recordOf(db, earlier);
    dependencies.push({ name, text, worktree });
  }
  return dependencies;
}
