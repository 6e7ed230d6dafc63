import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { codeOf } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { listSubmodules } from '../changes/git-status.ts';
import { captureFiles, withIndexCopy, withOwnObjects } from '../git/capture.ts';
import { configuredFilters } from '../git/filters.ts';
import { type Git, openGit } from '../git/open.ts';
import { type Repository, repositoryAt } from '../git/repository.ts';
import { resolveRevision } from '../git/trees.ts';
import type { Submodule, WorktreeRecord } from './records.ts';

/**
 * The git data that is copied from the user's submodule. Objects are shared through git's alternates instead. `refs`
 * comes before `packed-refs`, so that a ref which git packs meanwhile is in one of the two.
 */
const COPIED_DATA = ['config', 'shallow', 'hooks', 'info', 'git-crypt', 'reftable', 'refs', 'packed-refs'];

interface FillOptions {
  env: Environment;
  signal?: AbortSignal;
  report(step: string): void;
}

/**
 * Fills each submodule of a new worktree that is filled in the user's `checkout`, at any depth and with the user's
 * uncommitted edits. Nothing is fetched. Each submodule becomes a repository of its own, whose git data is deleted
 * along with the worktree's.
 */
export async function fillSubmodules(git: Git, checkout: string, options: FillOptions): Promise<Submodule[]> {
  const { top, gitDir } = git.repository;
  if (!existsSync(join(checkout, '.gitmodules'))) return [];
  const filled: Submodule[] = [];
  for (const folder of await listSubmodules(git, top)) {
    const path = relative(top, folder);
    const source = repositoryAt(join(checkout, path));
    if (!source || !existsSync(folder)) continue;
    options.report(`filling the submodule ${path}`);
    const data = join(gitDir, 'modules', path);
    filled.push(...(await cloneSubmodule(source, { top: folder, gitDir: data, commonDir: data }, options)));
  }
  return filled;
}

async function cloneSubmodule(source: Repository, repository: Repository, options: FillOptions): Promise<Submodule[]> {
  const { env, signal } = options;
  const { top, gitDir } = repository;
  const original = await openGit(source, env, { signal });
  const head = await resolveRevision(original, 'HEAD');
  if (head === undefined) return [];
  const filters = configuredFilters(original);
  const borrowing = await withOwnObjects(original.with({ filters }), join(gitDir, 'objects'));
  const { tree } = await withIndexCopy(borrowing, join(source.gitDir, 'index'), captureFiles);

  await copyGitData(source, gitDir);
  await writeFile(join(top, '.git'), `gitdir: ${gitDir}\n`);
  const git = await openGit(repository, env, { filters, signal });
  await git.run(['config', '--local', 'core.worktree', top]);
  await git.run(['update-ref', '--no-deref', 'HEAD', head]);
  await git.run(['read-tree', '--reset', '-u', tree]);
  // The user's uncommitted edits stay uncommitted, so that the submodule is at the commit that the project names.
  await git.run(['read-tree', '--reset', head]);
  return [{ repository, filters, head, tree }, ...(await fillSubmodules(git, source.top, options))];
}

/** Gives `gitDir` the settings, refs and HEAD of `source`, and none of its objects. */
export async function copyGitData(source: Repository, gitDir: string): Promise<void> {
  await mkdir(join(gitDir, 'refs'));
  const shared = COPIED_DATA.map((name) => [source.commonDir, name] as const);
  const own = ['HEAD', 'info/sparse-checkout'].map((name) => [source.gitDir, name] as const);
  for (const [folder, name] of [...shared, ...own]) await copyWhatRemains(join(folder, name), join(gitDir, name));
}

/** Other tasks make and delete refs all the time, and `cp` gives up at the first file that has gone. */
async function copyWhatRemains(from: string, to: string): Promise<void> {
  try {
    const stats = await stat(from);
    await mkdir(stats.isDirectory() ? to : dirname(to), { recursive: true });
    if (stats.isFile()) await copyFile(from, to);
    const names = stats.isDirectory() ? await readdir(from) : [];
    for (const name of names.filter((each) => !each.endsWith('.lock')))
      await copyWhatRemains(join(from, name), join(to, name));
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
}

/** The submodules that the task has changed. A merge cannot carry those changes, which belong to another repository. */
export async function editedSubmodules({ worktree, submodules = [] }: WorktreeRecord, env: Environment) {
  const edited: string[] = [];
  for (const submodule of submodules.filter(({ repository }) => existsSync(join(repository.top, '.git')))) {
    if (await isEdited(submodule, env).catch(() => true))
      edited.push(relative(worktree.path, submodule.repository.top));
  }
  return edited;
}

async function isEdited({ repository, filters, head, tree }: Submodule, env: Environment): Promise<boolean> {
  const git = await openGit(repository, env, { filters });
  const [now, commits] = await Promise.all([
    withIndexCopy(git, join(repository.gitDir, 'index'), captureFiles),
    git.text(['log', '--walk-reflogs', '--format=%H', 'HEAD', '--']),
  ]);
  return now.tree !== tree || commits.split('\n').some((commit) => commit !== '' && commit !== head);
}
