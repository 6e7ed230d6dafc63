import type { Baseline } from '../../core/checks/evidence.ts';
import { findTask, recordOf, specOf } from '../../store/tasks.ts';
import type { EarlierWork } from '../../workspace/checks/index.ts';
import type { AttemptContext } from './context.ts';

/**
 * What the tasks before this one did in the same folder: those of its piece of work, or the ask whose question it
 * answers. The starting files and the baseline are those of the nearest task that noted any.
 */
export function earlierWorkOf(
  context: AttemptContext,
): (EarlierWork & { verify?: string; baseline?: Baseline }) | undefined {
  const { services, task, record } = context;
  const { db } = services.store;
  const filesModified: string[] = [];
  let endedAt: number | undefined;
  let earlier = findTask(db, task.resumes_id ?? record().answers ?? '');
  for (; earlier; earlier = findTask(db, earlier.resumes_id ?? '')) {
    const { start, baseline, worktree, filesModified: files } = recordOf(db, earlier);
    if (worktree?.path !== record().worktree?.path) break;
    filesModified.push(...files);
    if (earlier.started_at !== null) endedAt ??= earlier.ended_at ?? undefined;
    if (start && endedAt !== undefined)
      return { start, endedAt, filesModified, baseline, verify: specOf(db, earlier).verify };
  }
  return endedAt === undefined ? undefined : { start: undefined, endedAt, filesModified };
}
