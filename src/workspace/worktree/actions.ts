import { existsSync } from 'node:fs';
import type { Environment } from '../../core/settings.ts';
import type { WorktreeResult } from '../../core/views.ts';
import type { Worktree } from '../../core/worktree.ts';
import { type Git, openGit } from '../git/open.ts';
import { changedFiles } from '../git/trees.ts';
import { applySteps } from './apply.ts';
import { listIgnored } from './ignored.ts';
import { commitsMade, findLeftovers } from './leftovers.ts';
import { withLock } from './lock.ts';
import { baseRef, lockOf, readRecord, type Step, type WorktreeRecord, writeRecord } from './records.ts';
import { removeWorktree } from './remove.ts';
import { isPresent, readWork, stepOf } from './work.ts';

type Result = Omit<WorktreeResult, 'task_id'>;

const WHY_GONE = {
  merged: 'It is already merged.',
  discarded: 'It was discarded.',
  unchanged: 'It changed nothing, so its worktree was removed.',
};

/** Removes a worktree that holds no work. True if it is kept, as it is when that cannot be told. */
export async function settleWorktree({ path }: Worktree, env: Environment): Promise<boolean> {
  const record = await readRecord(path);
  if (!record || !isPresent(record)) return existsSync(path);
  if (await holdsWork(record, env).catch(() => true)) return true;
  await withLock(lockOf(record.origin), () => removeWorktree(record, 'unchanged', env));
  return false;
}

/** The task's own work, without what it inherited. */
export async function diffWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = await readRecord(path);
  if (!record || !isPresent(record)) return gone(path, record);
  const work = await readWork(record, env);
  const { git, tree } = work;
  const { base } = record.worktree;
  const [files, diff, leftovers] = await Promise.all([
    changedFiles(git, base, tree),
    git.run(['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv', base, tree]),
    findLeftovers(record, work),
  ]);
  const note = leftovers.length > 0 && { message: `The worktree also holds ${leftovers.join('; ')}.` };
  return { state: files.length > 0 ? 'changed' : 'unchanged', files, diff: diff.stdout.toString(), ...note };
}

/** Applies the work, and whatever it inherited that has not been merged yet, to the origin's files. */
export async function mergeWorktree({ path, origin }: Worktree, env: Environment): Promise<Result> {
  const known = await readRecord(path);
  if (!known) return gone(path, known);
  if (!existsSync(origin) || !existsSync(known.origin.gitDir)) return skipped(`The checkout ${origin} is gone.`);
  return withLock(lockOf(known.origin), async () => {
    const record = await readRecord(path);
    return record && isPresent(record) ? merge(record, env) : gone(path, record);
  });
}

/** Deletes the worktree and its branch, whatever they hold. */
export async function discardWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = await readRecord(path);
  if (!record || (record.removed && !existsSync(path))) return gone(path, record);
  const files = await ownFiles(record, env).catch(() => []);
  const remove = () => removeWorktree(record, 'discarded', env);
  await (existsSync(record.origin.commonDir) ? withLock(lockOf(record.origin), remove) : remove());
  return { state: 'discarded', files };
}

async function merge(record: WorktreeRecord, env: Environment): Promise<Result> {
  const work = await readWork(record, env);
  const own = await stepOf(record, work);
  const leftovers = await findLeftovers(record, work);
  const inherited = await unmerged(record);
  const steps = [...inherited.map(({ step }) => step), { ...own, base: record.merged ?? own.base }];
  const applied = await applySteps(await openGit(record.origin, env), steps);
  if ('conflicts' in applied) return { state: 'conflict', files: applied.conflicts };

  for (const { step, owner } of inherited) if (owner) await markMerged(work.git, owner, step);
  const merged = await markMerged(work.git, record, own);
  if (leftovers.length === 0) {
    await removeWorktree(merged, 'merged', env);
    return { state: 'merged', files: applied.files };
  }
  const message = `The worktree is kept until it is discarded, because it also holds ${leftovers.join('; ')}.`;
  return { state: applied.files.length > 0 ? 'merged' : 'unchanged', files: applied.files, message };
}

async function markMerged(git: Git, record: WorktreeRecord, { work }: Step): Promise<WorktreeRecord> {
  const merged = { ...record, merged: work };
  await writeRecord(merged);
  // A later merge of the same worktree starts from this commit, which has `base` as its parent.
  if (isPresent(record)) await git.run(['update-ref', baseRef(record.worktree), work]);
  return merged;
}

/** Applied a second time, an inherited step would undo, or conflict with, what has been built on it since. */
async function unmerged({ inherited, origin }: WorktreeRecord): Promise<{ step: Step; owner?: WorktreeRecord }[]> {
  const steps = await Promise.all(
    inherited.map(async (step) => {
      const owner = await readRecord(step.path);
      return { step, owner: owner?.origin.top === origin.top ? owner : undefined };
    }),
  );
  return steps.filter(({ owner }) => !owner?.merged);
}

async function holdsWork(record: WorktreeRecord, env: Environment): Promise<boolean> {
  if ((await commitsMade(record)).length > 0) return true;
  const work = await readWork(record, env);
  if ((await changedFiles(work.git, record.worktree.base, work.tree)).length > 0) return true;
  // With no other change, even a build's output may be what the task was for.
  if ((await listIgnored(work.git, record.ignoredUntil)).length > 0) return true;
  return (await findLeftovers(record, work)).length > 0;
}

async function ownFiles(record: WorktreeRecord, env: Environment): Promise<string[]> {
  const { git, tree } = await readWork(record, env);
  return changedFiles(git, record.worktree.base, tree);
}

function gone(path: string, record: WorktreeRecord | undefined): Result {
  return skipped(record?.removed ? WHY_GONE[record.removed] : `The worktree ${path} is gone.`);
}

function skipped(message: string): Result {
  return { state: 'skipped', files: [], message };
}
