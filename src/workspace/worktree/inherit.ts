import { ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { decoded } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import type { Repository } from '../git/repository.ts';
import { commitTree, mergeTrees } from '../git/trees.ts';
import { readRecord, type Step, type WorktreeRecord } from './records.ts';
import { isPresent, readWork, stepOf } from './work.ts';

/**
 * The work of these worktrees and all that they inherited, each once, oldest first. Another repository's is left out,
 * and so is what the checkout already has.
 */
export async function stepsToInherit(git: Git, worktrees: Worktree[], env: Environment): Promise<Step[]> {
  const steps = new Map<string, Step>();
  for (const { path } of worktrees) {
    const record = readRecord(path, env);
    if (record?.origin.commonDir !== git.repository.commonDir) continue;
    for (const step of record.inherited) if (!steps.has(step.path)) steps.set(step.path, step);
    if (isPresent(record)) steps.set(path, await stepOf(record, await readWork(record, env)));
    else if (record.merged) steps.set(path, { path, base: `${record.merged}^`, work: record.merged });
  }
  return stillWanted([...steps.values()], git.repository, env).map(({ step }) => step);
}

/** Applied a second time, a merged step would undo, or conflict with, what has been built on it since. */
export function stillWanted(
  steps: Step[],
  checkout: Repository,
  env: Environment,
): { step: Step; owner?: WorktreeRecord }[] {
  const owned = steps.map((step) => {
    const owner = readRecord(step.path, env);
    return { step, owner: owner?.origin.top === checkout.top ? owner : undefined };
  });
  return owned.filter(({ owner }) => !owner?.merged && owner?.removed !== 'discarded');
}

/** A commit with the steps added to `start`. They are its parents, so they last as long as it does. */
export async function commitSteps(git: Git, start: string, steps: Step[]): Promise<string> {
  if (steps.length === 0) return start;
  let tree = start;
  for (const step of steps) {
    const merge = await mergeTrees(git, tree, step);
    if (merge.conflicts.length > 0) {
      const files = merge.conflicts.map(decoded).join(', ');
      throw new ErrandError('git_failed', `The changes of the tasks that this one comes after conflict in: ${files}.`);
    }
    tree = merge.tree;
  }
  return commitTree(git, tree, [start, ...steps.map(({ work }) => work)], 'Work of earlier tasks');
}
