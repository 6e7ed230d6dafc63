import { join } from 'node:path';
import { CACHE_FOLDERS, statOf } from '../files.ts';
import type { Git } from '../git/open.ts';

const BUILD_FOLDER = /(^|\/)(dist|build|target|coverage|obj|[^/]+\.egg-info)\//;
const BUILD_FILE = /\.(log|pyc|o|class|tsbuildinfo|coverage|eslintcache|DS_Store)$/;

/** The ignored files outside caches that changed after `since`. */
export async function listIgnored(git: Git, since = 0): Promise<string[]> {
  const caches = [...CACHE_FOLDERS].map((folder) => `:(exclude,glob)**/${folder}/**`);
  const files = await git.fields(['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...caches]);
  return files.filter((file) => changedAt(git, file) > since);
}

/** When an ignored file last changed, by the file system's own clock. */
export async function latestIgnoredChange(git: Git): Promise<number> {
  return (await listIgnored(git)).reduce((latest, file) => Math.max(latest, changedAt(git, file)), 0);
}

export function isBuildOutput(file: string): boolean {
  return BUILD_FOLDER.test(file) || BUILD_FILE.test(file);
}

function changedAt({ repository }: Git, file: string): number {
  return statOf(join(repository.top, file))?.ctimeMs ?? Date.now();
}
