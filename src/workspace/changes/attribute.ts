import { basename, relative } from 'node:path';
import type { Footprint } from '../../core/footprints.ts';
import { isWithin } from '../../core/paths.ts';

/** A time in which one of the task's own tools of effect `any` ran. */
export interface ToolRun extends Footprint {
  /** An agent program's report of a start can arrive late: the tool may have been running since then. */
  earliest?: number;
}

interface TimedChange {
  path: string;
  from: number;
  to: number;
}

export type Verdict = 'modified' | 'maybe' | 'other';

/** A run this short was over before its start was reported. */
const REPORTED_AT_ONCE_MS = 5;
const STARTS_BACKGROUND_WORK = /(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown|run_in_background)\b/;

/**
 * Whose change this is, given the task's own tool runs and every other task's footprints. No person edits a task's
 * worktree, so there a change just before a command was reported is that command's.
 */
export function attribute(change: TimedChange, own: ToolRun[], others: Footprint[], inWorktree = false): Verdict {
  const during = own.filter((run) => overlaps(change, inWorktree ? (run.earliest ?? run.from) : startOf(run), run.to));
  const candidates = during.length > 0 ? during : own.filter((run) => mayReach(run, change));
  if (candidates.length === 0) return 'other';

  const concurrent = others.filter(({ from, to }) => overlaps(change, from, to));
  if (concurrent.some(({ path }) => path === change.path)) return 'other';

  const isNamed = candidates.some((run) => names(run, change.path));
  const rivals = concurrent.filter(
    ({ path, folder, input }) => path === null && (isWithin(folder, change.path) || input?.includes(change.path)),
  );
  if (rivals.some((rival) => names(rival, change.path))) return isNamed ? 'maybe' : 'other';
  return isNamed || (during.length > 0 && rivals.length === 0) ? 'modified' : 'maybe';
}

function overlaps(change: TimedChange, from: number, to: number | null): boolean {
  return change.to >= from && change.from <= (to ?? Number.POSITIVE_INFINITY);
}

function startOf({ from, to, earliest = from }: ToolRun): number {
  return to !== null && to - from < REPORTED_AT_ONCE_MS ? earliest : from;
}

/** Whether the tool may have been at work outside its reported time: just before it, or in the background after it. */
function mayReach(run: ToolRun, change: TimedChange): boolean {
  return overlaps(change, run.earliest ?? run.from, STARTS_BACKGROUND_WORK.test(run.input ?? '') ? null : run.to);
}

/** `a.txt` is named by `cd src; rm a.txt`, but not by `rm data.txt` or `rm docs/a.txt` when it lies in `src`. */
function names({ input = '', folder }: Footprint, path: string): boolean {
  if (!input.includes(basename(path))) return false;
  const spellings = [path, relative(folder, path), basename(path)].map((spelling) =>
    spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'),
  );
  const pattern = `(?<![\\p{L}\\p{N}_./-])(\\./)?(${spellings.join('|')})(?![\\p{L}\\p{N}_/-]|\\.\\w)`;
  return new RegExp(pattern, 'u').test(input);
}
