// Whether the settings that a folder holds for an agent program may apply. They can redirect a key, and start hooks and
// MCP servers, so a cloned repository must not get that by merely being worked in.

import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { checkoutAround, locate, projectFolders } from '../../config/projects/locate.ts';
import { readRegistry } from '../../config/projects/registry.ts';
import type { DriverContext } from '../../core/driver.ts';
import { isWithin } from '../../core/paths.ts';
import { shellQuote } from '../../core/text.ts';
import { recordAround } from '../../workspace/worktree/environment.ts';

export { projectFolders };

type TaskPlace = Pick<DriverContext, 'folder' | 'worktree' | 'spec' | 'home' | 'env'>;

/** The paths are those to look up in a program's own list of trusted folders. None is in a worktree of errand's. */
export interface FolderTrust {
  /** The user has trusted the folder in errand, by `errand project add` or `--trust`. */
  trusted: boolean;
  /** The task's folder. For a worktree, this is the same folder in the user's checkout. */
  folder: string;
  /** The top of the checkout that contains `folder`. Undefined outside git. */
  checkout: string | undefined;
  /** The top of the main checkout. It differs from `checkout` if that is a git worktree that the user made. */
  repository: string | undefined;
}

/**
 * Trust covers a folder, its subfolders and its worktrees. It stops at a nested repository, which may be a stranger's.
 * The registered projects are read when the agent starts, so `errand project remove` also holds for a queued task.
 */
export function folderTrust(task: TaskPlace): FolderTrust {
  const copies = foldersUpToCheckout(task);
  const folder = copies.at(-1) ?? task.folder;
  const checkout = checkoutAround(folder);
  const { repository } = locate(folder, []);
  if (checkout && repository) copies.push(join(repository, relative(checkout, folder)));

  const granted = [...readRegistry(task.home).map((project) => project.folder), task.spec.trustedFolder ?? []].flat();
  const trusted = copies.some((copy) =>
    granted.some((top) => isWithin(top, copy) && isWithin(checkoutAround(copy) ?? top, top)),
  );
  return { trusted, folder, checkout, repository };
}

/** The absolute paths at which files with these names exist in the task's `projectFolders`. */
export function findProjectFiles({ folder }: Pick<DriverContext, 'folder'>, names: string[]): string[] {
  return projectFolders(folder)
    .flatMap((place) => names.map((name) => join(place, name)))
    .filter((path) => existsSync(path));
}

/** Warns that the program runs without these files of an untrusted folder. Says nothing if there are none. */
export function warnOfUntrustedFiles(context: DriverContext, paths: string[]): void {
  if (paths.length === 0) return;
  const names = [...new Set(paths)].map((path) => relative(context.folder, path)).join(', ');
  const text = `${context.agent.name} ran without the project's ${names}, because ${untrustedReason(context)}`;
  context.emit({ type: 'warning', text });
}

/** Completes "… because ", with the command that trusts the task's folder. */
export function untrustedReason(task: TaskPlace): string {
  const { folder, checkout = folder } = folderTrust(task);
  // A request from another machine cannot carry `--trust`.
  const otherwise = task.spec.projects ? ' on the worker' : ', or pass --trust for one command';
  return `the folder is not trusted. To allow that, run \`errand project add ${shellQuote(checkout)}\`${otherwise}.`;
}

/** The task's folder, then the folder that it is a copy of, and so on until one is in no worktree of errand's. */
function foldersUpToCheckout({ folder, worktree, env }: Omit<TaskPlace, 'spec' | 'home'>): string[] {
  const around = worktree ?? recordAround(folder, env)?.worktree;
  // A repository that a task has cloned into its worktree is no copy of anything that the user has.
  if (!around || checkoutAround(folder) !== around.path) return [folder];
  return [folder, ...foldersUpToCheckout({ folder: join(around.origin, relative(around.path, folder)), env })];
}
