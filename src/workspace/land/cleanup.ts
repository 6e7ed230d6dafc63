import type { Environment } from '../../core/settings.ts';
import { openGit } from '../git/open.ts';
import { treeChanges } from '../git/trees.ts';
import { removeWorktree, withRepositoryLock } from '../worktree/actions.ts';
import { commitChanges, isPresent, readChanges } from '../worktree/changes.ts';
import { requireRecord, rootCheckout, type WorktreeRecord } from '../worktree/records.ts';
import { findUnmergeable } from '../worktree/unmergeable.ts';
import { lastLandingIn } from './landings.ts';

/**
 * Removes a landed worktree once the user's `HEAD` has its commits, unless it holds anything more. Until then the
 * worktree is the only other copy of the work, since a branch is easily deleted.
 */
export function removeIfLanded(known: WorktreeRecord, isInUse: () => boolean, env: Environment): Promise<void> {
  return withRepositoryLock(known, async () => {
    const record = requireRecord(known.worktree, env);
    if (!isPresent(record)) return;
    const landing = await lastLandingIn(await openGit(rootCheckout(record.origin, env), env), record, 'HEAD');
    if (!landing) return;
    const files = await readChanges(record, env);
    if ((await treeChanges(files.git, landing.work, files.tree)).length > 0) return;
    if ((await findUnmergeable(record, files, env)).unmergeable.length > 0) return;
    const { work: merged } = await commitChanges(record, files);
    if (!isInUse()) await removeWorktree({ ...record, merged }, 'merged', env);
  });
}
