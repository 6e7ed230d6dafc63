import type { Environment } from '../../core/settings.ts';
import type { Git } from '../git/open.ts';
import {
  type CommitRange,
  parentRecord,
  requireRecord,
  type WorktreeRecord,
  writeRecord,
} from '../worktree/records.ts';
import { keepCommits } from './work.ts';

/**
 * A merge brings only files. This notes the worker's own commits, so that a later landing still has them: with the lead's
 * work if `git` is in a lead's worktree, and otherwise with the merged work. The caller holds the repository's lock.
 */
export async function keepMergedCommits(
  git: Git,
  { record, commits, env }: { record: WorktreeRecord; commits: CommitRange[]; env: Environment },
): Promise<void> {
  const lead = parentRecord(git.repository, env);
  if (!lead) return writeRecord({ ...requireRecord(record.worktree, env), mergedCommits: commits }, env);
  const known = lead.earlierCommits ?? [];
  const added = commits.filter(({ work }) => !known.some((each) => each.work === work));
  await keepCommits(git, lead, added);
  await writeRecord({ ...lead, earlierCommits: [...known, ...added] }, env);
}
