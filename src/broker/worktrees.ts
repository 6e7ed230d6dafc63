import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import type { WorktreeResult } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { latestResume, recordOf, specOf, type TaskRow } from '../store/task-rows.ts';
import { resolveId } from './scope.ts';

type Action = 'diff' | 'merge' | 'discard';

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
  const git = await import('../workspace/worktree/index.ts');
  const act = { diff: git.diffWorktree, merge: git.mergeWorktree, discard: git.discardWorktree }[action];

  const results: WorktreeResult[] = [];
  for (const original of chosen) {
    // A resume goes on in the same worktree, so the newest task speaks for it.
    const task = latestResume(db, original);
    const { worktree, relay, filesModified } = recordOf(db, task);
    const message = reasonToSkip(task, action, kind);
    if (message) results.push({ task_id: task.id, state: 'skipped', files: [], message });
    else if (relay?.patchFile)
      results.push({ task_id: task.id, ...(await actOnPatch(action, relay.patchFile, filesModified)) });
    else
      results.push({ task_id: task.id, ...(worktree ? await act(worktree, env) : { state: 'unchanged', files: [] }) });
  }
  return results;
}

/** Work from another machine that fitted no checkout here. */
async function actOnPatch(action: Action, file: string, files: string[]): Promise<Omit<WorktreeResult, 'task_id'>> {
  if (!existsSync(file)) return { state: 'skipped', files: [], message: 'It was discarded.' };
  if (action === 'diff') return { state: 'changed', files, diff: await readFile(file, 'utf8') };
  if (action === 'merge') {
    const message = `It fits no checkout here. In one that is up to date, run \`git apply --3way ${file}\`.`;
    return { state: 'conflict', files, message };
  }
  await rm(file);
  return { state: 'discarded', files };
}

function reasonToSkip(task: TaskRow, action: Action, named: 'task' | 'batch'): string | undefined {
  if (action === 'diff') return undefined;
  if (task.ended_at === null) return `it is still ${task.status}`;
  if (action === 'merge' && named === 'batch' && task.status !== 'completed') {
    return `it ended as ${task.exit_reason}; to take its work all the same, merge ${shortId(task.id)} by itself`;
  }
  return undefined;
}
