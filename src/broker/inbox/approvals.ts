import { type Approval, TELL_THE_USER } from '../../core/approval.ts';
import type { InboxItem } from '../../core/inbox.ts';
import { shortId } from '../../core/text.ts';
import type { Database } from '../../store/database.ts';
import { findTask } from '../../store/tasks.ts';

/** The inbox item of a pending approval. */
export function approvalItem(db: Database, approval: Approval, reader: 'user' | 'agent' = 'user'): InboxItem {
  const { approval_id, task_id, batch_id, goal, call, cwd, asked_by, asked_at, expires_at } = approval;
  const task = findTask(db, task_id);
  return {
    kind: 'approval',
    approval_id,
    task_id,
    batch_id,
    name: task?.name ?? null,
    goal,
    detail: call,
    asked_by,
    expires_at,
    next: reader === 'user' ? `errand approve ${shortId(approval_id)}` : TELL_THE_USER,
    evidence: 'unchecked',
    project: task?.project ?? null,
    cwd,
    ended_at: asked_at,
  };
}
