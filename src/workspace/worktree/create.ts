import { constants } from 'node:fs';
import { cp, mkdir, realpath } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { shortId } from '../../core/text.ts';
import type { Snapshot, Worktree } from '../../core/worktree.ts';
import { statOf } from '../files.ts';
import { captureFiles, copyIndex, foldersAbove, outdateFilteredFiles } from '../git/capture.ts';
import { type Git, openGit } from '../git/open.ts';
import { commitTree, resolveRevision } from '../git/trees.ts';
import { latestIgnoredChange } from './ignored.ts';
import { commitSteps, stepsToInherit } from './inherit.ts';
import { withLock } from './lock.ts';
import {
  baseRef,
  lockOf,
  readRecord,
  recordFile,
  repositoryOf,
  requireRecord,
  type WorktreeRecord,
  writeRecord,
} from './records.ts';
import { erase } from './remove.ts';
import { repositoryAround } from './snapshot.ts';
import { isPresent } from './work.ts';

interface WorktreeRequest {
  snapshot: Snapshot;
  cwd: string;
  taskId: string;
  home: string;
  /** Ignored files to copy, as git pathspecs. */
  include: string[];
  /** The worktrees of the tasks that this one comes after, removed ones included. */
  inherit: Worktree[];
  env: Environment;
}

/** Makes a task's worktree, or gives the one that it already has. */
export async function createWorktree(request: WorktreeRequest): Promise<Worktree> {
  const { snapshot, cwd, taskId, home, include, inherit, env } = request;
  await mkdir(join(home, 'worktrees'), { recursive: true, mode: 0o700 });
  const path = join(await realpath(home), 'worktrees', taskId);
  const existing = await readRecord(path);
  if (existing && isPresent(existing)) return existing.worktree;

  const origin = repositoryAround(snapshot.origin);
  const git = await openGit(origin, env);
  const inherited = await stepsToInherit(git, inherit, env);
  // A branch called `errand` leaves no room for any under `errand/`.
  const separator = (await resolveRevision(git, 'refs/heads/errand')) ? '-' : '/';
  const worktree: Worktree = {
    origin: origin.top,
    path,
    folder: join(path, relative(origin.top, await realpath(cwd))),
    branch: `errand${separator}${shortId(taskId)}`,
    base: await commitSteps(git, snapshot.commit, inherited),
  };
  const draft = { worktree, origin, inherited };

  await mkdir(dirname(recordFile(path, 'json')), { recursive: true, mode: 0o700 });
  await withLock(lockOf(origin), () => register(git, draft, env));
  await checkOut(draft, snapshot.commit, env);
  await copyIgnored(git, include, path);
  // git keeps no empty or ignored folder, and the task may have been started in one.
  await mkdir(worktree.folder, { recursive: true });
  const ignoredUntil = include.length > 0 ? await latestIgnoredChange(await openGit(repositoryOf(draft), env)) : 0;
  await writeRecord({ ...draft, ignoredUntil });
  return worktree;
}

/** Makes the worktree's files as they are now the starting point, so that what set it up is not the task's work. */
export async function markStart(worktree: Worktree, env: Environment): Promise<Worktree> {
  const record = await requireRecord(worktree);
  // After a crash, the files may already hold the task's work.
  if (record.isSetUp) return record.worktree;
  const git = await openGit(repositoryOf(record), env);
  const { tree } = await captureFiles(git);
  let { base } = record.worktree;
  if (tree !== (await resolveRevision(git, `${base}^{tree}`))) {
    base = await commitTree(git, tree, [base], 'Set-up of the worktree');
    await git.run(['update-ref', `refs/heads/${worktree.branch}`, base]);
    await git.run(['update-ref', baseRef(worktree), base]);
  }
  await keepIndex(git);
  const started = { ...record.worktree, base };
  await writeRecord({ ...record, worktree: started, ignoredUntil: await latestIgnoredChange(git), isSetUp: true });
  return started;
}

type Draft = Omit<WorktreeRecord, 'ignoredUntil'>;

async function register(git: Git, draft: Draft, env: Environment): Promise<void> {
  const { worktree } = draft;
  // This ref comes first, so it shows that a crash cut an earlier attempt short, before any agent ran.
  if (await resolveRevision(git, baseRef(worktree))) await erase(draft, env);
  await git.run(['update-ref', baseRef(worktree), worktree.base]);
  try {
    await git.run(['worktree', 'add', '--no-checkout', '-b', worktree.branch, worktree.path, worktree.base]);
  } catch (error) {
    await git.run(['update-ref', '-d', baseRef(worktree)]);
    throw error;
  }
}

/** The user's filters see the caller's files only: inherited ones are stored as they are, with an agent's attributes. */
async function checkOut(draft: Draft, snapshot: string, env: Environment): Promise<void> {
  const repository = repositoryOf(draft);
  const git = await openGit(repository, env, { userFilters: true });
  await git.run(['read-tree', '--reset', '-u', snapshot]);
  await outdateFilteredFiles(git);
  const { base } = draft.worktree;
  if (base !== snapshot) await (await openGit(repository, env)).run(['read-tree', '--reset', '-u', base]);
  await keepIndex(git);
}

function keepIndex({ repository }: Git): Promise<void> {
  return copyIndex(join(repository.gitDir, 'index'), recordFile(repository.top, 'index'));
}

async function copyIgnored(git: Git, pathspecs: string[], to: string): Promise<void> {
  if (pathspecs.length === 0) return;
  for (const file of await git.fields(['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...pathspecs])) {
    // An inherited link in place of a folder would lead the copy out of the worktree.
    if (foldersAbove(file).some((folder) => statOf(join(to, folder))?.isSymbolicLink())) continue;
    await cp(join(git.repository.top, file), join(to, file), {
      recursive: true,
      force: false,
      verbatimSymlinks: true,
      mode: constants.COPYFILE_FICLONE,
    });
  }
}
