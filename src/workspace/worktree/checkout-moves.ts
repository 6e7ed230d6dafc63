import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import type { ToolRun } from '../changes/attribute.ts';
import { statOf } from '../files.ts';
import { type Git, openGit } from '../git/open.ts';
import { currentBranch, resolveRevision } from '../git/trees.ts';
import { outerRecord, type WorktreeRecord } from './records.ts';
import { relocateCommand } from './relocate.ts';

const MOST_MOVES = 20;
/** A file system's clock lags behind the process's. */
const CLOCK_LAG_MS = 20;

/**
 * A warning if the user's checkout was switched, reset or committed to while one of the task's commands ran. git's
 * log of each move has its time. In a sandbox that is nearly always the user's own doing, so there only a git command
 * that names the checkout counts.
 */
export async function checkoutMoves(
  record: WorktreeRecord,
  { runs, isConfined, env }: { runs: ToolRun[]; isConfined: boolean; env: Environment },
): Promise<string[]> {
  const outer = outerRecord(record.origin, env);
  if (outer) return checkoutMoves(outer, { runs, isConfined, env });
  const { top } = record.origin;
  const namesCheckout = (input: string) =>
    /\bgit\b/.test(input) && relocateCommand(input, [[top, '']], env.HOME) !== input;
  const suspects = runs.filter(({ input = '' }) => !isConfined || namesCheckout(input));
  if (suspects.length === 0) return [];

  const git = await openGit(record.origin, env);
  if (!(await resolveRevision(git, 'HEAD'))) return [];
  const branch = await currentBranch(git);
  const logs = await Promise.all(['HEAD', ...(branch ? [`refs/heads/${branch}`] : [])].map((ref) => movesOf(git, ref)));
  const during = logs
    .flat()
    .filter(({ from, to }) => suspects.some((run) => to >= (run.earliest ?? run.from) && from <= (run.to ?? Infinity)));
  if (during.length === 0) return [];
  const what = oneLine([...new Set(during.map(({ action }) => action || 'its branch was moved'))].join('; '), 300);
  const now = branch ? `on the branch ${branch}` : 'on no branch';
  return [
    `your checkout ${top} moved while this task's commands ran (${what}) and is now ${now}; if that was not you, \`git reflog\` there shows the way back`,
  ];
}

/** Oldest first. The log gives whole seconds, and the time of its file is that of its last entry. */
async function movesOf(git: Git, ref: string): Promise<{ action: string; from: number; to: number }[]> {
  const { gitDir, commonDir } = git.repository;
  const log = await git.text(['log', '--walk-reflogs', `-${MOST_MOVES}`, '--date=unix', '--format=%gd %gs', ref, '--']);
  const written = statOf(join(ref === 'HEAD' ? gitDir : commonDir, 'logs', ref))?.mtimeMs ?? 0;
  const moves = [...log.matchAll(/^\S+@\{(\d+)\} (.*)$/gm)].map(([, second = '', action = '']) => {
    const from = Number(second) * 1000;
    const isSameSecond = Math.abs(written - from - 500) < 500 + CLOCK_LAG_MS;
    return { action, from, to: isSameSecond ? written + CLOCK_LAG_MS : from + 1000 };
  });
  const [last] = moves;
  if (last && last.to === written + CLOCK_LAG_MS) last.from = written;
  return moves.reverse();
}
