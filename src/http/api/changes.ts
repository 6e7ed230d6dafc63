import type { z } from 'zod';
import { codeOf } from '../../core/errors.ts';
import { diffUncommitted } from '../../workspace/git/uncommitted.ts';
import type { Changes } from '../schemas/views.ts';
import type { Site } from './operation.ts';

/** The diff of a task's worktree, or for a task that worked in place, of the files that it was measured to modify. */
export async function changesOf(id: string, { errand, env }: Site): Promise<z.infer<typeof Changes>> {
  const { task_id, cwd, outcome } = await errand.detail(id);
  const [worktree] = await errand.diff(task_id).catch((error: unknown) => {
    if (codeOf(error) === 'wrong_state') return [];
    throw error;
  });
  if (worktree) return { source: 'worktree', diff: worktree.diff ?? '', message: worktree.message ?? null };
  // Files of the same names here are not the ones that it changed.
  if (outcome.worker)
    return { source: 'folder', diff: '', message: `These files are on the worker ${outcome.worker}.` };

  const diff = await diffUncommitted(cwd, [...outcome.files_modified, ...(outcome.files_maybe_modified ?? [])], env);
  const message = diff === undefined ? `There is no diff, since ${cwd} is not in a git checkout.` : null;
  return { source: 'folder', diff: diff ?? '', message };
}
