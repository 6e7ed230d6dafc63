import { createHash } from 'node:crypto';
import type { Environment } from '../../core/settings.ts';
import { treeChanges } from '../git/trees.ts';
import type { WorktreeChanges } from './changes.ts';
import { readRecord, type WorktreeRecord } from './records.ts';

/**
 * Names exactly what a merge of the worktree would bring, so that a reviewer can insist on what they saw. The first half
 * names the task's own changes, and the second half those that it inherited.
 */
export async function digestOf(record: WorktreeRecord, changes: WorktreeChanges, env: Environment): Promise<string> {
  // Inherited changes still count once they are merged. Otherwise merging a chain in order would outdate its own digests.
  const inherited = record.inherited.filter(({ path }) => {
    const owner = readRecord(path, env);
    return owner?.merged !== undefined || owner?.removed !== 'discarded';
  });
  return (await digestOfOwnChanges(changes)) + hash(inherited.map(({ work }) => work));
}

/** The first half of the worktree's digest. */
export async function digestOfOwnChanges({ git, base, tree }: WorktreeChanges): Promise<string> {
  return hash(await treeChanges(git, base, tree));
}

function hash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);
}
