import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isCheckFile } from '../../core/checks/layouts.ts';
import { statOf } from '../files.ts';
import { openGit } from '../git/open.ts';
import { repositoryAt } from '../git/repository.ts';
import type { CheckedFolder } from './checked-folder.ts';
import { isWrittenSince, type UnversionedFiles } from './unversioned.ts';

/** The tests and fixtures that a submodule or another repository in the folder tracks, and that changed after `since`. */
export async function changedInNestedRepositories(
  { git, env }: CheckedFolder,
  { extras, leftOut }: UnversionedFiles,
  since: number,
): Promise<string[]> {
  const { top } = git.repository;
  const hasChanged = (path: string): boolean =>
    statOf(path) ? isWrittenSince(path, since) : hasChanged(dirname(path));
  const folders = [...extras.map(({ path }) => path), ...leftOut].filter((path) => existsSync(join(top, path, '.git')));
  const changed: string[] = [];
  for (const folder of folders) {
    const repository = repositoryAt(join(top, folder));
    const tracked = repository ? await (await openGit(repository, env)).fields(['ls-files', '-z']) : [];
    const files = tracked.filter(isCheckFile).map((file) => join(folder, file));
    changed.push(...files.filter((file) => hasChanged(join(top, file))));
  }
  return changed;
}
