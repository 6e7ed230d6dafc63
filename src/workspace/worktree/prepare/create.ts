import { existsSync } from 'node:fs';
import { cp, mkdir, readlink, realpath, rm, symlink, unlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { errandHome } from '../../../config/home.ts';
import type { Environment } from '../../../core/settings.ts';
import { shortId } from '../../../core/text.ts';
import type { Worktree } from '../../../core/worktree.ts';
import { openRoot, subagentsFolder } from '../../../processes/worktree-roots.ts';
import { statOf } from '../../files.ts';
import { captureFiles, copyIndex, makeIndexNewerThanFiles, toStdin, updateIndex } from '../../git/capture.ts';
import { type Git, openGit } from '../../git/open.ts';
import {
  ABSENT_MODE,
  commitTree,
  errandBranch,
  indexedWithMode,
  LINK_MODE,
  resolveRevision,
  treeChanges,
} from '../../git/trees.ts';
import { removeUnfinished, withRepositoryLock } from '../actions.ts';
import { changeSetsToInherit, commitChangeSets, repositoryAround } from '../base.ts';
import { isCopiedFromCheckout, isPresent, isSparseCheckout, latestIgnoredChange, openWorktree } from '../changes.ts';
import { filtersFor, saveFilters } from '../filters.ts';
import {
  baseRef,
  type ChangeSet,
  readRecord,
  recordFile,
  recordsFolder,
  repositoryOf,
  requireRecord,
  type Snapshot,
  type WorktreeRecord,
  writeRecord,
} from '../records.ts';
import { relocatePath } from '../relocate.ts';
import { fillSubmodules } from '../submodules.ts';

interface WorktreeRequest {
  snapshot: Snapshot;
  cwd: string;
  taskId: string;
  /** The folder in which to make the worktree, if not the default. */
  root?: string;
  /** For a subagent: its leads, outermost first, in whose folder the worktree is made. */
  leads?: string[];
  /** The worktrees of the tasks that this task comes after, including worktrees that have been removed. */
  inherit: Worktree[];
  /** For a later try: the changes of those tasks as the first try got them. */
  inherited?: ChangeSet[];
  env: Environment;
  signal?: AbortSignal;
  report?(step: string): void;
}

/**
 * Makes a task's worktree with the files that git tracks, or returns the worktree that the task already has. A failure
 * leaves nothing behind.
 */
export async function createWorktree(request: WorktreeRequest): Promise<Worktree> {
  const { taskId, env } = request;
  const existing = readRecord(taskId, env);
  if (existing && isPresent(existing)) return existing.worktree;
  // What an earlier attempt left is of no use: either it was never finished, or its files have been deleted since.
  if (existing) await writeRecord({ ...existing, unfinished: true }, env);
  await removeUnfinished(taskId, env);

  const origin = await openGit(repositoryAround(request.snapshot.origin), env);
  const draft = await planWorktree(origin, request);
  await mkdir(recordsFolder(env), { recursive: true, mode: 0o700 });
  // The record is written first, so that whatever a crash leaves can be found and removed.
  await writeRecord({ ...draft, unfinished: true }, env);
  try {
    const filled = await fillWorktree(origin, draft, request);
    await writeRecord({ ...draft, ...filled }, env);
    return filled.worktree;
  } catch (error) {
    await removeUnfinished(taskId, env).catch(() => {});
    throw error;
  }
}

/** Registers a planned worktree with git, and checks out its files. Gives what its record must add. */
export async function fillWorktree(
  origin: Git,
  draft: WorktreeRecord,
  { env, signal, report = () => {} }: Pick<WorktreeRequest, 'env' | 'signal' | 'report'>,
): Promise<Pick<WorktreeRecord, 'worktree' | 'submodules'>> {
  const { worktree } = draft;
  report('checking out the files');
  await withRepositoryLock(draft, () => register(origin, draft));
  await saveFilters(origin, draft, env);
  const git = await openWorktree(draft, env, signal);
  await checkOut(git.with({ sparse: isSparseCheckout(origin) }), draft);
  const linked = await relocateLinks(git, worktree);
  await saveIndex(git, env);
  const submodules = await fillSubmodules(git, worktree.origin, { env, signal, report });
  // git does not check out an empty or ignored folder, and the task may have been started in such a folder.
  await mkdir(worktree.folder, { recursive: true });
  return { worktree: linked, submodules };
}

/**
 * Commits the worktree's present files as its starting point, so that what `worktree_setup` wrote does not count among
 * the task's changes.
 */
export async function commitSetup(worktree: Worktree, env: Environment): Promise<Worktree> {
  const record = requireRecord(worktree, env);
  // After a crash, the files may already hold the task's changes, so this must not happen twice.
  if (record.isSetUp) return record.worktree;
  const git = await openWorktree(record, env);
  const { tree } = await captureFiles(git, { leaveOut: (path) => isCopiedFromCheckout(record, path) });
  const started = await commitNewBase(git, record.worktree, tree, 'Set-up of the worktree');
  await saveIndex(git, env);
  const ignoredUntil = await latestIgnoredChange(git, record);
  await writeRecord({ ...record, worktree: started, ignoredUntil, isSetUp: true }, env);
  return started;
}

async function planWorktree(git: Git, request: WorktreeRequest): Promise<WorktreeRecord> {
  const { snapshot, cwd, taskId, root, leads = [], inherit, env } = request;
  const origin = git.repository;
  const path = join(subagentsFolder(openRoot(root, { home: errandHome(env), env }), leads), taskId);
  const inherited = request.inherited ?? (await changeSetsToInherit(git, inherit, env));
  const worktree: Worktree = {
    origin: origin.top,
    path,
    folder: join(path, relative(origin.top, await realpath(cwd))),
    branch: await errandBranch(git, shortId(taskId)),
    base: await commitChangeSets(git, snapshot.commit, inherited),
  };
  const filters = await filtersFor(git, snapshot, inherited[0] && readRecord(inherited[0].path, env)?.filters);
  return { worktree, origin, snapshot: { ...snapshot, filters: undefined }, inherited, filters, ignoredUntil: 0 };
}

async function register(git: Git, record: WorktreeRecord): Promise<void> {
  const { worktree, origin } = record;
  await git.run(['update-ref', baseRef(worktree), worktree.base]);
  await git.run(['worktree', 'add', '--no-checkout', '-b', worktree.branch, worktree.path, worktree.base], {
    detached: true,
  });
  // git and git-crypt look for these in each worktree's own data.
  for (const name of ['info/sparse-checkout', 'git-crypt'].filter((each) => existsSync(join(origin.gitDir, each)))) {
    await cp(join(origin.gitDir, name), join(repositoryOf(record).gitDir, name), { recursive: true });
  }
}

async function checkOut(git: Git, { worktree, snapshot, filters }: WorktreeRecord): Promise<void> {
  await git.run(['read-tree', '--reset', '-u', worktree.base]);
  // The user's uncommitted files, and the changes of earlier tasks, may lie outside the sparse patterns.
  if (isSparseCheckout(git) && snapshot?.head) await writeOutsideSparsePatterns(git, snapshot.head, worktree.base);
  if (Object.keys(filters?.settings ?? {}).length > 0) await makeIndexNewerThanFiles(git);
}

/** Writes the files that have changed from `from` to `to`, which the index holds, wherever they lie. */
export async function writeOutsideSparsePatterns(git: Git, from: string, to: string): Promise<void> {
  const changes = await treeChanges(git, from, to);
  const paths = changes.filter(({ after }) => after.mode !== ABSENT_MODE).map(({ path }) => path);
  await updateIndex(git, ['--no-skip-worktree'], paths);
  await git.run(['checkout-index', '-f', '-u', '-z', '--stdin'], { input: toStdin(paths) });
}

/** The changed links are part of the starting point, and not of the task's changes. */
async function relocateLinks(git: Git, worktree: Worktree): Promise<Worktree> {
  const changed = await pointLinksAtWorktree(git, worktree);
  if (changed.length === 0) return worktree;
  await git.run(['update-index', '--', ...changed]);
  return commitNewBase(git, worktree, await git.text(['write-tree', '--missing-ok']), 'Links of the worktree');
}

/**
 * Points tracked links at the worktree if they name the checkout by its absolute path, and returns those links.
 * Otherwise a command would run, and write, the user's files.
 */
export async function pointLinksAtWorktree(git: Git, worktree: Worktree): Promise<string[]> {
  const changed: string[] = [];
  for (const file of await indexedWithMode(git, LINK_MODE)) {
    const link = join(worktree.path, file);
    const target = statOf(link)?.isSymbolicLink() ? await readlink(link) : '';
    const moved = relocatePath(target, [[worktree.origin, worktree.path]]);
    if (moved === target) continue;
    await unlink(link);
    await symlink(relative(dirname(link), moved) || '.', link);
    changed.push(file);
  }
  return changed;
}

/** Commits `tree` as the worktree's new base. */
async function commitNewBase(git: Git, worktree: Worktree, tree: string, message: string): Promise<Worktree> {
  if (tree === (await resolveRevision(git, `${worktree.base}^{tree}`))) return worktree;
  const base = await commitTree(git, tree, [worktree.base], message);
  await git.run(['update-ref', `refs/heads/${worktree.branch}`, base]);
  await git.run(['update-ref', baseRef(worktree), base]);
  return { ...worktree, base };
}

/** Undoes whatever has been done to the worktree's index since `saveIndex`. */
export async function restoreIndex({ repository }: Git, env: Environment): Promise<void> {
  const index = join(repository.gitDir, 'index');
  // A command may have left a link here, through which the copy would be written.
  await rm(index, { force: true });
  await copyIndex(recordFile(repository.top, 'index', env), index);
}

export function saveIndex({ repository }: Git, env: Environment): Promise<void> {
  return copyIndex(join(repository.gitDir, 'index'), recordFile(repository.top, 'index', env));
}
