// Notes the files that a person is handed, so that what they change can be told later.
import type { Attachment } from '../../core/attach.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { attachmentOf, saveAttachment, updateAttachment } from '../../store/attachments.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { ancestorsOf, findTask } from '../../store/tasks.ts';
import { changesByHand, editedPackages, readTree } from '../../workspace/checks/by-hand.ts';
import type { Conversation } from './conversation.ts';

type Files = NonNullable<Attachment['start']>;

/** Gives the files as they are now. */
export async function noteHandover(
  store: Store,
  env: Environment,
  piece: PieceOfWork,
  { folder, worktree }: Conversation,
): Promise<Files> {
  const { db } = store;
  const files = await readFiles(folder, worktree?.worktree, env);
  const ranInPlace = piece.currentRecord().worktree === undefined;
  // What is changed in the checkout after a merge is no longer this task's work.
  const isMerged = !ranInPlace && !worktree;
  const isStart = !isMerged && !piece.attachment()?.start;
  const fields = { folder, ...(isStart && { start: files, changes: undefined }) };
  await store.write(() => updateAttachment(db, piece.current, fields));
  if (ranInPlace) await noteFilesOfLeads(store, env, piece, folder);
  return files;
}

/** The files that have changed since `noteHandover` gave `start`. */
export async function changedSince(start: Files, conversation: Conversation, env: Environment): Promise<string[]> {
  const worktree = conversation.worktree?.worktree;
  const changes = await changesByHand({ folder: conversation.folder, worktree, start, check: undefined, env });
  return [...changes.sinceHandover, ...(worktree ? await editedPackages(worktree, start.at, env) : [])];
}

/** A subagent may have worked in its lead's worktree. What the person changes there, the lead's check has not seen. */
async function noteFilesOfLeads(store: Store, env: Environment, piece: PieceOfWork, folder: string): Promise<void> {
  const { db } = store;
  for (const task of ancestorsOf(piece.current).flatMap((id) => findTask(db, id) ?? [])) {
    const lead = PieceOfWork.containing(db, task);
    const { worktree } = lead.currentRecord();
    if (!worktree || !isWithin(worktree.path, folder) || lead.liveTasks.length > 0) continue;
    const start = await readFiles(worktree.folder, worktree, env);
    await store.write(() => {
      const before = attachmentOf(db, lead.current);
      saveAttachment(db, lead.current, { folder: worktree.folder, holders: [], isOpen: false, start, ...before });
    });
  }
}

async function readFiles(folder: string, worktree: Worktree | undefined, env: Environment): Promise<Files> {
  const at = Date.now();
  return { at, tree: await readTree(folder, worktree, env).catch(() => undefined) };
}
