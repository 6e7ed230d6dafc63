import { existsSync } from 'node:fs';
import { allows } from '../core/access.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import { agentOf, type TaskRecord } from '../core/record.ts';
import type { Agent, Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import type { WorktreeAction, WorktreeResult } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { latestTaskOfPiece, PieceOfWork } from '../store/piece-of-work.ts';
import { liveTasksOfConversation, recordOf, specOf, type TaskRow } from '../store/tasks.ts';
import { actOnPatchFile, patchFileOf, worksOnThisMachine } from './remote.ts';
import { requireControl, resolveId } from './scope.ts';

/** `request` is what the task's agent can be told in order to resolve a conflict. */
type Result = Omit<WorktreeResult, 'task_id'> & { request?: string };

/**
 * Diffs, merges or discards the worktree of the piece of work that a task belongs to. For a batch, it does so for each
 * task in order. Each result carries the id of its piece's latest task.
 */
export async function actOnWorktrees(
  db: Database,
  env: Environment,
  caller: Caller,
  action: WorktreeAction,
  id: string,
): Promise<WorktreeResult[]> {
  if (action !== 'diff' && !allows(caller.access ?? 'full', 'write')) {
    throw new ErrandError('access_denied', `A ${action} changes files, which needs \`access: write\`.`);
  }
  const { kind, tasks } = resolveId(db, caller, id);
  const chosen = tasks.flatMap((task) => taskWithWorktree(db, task) ?? []);
  if (chosen.length === 0) {
    throw new ErrandError(
      'wrong_state',
      `That ${kind} ran without \`worktree\`, so its changes are already in ${tasks[0].cwd}.`,
    );
  }
  if (action !== 'diff') requireControl(caller, chosen);

  const results: WorktreeResult[] = [];
  for (const task of chosen) {
    // Each piece is read when its turn comes, since it may have been resumed while the earlier ones were merged.
    const piece = PieceOfWork.containing(db, task);
    const record = piece.currentRecord();
    let reasonToSkip = action === 'diff' ? undefined : whyInUse(db, piece, record);
    if (action === 'merge' && kind === 'batch') reasonToSkip ??= whyUnfinished(piece.latest, record);

    let result: Result = { state: 'skipped', files: [], message: reasonToSkip };
    try {
      if (!reasonToSkip) result = await actOn(record, action, env);
    } catch (error) {
      // In a batch, one broken worktree must not hide what has been done with the others.
      if (chosen.length === 1) throw error;
      result = { state: 'failed', files: [], message: messageOf(error) };
    }
    const { latest } = piece;
    const agent = agentOf(specOf(db, latest), recordOf(db, latest));
    results.push({ task_id: latest.id, ...withNextCommand(result, latest, agent) });
  }
  return results;
}

/**
 * The task through which the piece has a worktree, and which the caller must therefore be allowed to control. That is
 * the named task, unless it was only a resume that asked for a worktree.
 */
function taskWithWorktree(db: Database, named: TaskRow): TaskRow | undefined {
  // A resume works in the piece's worktree for as long as that exists, even if its request said `worktree: false`.
  const hasWorktree = (task: TaskRow) => specOf(db, task).worktree || recordOf(db, task).worktree !== undefined;
  if (hasWorktree(named)) return named;
  const latest = latestTaskOfPiece(db, named);
  return latest !== named && hasWorktree(latest) ? latest : undefined;
}

function whyInUse(db: Database, piece: PieceOfWork, { worktree }: TaskRecord): string | undefined {
  const [live] = piece.liveTasks;
  if (live) return `It is still ${live.status}.`;
  // An ask that answers a question takes over the worktree, although it is not a resume.
  const user = liveTasksOfConversation(db, piece.conversationId).find(
    (other) => worktree && recordOf(db, other).worktree?.path === worktree.path,
  );
  return user && `Task ${shortId(user.id)} is going on in this worktree.`;
}

/** A batch's merge takes only completed work. */
function whyUnfinished(latest: TaskRow, record: TaskRecord): string | undefined {
  if (latest.status === 'completed') return undefined;
  const ending = `It ended as ${latest.exit_reason}.`;
  const hasChanges = patchFileOf(record) || (record.worktree && existsSync(record.worktree.path));
  return hasChanges ? `${ending} To take its work all the same, merge ${shortId(latest.id)} by itself.` : ending;
}

async function actOn(record: TaskRecord, action: WorktreeAction, env: Environment): Promise<Result> {
  const { worktree, filesModified } = record;
  const patchFile = patchFileOf(record);
  if (patchFile) return actOnPatchFile(action, patchFile, filesModified);
  if (!worktree) return { state: 'unchanged', files: [] };
  const git = await import('../workspace/worktree/index.ts');
  if (action === 'merge') return git.mergeWorktree(worktree, env, filesModified);
  return action === 'diff' ? git.diffWorktree(worktree, env) : git.discardWorktree(worktree, env);
}

/** A conflict goes back to the agent if it can continue in this worktree. Otherwise a person must resolve it. */
function withNextCommand({ request, ...result }: Result, task: TaskRow, agent: Agent): Result {
  if (result.state !== 'conflict' || result.next) return result;
  const id = shortId(task.id);
  if (request && agent.can.resume && worksOnThisMachine(agent)) {
    return { ...result, next: `errand resume ${id} "${request}"` };
  }
  const advice = request && 'Edit these files, in your checkout or in the worktree, so that they agree.';
  return { ...result, message: [result.message, advice].filter(Boolean).join(' '), next: `errand merge ${id}` };
}
