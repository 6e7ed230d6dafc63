// Keeps the store's account of what a person has changed up to date. The files are measured when somebody looks at the
// work, so it does not matter how the person's session ended, or whether errand started it.
import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Attachment, ChangesByHand } from '../../core/attach.ts';
import { messageOf } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { ownIdentity } from '../../processes/identity.ts';
import { attachmentOf, updateAttachment } from '../../store/attachments.ts';
import { returnToInbox } from '../../store/handlings.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { liveTasksOfConversation, recordOf, type TaskRow } from '../../store/tasks.ts';
import { changesByHand, editedPackages } from '../../workspace/checks/by-hand.ts';
import { keepIfChanged } from '../../workspace/worktree/actions.ts';
import { undoRestoring } from '../../workspace/worktree/prepare/restore.ts';
import { readRecord } from '../../workspace/worktree/records.ts';
import { isHeld } from './lock.ts';

/** For this long after its command was printed, a person may still be in the conversation. */
const PRINTED_SESSION_MS = 7 * 86_400_000;

/** Measures a task's files. If the person's session ended without errand seeing it, this also does what was left undone. */
export async function catchUp(store: Store, env: Environment, task: TaskRow): Promise<void> {
  const { db } = store;
  const isAbandoned = () => {
    const attachment = attachmentOf(db, task);
    return attachment?.isOpen === true && !isHeld(attachment) && !mayBeInUseUnseen(attachment);
  };
  const takeLock = () => {
    const isFree = isAbandoned();
    if (isFree) updateAttachment(db, task, { holders: [ownIdentity()] });
    return isFree;
  };
  if (isAbandoned() && (await store.write(takeLock, { giveUpEarly: true }))) await release(store, env, task);
  else await measure(store, env, task);
}

/** Measures the files, removes a worktree that holds no changes as the end of a task does, and gives up the lock. */
export async function release(
  store: Store,
  env: Environment,
  task: TaskRow,
  fields: Pick<Attachment, 'printedAt'> = {},
): Promise<void> {
  const { db } = store;
  const isOpen = mayBeInUseUnseen({ ...attachmentOf(db, task), ...fields });
  try {
    await measure(store, env, task);
    const { worktree } = recordOf(db, task);
    if (!worktree || liveTasksOfConversation(db, task.conversation_id).length > 0) return;
    await undoRestoring(worktree, env);
    if (isOpen) return;
    const { start, isRestored } = attachmentOf(db, task) ?? {};
    // A task's own changes keep any other worktree, so only one that was made again is searched.
    const hasEditedPackages =
      isRestored !== undefined && start && (await editedPackages(worktree, start.at, env)).length > 0;
    const isKept = hasEditedPackages || (await keepIfChanged(worktree, env));
    if (!isKept || !isRestored) return;
    // It may hold what no changed file shows, such as a stash or build output, so it must not stay unlisted.
    await store.write(() => {
      returnToInbox(db, PieceOfWork.containing(db, task).latest);
      updateAttachment(db, task, { isRestored: false });
    });
  } finally {
    await store.write(() => updateAttachment(db, task, { ...fields, holders: [], isOpen }), { notify: true });
  }
}

function mayBeInUseUnseen({ printedAt }: Pick<Attachment, 'printedAt'>): boolean {
  return printedAt !== undefined && Date.now() - printedAt < PRINTED_SESSION_MS;
}

async function measure(store: Store, env: Environment, task: TaskRow): Promise<void> {
  const { db } = store;
  const attachment = attachmentOf(db, task);
  const { worktree, checkedTree } = recordOf(db, task);
  const isCurrent = () => PieceOfWork.containing(db, task).current.seq === task.seq;
  // Once the piece has been resumed, or its worktree merged, later changes are no longer to this task's files.
  if (!attachment?.start || !isCurrent()) return;
  if (worktree && (!existsSync(worktree.path) || readRecord(worktree.path, env)?.removed)) return;

  const { folder, start, changes: before } = attachment;
  const check = checkedTree === undefined ? undefined : { tree: checkedTree, at: task.ended_at ?? 0 };
  const changes = await changesByHand({ folder, worktree, start, check, env }).catch(
    (error): ChangesByHand => ({ sinceHandover: [], sinceCheck: [], ...before, problem: messageOf(error) }),
  );
  if (isDeepStrictEqual(changes, before)) return;
  const { tree = start.tree, sinceHandover = [] } = before ?? {};
  const isChanged = !changes.problem && (changes.tree !== tree || changes.sinceHandover.length > sinceHandover.length);
  const save = () => {
    const now = attachmentOf(db, task);
    // If the session has ended meanwhile, this measurement may have seen other work in the checkout.
    const isStale = now?.start?.at !== start.at || (!worktree && attachment.isOpen && !now.isOpen);
    if (!isCurrent() || isStale) return;
    // Changes in a worktree wait to be taken. In place there is nothing to take, but undoing them brings a failure back.
    const mayWait = isChanged && (worktree !== undefined || changes.sinceHandover.length === 0);
    const landedOn = mayWait && returnToInbox(db, PieceOfWork.containing(db, task).latest);
    updateAttachment(db, task, { changes, ...(landedOn && { landedOn }) });
  };
  await store.write(save, { notify: true, giveUpEarly: true });
}
