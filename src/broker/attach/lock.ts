// While a person has a conversation open, no task may go on in it, and its worktree must stay. The lock is a list of
// processes in the store, so it ends with the last of them, however that ends.
import type { Attachment } from '../../core/attach.ts';
import { ErrandError } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import { shortId } from '../../core/text.ts';
import { isAlive } from '../../processes/identity.ts';
import { type AttachedTask, attachedTasks } from '../../store/attachments.ts';
import type { Database } from '../../store/database.ts';

export function isHeld(attachment: Attachment | undefined): boolean {
  return attachment?.holders.some(isAlive) ?? false;
}

export function whyConversationIsLocked(db: Database, conversationId: string): string | undefined {
  return describeLock(db, ({ task }) => task.conversation_id === conversationId);
}

/** The person may also be in the conversation of a subagent that worked in this worktree. */
export function whyWorktreeIsLocked(db: Database, path: string): string | undefined {
  return describeLock(db, ({ attachment }) => isWithin(path, attachment.folder));
}

/** Whether a person may be in the worktree. After `--print` they may be, although nothing is locked. */
export function mayBeOpen(db: Database, path: string): boolean {
  return attachedTasks(db, { onlyOpen: true }).some(({ attachment }) => isWithin(path, attachment.folder));
}

/** Call this in the write that stores a new task of the conversation. */
export function requireUnlocked(db: Database, conversationId: string): void {
  const reason = whyConversationIsLocked(db, conversationId);
  if (reason) throw new ErrandError('wrong_state', reason);
}

function describeLock(db: Database, matches: (attached: AttachedTask) => boolean): string | undefined {
  for (const { task, attachment } of attachedTasks(db, { onlyOpen: true }).filter(matches)) {
    const holder = attachment.holders.findLast(isAlive);
    if (!holder) continue;
    const where = `${task.agent} (errand attach, process ${holder.pid})`;
    return `A person has task ${shortId(task.id)} open in ${where}. Try again once they have quit it.`;
  }
  return undefined;
}
