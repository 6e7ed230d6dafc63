import { createHash } from 'node:crypto';
import type { WorktreePatch } from '../../core/cluster/remote-task.ts';
import { ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { configuredFilters } from '../git/filters.ts';
import { openGit } from '../git/open.ts';
import { applyPatch, makePatch } from '../git/patches.ts';
import { findRepository } from '../git/repository.ts';
import { resolveRevision } from '../git/trees.ts';
import { discardWorktree } from './actions.ts';
import { snapshotCheckout } from './base.ts';
import { inPlainText, openWorktree, readChanges } from './changes.ts';
import { createWorktree } from './prepare/create.ts';
import { requireRecord, type Snapshot } from './records.ts';

// Carries the changes of a remote task from the worker's machine to the caller's, as a patch.

interface ImportOptions {
  cwd: string;
  taskId: string;
  /** The folder in which to make the worktree, if not the default. */
  root?: string;
  /** For a subagent: its leads, outermost first, in whose folder the worktree is made. */
  leads?: string[];
  env: Environment;
  /** True if the changes were made in a copy of the project around `cwd`, even if the two share no history. */
  isSameProject: boolean;
  /** A worktree that holds an earlier state of the same changes. It is discarded, unless someone has edited it. */
  replaces: Worktree | undefined;
}

/** Packs the task's own changes for another machine. The patch is empty if there are no changes. */
export async function exportChanges(worktree: Pick<Worktree, 'path'>, env: Environment): Promise<WorktreePatch> {
  const changes = await readChanges(requireRecord(worktree, env), env);
  const { git, base } = changes;
  const [patch, roots] = await Promise.all([
    // The other machine may have neither the key of an encrypted file nor the content behind a pointer.
    inPlainText(changes, makePatch),
    git.text(['rev-list', '--max-parents=0', base]),
  ]);
  return { patch: patch.toString('latin1'), base, roots: roots.split('\n') };
}

/**
 * Puts exported changes into a new worktree, so that `diff` and `merge` treat them like changes made on this machine.
 */
export async function importChanges(exported: WorktreePatch, options: ImportOptions): Promise<Worktree> {
  const { env, replaces } = options;
  const snapshot = await snapshotForImport(exported, options);
  const worktree = await createWorktree({ ...options, snapshot, inherit: [] });
  try {
    // After a crash, the worktree may hold the changes already.
    if ((await exportChanges(worktree, env)).patch === '') {
      const git = await openWorktree(requireRecord(worktree, env), env);
      await applyPatch(git, Buffer.from(exported.patch, 'latin1'));
    }
  } catch (error) {
    await discardWorktree(worktree, env);
    throw error;
  }
  const isSuperseded = replaces && replaces.path !== worktree.path;
  if (isSuperseded && replaces.received === (await digestOf(replaces, env))) await discardWorktree(replaces, env);
  return { ...worktree, received: await digestOf(worktree, env) };
}

/**
 * Prefers the very commit that the changes started from, if this repository has it, since a merge can then be
 * three-way.
 */
async function snapshotForImport(
  { base, roots }: WorktreePatch,
  { cwd, env, isSameProject }: ImportOptions,
): Promise<Snapshot> {
  const repository = findRepository(cwd);
  if (!repository) throw new ErrandError('git_failed', `${cwd} is in no git repository`);
  const git = await openGit(repository, env);
  const has = async (commit: string) => /^[\da-f]+$/.test(commit) && (await resolveRevision(git, `${commit}^{commit}`));
  if (await has(base)) return { origin: repository.top, commit: base, filters: configuredFilters(git) };
  if (isSameProject || (await Promise.all(roots.map(has))).some(Boolean)) return snapshotCheckout(cwd, env);
  throw new ErrandError('git_failed', `${repository.top} is another repository`);
}

async function digestOf(worktree: Worktree, env: Environment): Promise<string | undefined> {
  const exported = await exportChanges(worktree, env).catch(() => undefined);
  return exported && createHash('sha256').update(exported.patch).digest('hex');
}
