import { join } from 'node:path';
import { CACHE_FOLDERS, statOf } from '../files.ts';
import type { Git } from '../git/open.ts';
import type { WorktreeRecord } from './records.ts';
import { isSupplied } from './work.ts';

/** The ignored files that the task has written, apart from caches and dependencies. */
export async function listIgnored(git: Git, record: WorktreeRecord): Promise<string[]> {
  const files = await git.fields(['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...exclusions(record)]);
  return files.filter((file) => changedAt(git, file) > record.ignoredUntil && !isSupplied(record, file));
}

/** When an ignored file last changed, by the file system's own clock. */
export async function latestIgnoredChange(git: Git, record: WorktreeRecord): Promise<number> {
  return (await listIgnored(git, record)).reduce((latest, file) => Math.max(latest, changedAt(git, file)), 0);
}

function exclusions({ supplies }: WorktreeRecord): string[] {
  return [
    ...[...CACHE_FOLDERS].map((folder) => `:(exclude,glob)**/${folder}/**`),
    ...(supplies?.dependencies ?? []).map((path) => `:(exclude,literal)${path}`),
  ];
}

function changedAt({ repository }: Git, file: string): number {
  return statOf(join(repository.top, file))?.ctimeMs ?? Date.now();
}
