import { accessSync, constants, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { statOf } from '../files.ts';
import { captureFiles, foldersAbove, onDisk, type RawPath, rawFields, withIndexCopy } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { changedFiles, mergeTrees } from '../git/trees.ts';
import type { Step } from './records.ts';
import type { Result } from './results.ts';

/** Adds steps to a checkout's files, three-way, as uncommitted changes. On a conflict it changes nothing. */
export function applySteps(checkout: Git, steps: Step[]): Promise<Result> {
  return withIndexCopy(checkout, join(checkout.repository.gitDir, 'index'), async (git) => {
    const { tree: current } = await captureFiles(git, await filesInTheWay(git, steps));
    let merged = current;
    for (const step of steps) {
      const merge = await mergeTrees(git, merged, step);
      if ('conflicts' in merge) return { state: 'conflict', files: merge.conflicts };
      merged = merge.tree;
    }
    const files = await changedFiles(git, current, merged);
    // git would write the others first, and leave the merge half done.
    const locked = files.filter((file) => !isReplaceable(join(git.repository.top, file)));
    if (locked.length > 0) return { state: 'conflict', files: locked, message: 'You may not write in their folders.' };
    // git checks that no file has changed since the capture before it writes the first.
    await git.run(['read-tree', '-m', '-u', current, merged]);
    return { state: 'merged', files };
  });
}

function isReplaceable(path: string): boolean {
  const folder = dirname(path);
  if (!statOf(folder)?.isDirectory()) return isReplaceable(folder);
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** What lies where the steps add files. git would overwrite it without a word if it is ignored. */
async function filesInTheWay(git: Git, steps: Step[]): Promise<RawPath[]> {
  const listings = await Promise.all(
    steps.map(({ base, work }) =>
      rawFields(git, ['diff-tree', '-z', '-r', '--name-only', '--diff-filter=A', base, work]),
    ),
  );
  return listings.flat().flatMap((path) => {
    const obstacle = foldersAbove(path).find((folder) => statOf(onDisk(git, folder))?.isDirectory() === false);
    return obstacle ? [obstacle] : filesAt(git, path);
  });
}

function filesAt(git: Git, path: RawPath): RawPath[] {
  const stats = statOf(onDisk(git, path));
  if (!stats?.isDirectory()) return stats ? [path] : [];
  return readdirSync(onDisk(git, path), 'latin1').flatMap((name) => filesAt(git, `${path}/${name}`));
}
