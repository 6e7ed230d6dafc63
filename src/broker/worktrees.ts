import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { allows } from '../core/access.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import { agentOf, type TaskRecord } from '../core/record.ts';
import type { Agent, Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { shellQuote, shortId } from '../core/text.ts';
import type { WorktreeResult } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { latestResume, liveTasks, recordOf, specOf, type TaskRow } from '../store/task-rows.ts';
import { requireControl, resolveId, type Target } from './scope.ts';

type Action = 'diff' | 'merge' | 'discard';
/** `request` is what the task's agent can be told in order to resolve a conflict. */
type Result = Omit<WorktreeResult, 'task_id'> & { request?: string };

/** Acts on the worktree of a task, or on each of a batch's in order. */
export async function actOnWorktrees(db: Database, env: Environment, caller: Caller, action: Action, id: string) {
  if (action !== 'diff' && !allows(caller.access ?? 'full', 'write')) {
    throw new ErrandError('access_denied', `A ${action} changes files, which needs \`access: write\`.`);
  }
  const { kind, tasks } = resolveId(db, caller, id);
  const chosen = tasks.filter((task) => specOf(db, task).worktree);
  if (chosen.length === 0) {
    throw new ErrandError(
      'wrong_state',
      `That ${kind} ran without \`worktree\`, so its changes are already in ${tasks[0].cwd}.`,
    );
  }
  if (action !== 'diff') requireControl(caller, chosen);

  const results: WorktreeResult[] = [];
  for (const original of chosen) {
    // A resume goes on in the same worktree, so the newest task speaks for it.
    const task = latestResume(db, original);
    const record = recordOf(db, task);
    const message =
      action === 'diff' ? undefined : (stillInUse(db, task, record) ?? unfinished(task, record, action, kind));
    const result = message
      ? skipped(message)
      : await actOn(record, action, env).catch((error) => failure(error, chosen));
    results.push({ task_id: task.id, ...withNext(result, task, agentOf(specOf(db, task), record)) });
  }
  return results;
}

async function actOn(
  { worktree, relay, filesModified }: TaskRecord,
  action: Action,
  env: Environment,
): Promise<Result> {
  if (relay?.patchFile) return actOnPatch(action, relay.patchFile, filesModified);
  if (!worktree) return { state: 'unchanged', files: [] };
  const git = await import('../workspace/worktree/index.ts');
  if (action === 'merge') return git.mergeWorktree(worktree, env, filesModified);
  return action === 'diff' ? git.diffWorktree(worktree, env) : git.discardWorktree(worktree, env);
}

/** A conflict goes back to its agent if that can go on in this worktree. Otherwise it is for a person to resolve. */
function withNext({ request, ...result }: Result, task: TaskRow, { can, remote }: Agent): Result {
  if (result.state !== 'conflict' || result.next) return result;
  const id = shortId(task.id);
  if (request && can.resume && !remote) return { ...result, next: `errand resume ${id} "${request}"` };
  const advice = request && 'Edit these files, in your checkout or in the worktree, so that they agree.';
  return { ...result, message: [result.message, advice].filter(Boolean).join(' '), next: `errand merge ${id}` };
}

/** In a batch, one broken worktree must not hide what has been done with the others. */
function failure(error: unknown, among: TaskRow[]): Result {
  if (among.length === 1) throw error;
  return { state: 'failed', files: [], message: messageOf(error) };
}

/** Work from another machine that fitted no checkout here. */
async function actOnPatch(action: Action, file: string, files: string[]): Promise<Result> {
  if (!existsSync(file)) return skipped('It was discarded.');
  if (action === 'diff') return { state: 'changed', files, diff: await readFile(file, 'utf8') };
  if (action === 'merge') {
    const message = `It fits no checkout here. In one that is up to date, run \`git apply --3way ${file}\`.`;
    return { state: 'conflict', files, message, next: `git apply --3way ${shellQuote(file)}` };
  }
  await rm(file);
  return { state: 'discarded', files };
}

function stillInUse(db: Database, task: TaskRow, { worktree }: TaskRecord): string | undefined {
  if (task.ended_at === null) return `It is still ${task.status}.`;
  const user = liveTasks(db, 'conversation_id = ?', task.conversation_id).find(
    (other) => worktree && recordOf(db, other).worktree?.path === worktree.path,
  );
  return user && `Task ${shortId(user.id)} is going on in this worktree.`;
}

function unfinished(task: TaskRow, { worktree, relay }: TaskRecord, action: Action, named: Target['kind']) {
  if (action !== 'merge' || named !== 'batch' || task.status === 'completed') return undefined;
  const hasWork = relay?.patchFile || (worktree && existsSync(worktree.path));
  return `It ended as ${task.exit_reason}.${hasWork ? ` To take its work all the same, merge ${shortId(task.id)} by itself.` : ''}`;
}

function skipped(message: string): Result {
  return { state: 'skipped', files: [], message };
}
