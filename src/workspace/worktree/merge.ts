import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import type { Worktree } from '../../core/worktree.ts';
import { type Git, openGit } from '../git/open.ts';
import type { Repository } from '../git/repository.ts';
import { applySteps } from './apply.ts';
import { listIgnored } from './ignored.ts';
import { stillWanted } from './inherit.ts';
import { findLeftovers } from './leftovers.ts';
import { withLock } from './lock.ts';
import { baseRef, lockOf, readRecord, type Step, type WorktreeRecord, writeRecord } from './records.ts';
import { removeWorktree } from './remove.ts';
import { gone, type Result, skipped } from './results.ts';
import { isPresent, readWork, stepOf } from './work.ts';

/**
 * Applies the work, and whatever it inherited that has not been merged yet, to the origin's files. `written` are the
 * files that the task is known to have modified, which are never taken for build output.
 */
export async function mergeWorktree(worktree: Worktree, env: Environment, written: string[] = []): Promise<Result> {
  const { path, folder } = worktree;
  const known = await readRecord(path);
  if (!known) return gone(path, known);
  const checkout = await nearestCheckout(known.origin);
  if (!checkout) return skipped(`The checkout ${known.origin.top} is gone.`);
  const authored = written.map((file) => relative(path, join(folder, file)));
  return withLock(lockOf(checkout), async () => {
    const record = await readRecord(path);
    return record && isPresent(record) ? merge(record, checkout, authored, env) : gone(path, record);
  });
}

/** A worktree made from another task's goes where that one came from, once that one has been removed. */
async function nearestCheckout(origin: Repository): Promise<Repository | undefined> {
  if (existsSync(origin.top) && existsSync(origin.gitDir)) return origin;
  const outer = await readRecord(origin.top);
  return outer && nearestCheckout(outer.origin);
}

async function merge(record: WorktreeRecord, checkout: Repository, authored: string[], env: Environment) {
  const work = await readWork(record, env);
  const own = await stepOf(record, work);
  const leftovers = await findLeftovers(record, work, authored);
  const inherited = await stillWanted(record.inherited, record.origin);
  const steps = [...inherited.map(({ step }) => step), { ...own, base: record.merged ?? own.base }];
  const applied = await applySteps(await openGit(checkout, env), steps);
  if (applied.state === 'conflict') return applied;

  for (const { step, owner } of inherited) if (owner) await markMerged(work.git, owner, step);
  const merged = await markMerged(work.git, record, own);
  if (leftovers.length > 0) {
    const message = `The worktree is kept until it is discarded, because it also holds ${leftovers.join('; ')}.`;
    return { ...applied, message, ...(applied.files.length === 0 && { state: 'unchanged' as const }) };
  }
  const output = await listIgnored(work.git, record.ignoredUntil);
  await removeWorktree(merged, 'merged', env);
  if (output.length === 0) return applied;
  return { ...applied, message: `Its ignored build output was removed (${oneLine(output.join(', '), 200)}).` };
}

async function markMerged(git: Git, record: WorktreeRecord, { work }: Step): Promise<WorktreeRecord> {
  const merged = { ...record, merged: work };
  await writeRecord(merged);
  // A later merge of the same worktree starts from this commit, which has `base` as its parent.
  if (isPresent(record)) await git.run(['update-ref', baseRef(record.worktree), work]);
  return merged;
}
