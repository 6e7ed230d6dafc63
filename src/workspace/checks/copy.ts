// Makes a throwaway copy of a task's folder, in which a check can run on other files than the task's own. To the rest of
// errand it looks like a worktree, so it gets dependencies, variables and a sandbox in the same way. git knows nothing
// of it: it is a repository of its own, which only borrows the objects of the original.
import { constants, existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errandHome } from '../../config/home.ts';
import type { Settings } from '../../core/settings.ts';
import { deleteAll } from '../../processes/folders.ts';
import { openRoot } from '../../processes/worktree-roots.ts';
import { statOf } from '../files.ts';
import { foldersAbove } from '../git/capture.ts';
import { type Git, openGit } from '../git/open.ts';
import { resolveRevision } from '../git/trees.ts';
import { isSparseCheckout } from '../worktree/changes.ts';
import { pathMappingsOf } from '../worktree/environment.ts';
import { savedAttributes } from '../worktree/filters.ts';
import { cloneFolder } from '../worktree/prepare/clone.ts';
import { relocateCopy } from '../worktree/prepare/copy.ts';
import { copyDependencies } from '../worktree/prepare/dependencies.ts';
import { recordsFolder, requireRecord, type WorktreeRecord, writeRecord } from '../worktree/records.ts';
import { relocateText } from '../worktree/relocate.ts';
import { copyGitData } from '../worktree/submodules.ts';
import type { CheckedFolder } from './checked-folder.ts';
import type { FileSet } from './comparison.ts';
import { claimCopy, removeCopy } from './storage.ts';

export interface CheckCopy {
  record: WorktreeRecord;
  /** What the original has and the copy lacks. Paths start at the top of the checkout. */
  lacks: string[];
  remove(): Promise<void>;
}

interface CopyRequest {
  id: string;
  command: string;
  settings: Pick<Settings, 'worktree_root' | 'worktree_dependencies'>;
  signal: AbortSignal;
}

/** A failure leaves nothing behind. */
export async function makeCopy(source: CheckedFolder, files: FileSet, request: CopyRequest): Promise<CheckCopy> {
  const { env } = source;
  const { id, command, settings, signal } = request;
  const home = errandHome(env);
  const origin = source.git.repository;
  const path = join(openRoot(settings.worktree_root, { home, env }), id);
  const worktree = { origin: origin.top, path, folder: join(path, source.subfolder), branch: '', base: files.tree };
  const remove = () => removeCopy(home, path, env);
  await claimCopy(home, path);
  try {
    await mkdir(path, { mode: 0o700 });
    await mkdir(recordsFolder(env), { recursive: true, mode: 0o700 });
    await writeRecord({ worktree, origin, inherited: [], ignoredUntil: 0 }, env);
    const versioned = await checkOut(source, files, path, signal);
    await mkdir(worktree.folder, { recursive: true });
    const wanted = { worktree_dependencies: ['auto', ...settings.worktree_dependencies], worktree_include: [] };
    const warnings = await copyDependencies(worktree, { settings: wanted, check: command, env, signal });
    const record = requireRecord(worktree, env);
    const incomplete = await copyExtras(source, files, record, signal);
    for (const file of files.restored.filter((each) => !versioned.has(each) && isReachable(path, each))) {
      await rm(join(path, file), { force: true });
    }
    for (const folder of files.unversioned.emptyFolders.filter((each) => isReachable(path, each))) {
      if (!statOf(join(path, folder))) await mkdir(join(path, folder), { recursive: true });
    }
    if (warnings.some((text) => text.includes(' is incomplete'))) incomplete.push(...files.unversioned.dependencies);
    return { record, lacks: [...files.unversioned.leftOut, ...incomplete], remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

/** Writes the files of the tree, and returns their paths. */
async function checkOut(source: CheckedFolder, files: FileSet, top: string, signal: AbortSignal): Promise<Set<string>> {
  const { env, worktree } = source;
  const origin = source.git.repository;
  const gitDir = join(top, '.git');
  const borrowFrom = (folder: string) => writeFile(join(gitDir, 'objects/info/alternates'), `${folder}\n`);
  await mkdir(join(gitDir, 'objects/info'), { recursive: true });
  await copyGitData(origin, gitDir);
  await borrowFrom(source.objects);
  const options = { filters: worktree?.filters, attributesFile: savedAttributes(origin.top, env), signal };
  const git = await openGit({ top, gitDir, commonDir: gitDir }, env, options);
  await git.run(['config', '--local', 'core.worktree', top]);
  await git.run(['config', '--local', 'core.bare', 'false']);
  await git.run(['config', '--local', 'lfs.storage', join(origin.commonDir, 'lfs')]);
  const sparse = git.with({ sparse: isSparseCheckout(source.git) });
  await sparse.run(['read-tree', '--reset', '-u', files.tree]);
  const versioned = new Set(await git.fields(['ls-files', '-z']));
  if (!worktree) await copyFilteredFiles(git, origin.top, files);
  await relocateAbsolutePaths(git, origin.top);

  // What is uncommitted in the original is uncommitted in the copy, for a check that asks git.
  const head = files.head ?? (await resolveRevision(git, 'HEAD'));
  if (head) await git.run(['update-ref', 'HEAD', head]);
  await sparse.run(['read-tree', ...(head ? ['--reset', head] : ['--empty'])]);
  // The check's sandbox hides errand's home, where the objects of uncommitted files are.
  await (source.isRepository ? borrowFrom(join(origin.commonDir, 'objects')) : deleteAll(gitDir));
  return versioned;
}

/** A script that starts with `cd` and the project's absolute path would leave the copy, and run the original's files. */
async function relocateAbsolutePaths(git: Git, original: string): Promise<void> {
  const { top } = git.repository;
  for (const file of await git.fields(['grep', '-z', '-l', '-I', '-F', '-e', original], { allow: [1] })) {
    if (!isReachable(top, file) || !statOf(join(top, file))?.isFile()) continue;
    const text = await readFile(join(top, file), 'utf8');
    if (!text.includes('\ufffd')) await writeFile(join(top, file), relocateText(text, [[original, top]]));
  }
}

/** No filter runs for a task that works in place, so a file that needs one, such as Git LFS, is taken from the disk. */
async function copyFilteredFiles(git: Git, original: string, { restored }: FileSet): Promise<void> {
  const { top } = git.repository;
  for (const file of await git.fields(['ls-files', '-z', '--', ':(exclude,attr:!filter)'])) {
    const isPlainIn = (folder: string) => isReachable(folder, file) && statOf(join(folder, file))?.isFile();
    if (restored.includes(file) || !isPlainIn(original) || !isPlainIn(top)) continue;
    await copyFile(join(original, file), join(top, file), constants.COPYFILE_FICLONE);
  }
}

/** Copies the ignored files and the submodules, and returns those that could not be copied whole. */
async function copyExtras({ env }: CheckedFolder, files: FileSet, record: WorktreeRecord, signal: AbortSignal) {
  const { origin, path: top } = record.worktree;
  const incomplete: string[] = [];
  for (const { path } of files.unversioned.extras.filter((extra) => isReachable(top, extra.path))) {
    const source = join(origin, path);
    const target = join(top, path);
    const isSubmodule = existsSync(join(source, '.git'));
    if (isSubmodule) await deleteAll(target);
    if (statOf(target)) continue;
    await mkdir(dirname(target), { recursive: true });
    const copy = { source, target, draft: target };
    if (await cloneFolder(copy, { env, signal, counted: () => {} })) incomplete.push(path);
    if (!statOf(target)) continue;
    // A submodule's `.git` file leads to the original's git data, which a check must not change.
    if (statOf(target)?.isDirectory() && statOf(join(target, '.git'))?.isFile()) await rm(join(target, '.git'));
    await relocateCopy(copy, pathMappingsOf(record));
  }
  return incomplete;
}

/** Whether no link or file stands above the path. errand runs outside the sandbox, and must not write through a link. */
function isReachable(top: string, path: string): boolean {
  return foldersAbove(path).every((folder) => statOf(join(top, folder))?.isDirectory() ?? true);
}
