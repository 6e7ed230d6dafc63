import { relative, sep } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { CACHE_FOLDERS } from '../files.ts';
import { openGit } from '../git/open.ts';
import { isIgnored } from './git-status.ts';
import type { Scan } from './scan.ts';

/** Whether scans like this one pass `path` by: it is outside the folder, ignored by git, or in a cache. */
export async function isUnwatched(path: string, { folder, checkouts }: Scan, env: Environment): Promise<boolean> {
  if (!isWithin(folder, path)) return true;
  const checkout = checkouts.findLast((each) => isWithin(each.folder, path));
  if (checkout) return isIgnored(await openGit(checkout.repository, env), path);
  return relative(folder, path)
    .split(sep)
    .some((name) => CACHE_FOLDERS.has(name));
}
