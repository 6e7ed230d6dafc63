import { basename } from 'node:path';
import type { DiffOptions } from '../../core/delegation.ts';
import type { Environment } from '../../core/settings.ts';
import type { FileStat } from '../../core/views.ts';
import type { Worktree } from '../../core/worktree.ts';
import type { Git } from '../git/open.ts';
import { changedFiles } from '../git/trees.ts';
import { type ActionResult, skippedAsGone } from './actions.ts';
import { pendingChangeSets } from './base.ts';
import { inPlainText, isPresent, readChanges, type WorktreeChanges } from './changes.ts';
import { digestOf } from './digest.ts';
import { readRecord } from './records.ts';
import { findUnmergeable } from './unmergeable.ts';

const DIFF_TREE = ['diff-tree', '-r', '-M', '--no-ext-diff', '--no-textconv'];

/** By the first letter of git's status. Any other letter is a change of content, mode or type. */
const CHANGE_NAMES: Record<string, FileStat['change']> = { A: 'added', D: 'deleted', R: 'renamed' };

/**
 * Shows the task's own changes and, apart from them, the inherited ones that a merge would bring too. Inherited changes
 * carry the id of the task that made their worktree.
 */
export async function diffWorktree(
  { path }: Worktree,
  env: Environment,
  options: DiffOptions = {},
): Promise<ActionResult> {
  const record = readRecord(path, env);
  if (!record || !isPresent(record)) return skippedAsGone(path, record);
  const changes = await readChanges(record, env);
  const [own, digest, { unmergeable }] = await Promise.all([
    readDiff(changes, options),
    digestOf(record, changes, env),
    findUnmergeable(record, changes, env),
  ]);

  const inherited: NonNullable<ActionResult['inherited']> = [];
  for (const { changeSet } of pendingChangeSets(record.inherited, record.origin, env)) {
    const { files, ...shown } = await readDiff({ ...changes, base: changeSet.base, tree: changeSet.work }, options);
    if (files.length > 0) inherited.push({ task_id: basename(changeSet.path), ...shown });
  }
  return {
    state: own.files.length > 0 ? 'changed' : 'unchanged',
    ...own,
    ...(inherited.length > 0 && { inherited }),
    digest,
    ...(unmergeable.length > 0 && { message: `The worktree also holds ${unmergeable.join('; ')}.` }),
  };
}

function readDiff(changes: WorktreeChanges, options: DiffOptions) {
  return inPlainText(changes, async (git, from, to) => {
    const [files, stat, patch] = await Promise.all([
      changedFiles(git, from, to),
      readStat(git, from, to),
      options.stat ? undefined : git.run([...DIFF_TREE, '-p', from, to]),
    ]);
    return { files, stat, ...(patch && { diff: patch.stdout.toString() }) };
  });
}

/** git lists every file with its status, and then every file again, in the same order, with its line counts. */
async function readStat(git: Git, from: string, to: string): Promise<FileStat[]> {
  const fields = (await git.fields([...DIFF_TREE, '-z', '--raw', '--numstat', from, to])).reverse();
  const next = () => fields.pop() ?? '';

  const files: Omit<FileStat, 'added' | 'deleted'>[] = [];
  while (fields.at(-1)?.startsWith(':')) {
    const status = next().split(' ').at(-1) ?? '';
    const change = CHANGE_NAMES[status.charAt(0)] ?? 'changed';
    const oldPath = change === 'renamed' ? { from: next() } : {};
    files.push({ path: next(), change, ...oldPath });
  }
  return files.map((file) => {
    const [added = null, deleted = null] = next()
      .split('\t', 2)
      .map((count) => (count === '-' ? null : Number(count)));
    // The counts of a renamed file are followed by its two paths.
    if (file.change === 'renamed') fields.splice(-2);
    return { ...file, added, deleted };
  });
}
