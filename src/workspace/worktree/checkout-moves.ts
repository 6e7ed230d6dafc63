import { join } from 'node:path';
import { FILE_CLOCK_LAG_MS } from '../../core/clock.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import type { ToolRun } from '../changes/attribution.ts';
import { statOf } from '../files.ts';
import { type Git, openGit } from '../git/open.ts';
import { currentBranch, resolveRevision } from '../git/trees.ts';
import { parentRecord, type WorktreeRecord } from './records.ts';
import { relocateCommand } from './relocate.ts';

/** One entry of git's log of a ref, made at some moment between `from` and `to`. */
interface RefUpdate {
  action: string;
  from: number;
  to: number;
}

const MAX_REF_UPDATES = 20;

/**
 * Warns if the user's checkout was switched, reset or committed to while one of the task's commands ran, going by the
 * times in git's reflog. If the task was sandboxed, such a move is nearly always the user's own, so then only a git
 * command that names the checkout is suspected.
 */
export async function checkoutMoveWarnings(
  record: WorktreeRecord,
  { runs, isConfined, env }: { runs: ToolRun[]; isConfined: boolean; env: Environment },
): Promise<string[]> {
  const parent = parentRecord(record.origin, env);
  if (parent) return checkoutMoveWarnings(parent, { runs, isConfined, env });
  const { top } = record.origin;
  const namesCheckout = (input: string) =>
    /\bgit\b/.test(input) && relocateCommand(input, [[top, '']], env.HOME) !== input;
  const suspects = runs.filter(({ input = '' }) => !isConfined || namesCheckout(input));
  if (suspects.length === 0) return [];

  const git = await openGit(record.origin, env);
  if (!(await resolveRevision(git, 'HEAD'))) return [];
  const branch = await currentBranch(git);
  const refs = branch ? ['HEAD', `refs/heads/${branch}`] : ['HEAD'];
  const logs = await Promise.all(refs.map((ref) => readRefUpdates(git, ref)));
  const during = logs.flat().filter((move) => suspects.some((run) => overlaps(move, run)));
  // A move that is known only to the second may just as well have come before or after a short command.
  const isLikely = (move: RefUpdate) => suspects.some((run) => covers(run, move) || namesCheckout(run.input ?? ''));
  if (!during.some(isLikely)) return [];
  const what = oneLine([...new Set(during.map(({ action }) => action || 'its branch was moved'))].join('; '), 300);
  const now = branch ? `on the branch ${branch}` : 'on no branch';
  return [
    `your checkout ${top} moved while this task's commands ran (${what}) and is now ${now}; if that was not you, \`git reflog\` there shows the way back`,
  ];
}

function overlaps(move: RefUpdate, { earliest, from, to }: ToolRun): boolean {
  return move.to + FILE_CLOCK_LAG_MS >= (earliest ?? from) && move.from <= (to ?? Number.POSITIVE_INFINITY);
}

function covers(run: ToolRun, { from, to }: RefUpdate): boolean {
  return [from, to].every((moment) => overlaps({ action: '', from: moment, to: moment }, run));
}

/**
 * Reads a ref's latest updates, oldest first. The reflog gives only whole seconds, but the modification time of its
 * file gives the exact time of the last entry.
 */
async function readRefUpdates(git: Git, ref: string): Promise<RefUpdate[]> {
  const { gitDir, commonDir } = git.repository;
  const log = await git.text([
    'log',
    '--walk-reflogs',
    `-${MAX_REF_UPDATES}`,
    '--date=unix',
    '--format=%gd %gs',
    ref,
    '--',
  ]);
  const written = statOf(join(ref === 'HEAD' ? gitDir : commonDir, 'logs', ref))?.mtimeMs ?? 0;
  const moves = [...log.matchAll(/^\S+@\{(\d+)\} (.*)$/gm)].map(([, second = '', action = ''], age) => {
    const from = Number(second) * 1000;
    const isInLastSecond = written + FILE_CLOCK_LAG_MS >= from && written < from + 1000;
    if (!isInLastSecond) return { action, from, to: from + 1000 };
    return { action, from: age === 0 ? written : from, to: written };
  });
  return moves.reverse();
}
