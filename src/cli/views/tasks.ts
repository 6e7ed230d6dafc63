import { isLive } from '../../core/outcome.ts';
import { formatDuration, oneLine, shortId } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import { safeValue } from '../terminal/safe-text.ts';
import { fit, type Screen } from '../terminal/screen.ts';
import { type Cell, type Column, table } from '../terminal/table.ts';
import { type Branch, branchesOf, mostInteresting } from './tree.ts';
import { countStatuses, facts, LOOK, tally, titleOf, tokenCount, verdict } from './words.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
export const FRAME_MS = 100;

/** The table of `errand ps`. */
export function taskTable(tasks: TaskSummary[], screen: Screen, now = Date.now()): string[] {
  const columns: Column<Branch>[] = [
    { title: 'ID', cell: ({ task }) => [[shortId(task.task_id)]] },
    { title: 'STATUS', cell: ({ task }) => [[task.status, LOOK[task.status].style]] },
    { title: 'TASK', shrinksTo: 18, cell: ({ task, stem }) => [[stem, 'dim'], [titleOf(task)]] },
    { title: 'STEP', shrinksTo: 14, cell: ({ task }) => [[stepOf(task, task.exit_reason), 'dim']] },
    { title: 'LAST SIGN OF LIFE', shrinksTo: 17, cell: ({ task }) => lastSignOf(task) },
    { title: 'AGENT', optional: true, cell: ({ task }) => [[oneLine(task.agent, 24)]] },
    { title: 'TIME', optional: true, alignRight: true, cell: ({ task }) => [[timeOf(task, now)]] },
  ];
  return table(branchesOf(tasks), columns, screen);
}

/** One frame of the live tree. It fits the window however many tasks there are, and makes its own text safe. */
export function liveTree(tasks: TaskSummary[], screen: Screen, now = Date.now()): string[] {
  // The two closing lines, the cursor's line and the command above all stay in sight.
  const shown = safeValue(mostInteresting(tasks, Math.max(1, screen.rows - 4)));
  const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
  const columns: Column<Branch>[] = [
    {
      shrinksTo: 24,
      cell: ({ task, stem }) => [
        [stem, 'dim'],
        [task.status === 'running' ? spinner : LOOK[task.status].mark, LOOK[task.status].style],
        [` ${titleOf(task)}`],
      ],
    },
    // Padded, so that the columns keep still while the steps change.
    { shrinksTo: 16, cell: ({ task }) => [[stepOf(task, verdict(task)).padEnd(STEP_WIDTH), 'dim']] },
    {
      alignRight: true,
      cell: ({ task }) => (task.status === 'running' ? quietOf(task) : [[timeOf(task, now), 'dim']]),
    },
    { optional: true, alignRight: true, cell: ({ task }) => [[tokenCount(task.tokens), 'dim']] },
    { optional: true, cell: ({ task }) => [[shortId(task.task_id), 'dim']] },
  ];
  const hidden = tasks.length - shown.length;
  const closing = [...(hidden > 0 ? [`… and ${hidden} more`] : []), totalsOf(tasks, now)];
  return [
    ...table(branchesOf(shown), columns, screen),
    ...closing.map((line) => screen.paint('dim', fit(line, screen.columns, screen))),
  ];
}

const STEP_WIDTH = 28;

function stepOf(task: TaskSummary, ending: string | null): string {
  if (isLive(task.status)) return oneLine(task.step ?? task.phase, 60);
  return ending === task.status ? '' : (ending ?? '');
}

function lastSignOf(task: TaskSummary): Cell {
  const quiet = quietOf(task);
  return quiet.length > 0 && task.last_sign ? [...quiet, [`, ${oneLine(task.last_sign, 40)}`, 'dim']] : quiet;
}

/** Turns yellow once half of the silence that would end the task has passed. */
function quietOf({ quiet_seconds, window_seconds }: TaskSummary): Cell {
  if (quiet_seconds === null) return [];
  const worrying = window_seconds !== null && quiet_seconds > window_seconds / 2;
  return [[`${wholeSeconds(quiet_seconds * 1000)} ago`, worrying ? 'yellow' : undefined]];
}

function timeOf({ started_at, ended_at }: TaskSummary, now: number): string {
  if (started_at === null) return '';
  return ended_at === null ? wholeSeconds(now - started_at) : formatDuration(ended_at - started_at);
}

function totalsOf(tasks: TaskSummary[], now: number): string {
  const start = tasks.reduce((earliest, { created_at }) => Math.min(earliest, created_at), now);
  return facts(
    tally(countStatuses(tasks)),
    tokenCount(...tasks.map(({ tokens }) => tokens)),
    wholeSeconds(now - start),
  );
}

function wholeSeconds(ms: number): string {
  return ms < 1000 ? '0s' : formatDuration(ms - (ms % 1000));
}
