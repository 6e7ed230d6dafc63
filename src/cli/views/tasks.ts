// Trees of tasks in a terminal: the table of `errand ps`, and the live tree that is shown while a command waits.

import { EVIDENCE_WORDS } from '../../core/checks/evidence.ts';
import { isLive, type Status } from '../../core/outcome.ts';
import { safeValue } from '../../core/safe-text.ts';
import { formatDuration, formatWholeSeconds, oneLine, shortId } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import { type Cell, type Column, type Screen, table, truncate } from '../terminal.ts';
import {
  countStatuses,
  countsText,
  EVIDENCE_STYLE,
  joinFacts,
  STATUS_LOOK,
  statusText,
  titleOf,
  tokensText,
} from './format.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
export const FRAME_MS = 100;

const STEP_WIDTH = 28;

const MOST_INTERESTING_FIRST: Status[] = [
  'running',
  'failed',
  'timeout',
  'blocked',
  'interrupted',
  'queued',
  'completed',
];

interface TreeRow {
  task: TaskSummary;
  /** The lines that connect the task to its parent, such as `│  └─ `. */
  prefix: string;
}

/** Draws the table of `errand ps`. */
export function taskTable(tasks: TaskSummary[], screen: Screen, now = Date.now()): string[] {
  const worker: Column<TreeRow> = { title: 'WORKER', cell: ({ task }) => [[oneLine(task.worker ?? '', 40)]] };
  const columns: Column<TreeRow>[] = [
    { title: 'ID', cell: ({ task }) => [[shortId(task.task_id)]] },
    { title: 'STATUS', cell: ({ task }) => statusCell(task) },
    ...(tasks.some((task) => task.worker) ? [worker] : []),
    { title: 'TASK', shrinksTo: 18, cell: ({ task, prefix }) => [[prefix, 'dim'], [titleOf(task)]] },
    { title: 'STEP', shrinksTo: 14, cell: ({ task }) => [[stepText(task, task.exit_reason), 'dim']] },
    { title: 'LAST SIGN OF LIFE', shrinksTo: 17, cell: ({ task }) => lastSignCell(task) },
    { title: 'AGENT', optional: true, cell: ({ task }) => [[oneLine(task.agent, 24)]] },
    { title: 'TIME', optional: true, alignRight: true, cell: ({ task }) => [[runningTime(task, now)]] },
  ];
  return table(treeRows(tasks), columns, screen);
}

/**
 * Draws one frame of the live tree, which fits the window however many tasks there are. Frames do not go through
 * `print`, so this function makes the tasks' text safe itself.
 */
export function liveTree(tasks: TaskSummary[], screen: Screen, now = Date.now()): string[] {
  const warnings = safeValue(tasks.flatMap((task) => task.check_warning ?? []).slice(0, 1));
  // Four more rows are kept free: for the two closing lines, the cursor, and the command line above the tree.
  const shown = safeValue(mostInteresting(tasks, Math.max(1, screen.rows - warnings.length - 4)));
  const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
  const columns: Column<TreeRow>[] = [
    {
      shrinksTo: 24,
      cell: ({ task, prefix }) => [
        [prefix, 'dim'],
        [task.status === 'running' ? spinner : STATUS_LOOK[task.status].mark, STATUS_LOOK[task.status].style],
        [` ${titleOf(task)}`],
      ],
    },
    // The step is padded, so that the later columns do not move when a step changes.
    {
      shrinksTo: 16,
      cell: ({ task }) => [
        [
          joinFacts(stepText(task, statusText(task)), task.evidence && EVIDENCE_WORDS[task.evidence]).padEnd(
            STEP_WIDTH,
          ),
          'dim',
        ],
      ],
    },
    {
      alignRight: true,
      cell: ({ task }) => (task.status === 'running' ? silenceCell(task) : [[runningTime(task, now), 'dim']]),
    },
    { optional: true, alignRight: true, cell: ({ task }) => [[tokensText(task.tokens), 'dim']] },
    { optional: true, cell: ({ task }) => [[shortId(task.task_id), 'dim']] },
  ];
  const hidden = tasks.length - shown.length;
  const closing = [...(hidden > 0 ? [`… and ${hidden} more`] : []), totalsLine(tasks, now)];
  return [
    ...table(treeRows(shown), columns, screen),
    ...warnings.map((line) => screen.paint('yellow', truncate(`Warning: ${line}`, screen.columns, screen))),
    ...closing.map((line) => screen.paint('dim', truncate(line, screen.columns, screen))),
  ];
}

function statusCell({ status, evidence }: TaskSummary): Cell {
  const word: Cell = [[status, STATUS_LOOK[status].style]];
  return evidence ? [...word, [` · ${EVIDENCE_WORDS[evidence]}`, EVIDENCE_STYLE[evidence]]] : word;
}

function stepText(task: TaskSummary, endText: string | null): string {
  if (isLive(task.status)) return oneLine(task.step ?? task.phase, 60);
  if (task.outdated_evidence) return oneLine(`check outdated: ${task.outdated_evidence.files.join(', ')}`, 60);
  return joinFacts(endText !== task.status && endText, task.try_count !== undefined && `${task.try_count} tries`);
}

function lastSignCell(task: TaskSummary): Cell {
  const quiet = silenceCell(task);
  return quiet.length > 0 && task.last_sign ? [...quiet, [`, ${oneLine(task.last_sign, 40)}`, 'dim']] : quiet;
}

/** Shows how long a task has been silent. The cell turns yellow after half of the task's inactivity window. */
function silenceCell({ quiet_seconds, window_seconds }: TaskSummary): Cell {
  if (quiet_seconds === null) return [];
  const isHalfSpent = window_seconds !== null && quiet_seconds > window_seconds / 2;
  return [[`${formatWholeSeconds(quiet_seconds * 1000)} ago`, isHalfSpent ? 'yellow' : undefined]];
}

function runningTime({ started_at, ended_at }: TaskSummary, now: number): string {
  if (started_at === null) return '';
  return ended_at === null ? formatWholeSeconds(now - started_at) : formatDuration(ended_at - started_at);
}

function totalsLine(tasks: TaskSummary[], now: number): string {
  const start = tasks.reduce((earliest, { created_at }) => Math.min(earliest, created_at), now);
  return joinFacts(
    countsText(countStatuses(tasks)),
    tokensText(...tasks.map(({ tokens }) => tokens)),
    formatWholeSeconds(now - start),
  );
}

/** Orders the tasks so that each comes under its parent. A task whose parent is not in `tasks` is a root. */
function treeRows(tasks: TaskSummary[]): TreeRow[] {
  const children = new Map<string | null, TaskSummary[]>(tasks.map(({ task_id }) => [task_id, []]));
  const roots: TaskSummary[] = [];
  for (const task of tasks) (children.get(task.parent_id) ?? roots).push(task);

  function rowsFrom(task: TaskSummary, prefix: string, childIndent: string): TreeRow[] {
    const below = (children.get(task.task_id) ?? []).flatMap((child, index, siblings) => {
      const isLast = index === siblings.length - 1;
      return rowsFrom(child, childIndent + (isLast ? '└─ ' : '├─ '), childIndent + (isLast ? '   ' : '│  '));
    });
    return [{ task, prefix }, ...below];
  }
  return roots.flatMap((root) => rowsFrom(root, '', ''));
}

/** Chooses at most `limit` tasks by their status, each with its ancestors, and returns them in their original order. */
function mostInteresting(tasks: TaskSummary[], limit: number): TaskSummary[] {
  if (tasks.length <= limit) return tasks;
  const byId = new Map<string | null, TaskSummary>(tasks.map((task) => [task.task_id, task]));
  const chosen = new Set<TaskSummary>();
  const choose = (task: TaskSummary | undefined) => {
    if (!task || chosen.has(task) || chosen.size >= limit) return;
    choose(byId.get(task.parent_id));
    if (chosen.size < limit) chosen.add(task);
  };
  for (const status of MOST_INTERESTING_FIRST) tasks.filter((task) => task.status === status).forEach(choose);
  return tasks.filter((task) => chosen.has(task));
}
