// Tells which landings a branch has, also after the user has rebased or squashed it.
import { createHash } from 'node:crypto';
import { taskTrailer } from '../../core/commit-message.ts';
import type { Git } from '../git/open.ts';
import type { Landing, WorktreeRecord } from '../worktree/records.ts';

interface Commit {
  /** Stays the same through a rebase. */
  identity: string;
  message: string;
}

/** The commits that `tip` has and `start` lacks. git may have pruned `start`, and then all of them count. */
export async function commitsSince(git: Git, start: string, tip: string): Promise<Commit[]> {
  const options = ['--ignore-missing', '--no-commit-header', '--format=%at%x00%B%x00'];
  const fields = await git.fields(['rev-list', ...options, tip, `^${start}`, '--']);
  return fields.flatMap((time, at) => {
    const message = fields[at + 1] ?? '';
    const identity = createHash('sha256').update(`${time.trim()} ${message.trim()}`).digest('hex').slice(0, 16);
    return at % 2 === 0 ? { identity, message } : [];
  });
}

/** Whether the commits include all of the landing's, or one into which those were squashed with their messages. */
export function isAmong(commits: Commit[], { identities, taskId }: Landing): boolean {
  const isSquash = ({ identity, message }: Commit) =>
    message.includes(taskTrailer(taskId)) && !identities.includes(identity);
  return identities.every((each) => commits.some(({ identity }) => identity === each)) || commits.some(isSquash);
}

/** The worktree's last landing that `tip` has. */
export async function lastLandingIn(git: Git, record: WorktreeRecord, tip: string): Promise<Landing | undefined> {
  for (const landing of record.landings?.toReversed() ?? []) {
    if (isAmong(await commitsSince(git, landing.start, tip), landing)) return landing;
  }
  return undefined;
}
