import type { Notification } from '../core/notification.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { isAlive } from '../processes/identity.ts';
import { pendingApprovals } from '../store/approvals.ts';
import type { Database } from '../store/database.ts';
import { isDismissed } from '../store/inbox.ts';
import { type Notice, waitersOf } from '../store/notices.ts';
import { latestTaskOfPiece } from '../store/piece-of-work.ts';
import type { Store } from '../store/store.ts';
import { findTask, specOf, type TaskRow, tasksOfBatch } from '../store/tasks.ts';
import { approvalItem } from './inbox/approvals.ts';
import { confirmCandidates } from './inbox/candidates.ts';
import { itemOf } from './inbox/items.ts';
import { countStatuses } from './outcomes.ts';

const PERSON: Caller = { id: 'notify', kind: 'user', cwd: '/' };

/** What to tell the person about a notice. Undefined if nothing waits, or if it has been dealt with in the meantime. */
export async function notificationOf(
  store: Store,
  env: Environment,
  notice: Notice,
): Promise<Notification | undefined> {
  const { db } = store;
  const task = findTask(db, notice.task_id);
  if (!task) return undefined;
  if (notice.kind === 'approval') {
    const approval = pendingApprovals(db, Date.now()).find(({ approval_id }) => approval_id === notice.approval_id);
    return approval && approvalItem(db, approval);
  }
  if (notice.kind === 'done') {
    if (wasAwaited(db, task, notice)) return undefined;
    return { kind: 'done', batch_id: task.batch_id, counts: countStatuses(tasksOfBatch(db, task.batch_id)) };
  }
  if (latestTaskOfPiece(db, task).id !== task.id || isDismissed(db, task)) return undefined;
  const [waiting] = await confirmCandidates(store, env, [task]);
  // A landing that sent work back to its agent takes the result at once.
  const isBeingLanded =
    waiting?.kind === 'unmerged' && specOf(db, task).resumes?.resolves && wasAwaited(db, task, notice);
  return waiting && !isBeingLanded ? itemOf(db, PERSON, waiting) : undefined;
}

/** A waiter keeps its row until it has fetched the outcome, so one that has done neither was killed. */
function wasAwaited(db: Database, task: TaskRow, { was_awaited }: Notice): boolean {
  return was_awaited === 1 && (waitersOf(db, task.batch_id).some(isAlive) || findTask(db, task.id)?.fetched === 1);
}
