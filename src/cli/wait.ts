// Waiting for tasks to end, while their progress is shown on stderr.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval } from '../core/approval.ts';
import type { DelegationApi } from '../core/delegation.ts';
import type { BatchOutcome, Status } from '../core/outcome.ts';
import { safeValue } from '../core/safe-text.ts';
import { shortId } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import { askOnTerminal, canAskOnTerminal } from './approval-prompt.ts';
import { wantsJson, writeLines } from './output.ts';
import { isTerminal, openScreen } from './terminal.ts';
import { statusText, titleOf } from './views/format.ts';
import { FRAME_MS, liveTree } from './views/tasks.ts';

/** How long a command waits for stopped tasks to end. This leaves time to kill an agent that ignores SIGTERM. */
export const STOP_WAIT_MS = 15_000;

/**
 * The pause after listing the tasks is at least this many times as long as the listing took. Listing thousands of tasks
 * is slow, and the display must not take the CPU from them.
 */
const PAUSE_TO_LISTING_RATIO = 10;

/** How often the plain display lists the tasks. The interval grows from `busy` to `quiet` while nothing changes. */
const LOG_INTERVAL_MS = { busy: 1000, quiet: 5000 };

export interface ProgressDisplay {
  /** How long to pause before the next update. */
  everyMs: number;
  update(tasks: TaskSummary[]): void;
  /** Set if a person is there to answer approvals. It takes the terminal over until this one is settled. */
  ask?(delegation: DelegationApi, approval: Approval, signal: AbortSignal): Promise<void>;
  close(): void;
}

/** Waits for the outcomes, and shows progress meanwhile. After a timeout or Ctrl-C, returns them as they stand. */
export async function waitWithProgress(
  delegation: DelegationApi,
  ids: string[],
  { timeoutMs, interrupted, progress }: { timeoutMs?: number; interrupted: AbortSignal; progress?: ProgressDisplay },
): Promise<BatchOutcome> {
  const finished = new AbortController();
  // An error in the display is ignored. If its cause matters, the wait below fails too and reports it.
  const updating = progress && updateProgress(delegation, ids, progress, finished.signal).catch(() => {});
  try {
    return await delegation.wait(ids, { timeoutMs, signal: interrupted, attended: progress?.ask !== undefined });
  } finally {
    finished.abort();
    await updating;
    progress?.close();
  }
}

export async function stopAndWait(delegation: DelegationApi, ids: string[]): Promise<BatchOutcome> {
  await delegation.stop(ids);
  return delegation.wait(ids, { timeoutMs: STOP_WAIT_MS });
}

async function updateProgress(
  delegation: DelegationApi,
  ids: string[],
  progress: ProgressDisplay,
  signal: AbortSignal,
) {
  while (!signal.aborted) {
    const start = performance.now();
    const tasks = await delegation.list({ ids });
    progress.update(tasks);
    const pauseMs = Math.max(progress.everyMs, (performance.now() - start) * PAUSE_TO_LISTING_RATIO);
    if (progress.ask && tasks.some(({ phase }) => phase === 'approval')) {
      const [oldest] = await delegation.approvals(ids);
      if (oldest) await progress.ask(delegation, oldest, signal);
    }
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
  progress.update(await delegation.list({ ids }));
}

/**
 * Chooses the display: a tree that is redrawn on a terminal, or otherwise a line for each change. With `--json` and no
 * terminal nobody is watching, so the result is undefined.
 */
export async function openProgress(): Promise<ProgressDisplay | undefined> {
  // Load what printing the outcomes will need, because an upgrade may replace errand's files during the wait.
  await openScreen(process.stdout);
  if (isTerminal(process.stderr)) return liveProgress();
  return wantsJson ? undefined : plainProgress();
}

async function liveProgress(): Promise<ProgressDisplay> {
  const [{ createLogUpdate }, screen] = await Promise.all([import('log-update'), openScreen(process.stderr)]);
  // A hidden cursor would stay hidden if this process were killed.
  const draw = createLogUpdate(process.stderr, { showCursor: true });
  let latest: TaskSummary[] = [];
  return {
    everyMs: FRAME_MS,
    update(tasks) {
      latest = tasks;
      draw(liveTree(tasks, screen).join('\n'));
    },
    ...(canAskOnTerminal() && {
      ask: (delegation, approval, signal) =>
        askOnTerminal(delegation, approval, { screen, signal, makeRoom: draw.clear }),
    }),
    close() {
      // The outcomes that are printed next leave out descendants, so a tree that shows descendants stays on the screen.
      if (latest.some(({ batch_id }) => batch_id !== latest[0]?.batch_id)) draw.done();
      else draw.clear();
      if (latest.length > 0) process.stderr.write('\n');
    },
  };
}

function plainProgress(): ProgressDisplay {
  const printedStatus = new Map<string, Status>();
  const warned = new Set<string>();
  const printedStep = new Map<string, string>();
  return {
    everyMs: LOG_INTERVAL_MS.busy,
    update(tasks) {
      const changed = tasks.filter(({ task_id, status }) => status !== (printedStatus.get(task_id) ?? 'queued'));
      const slower = Math.min(this.everyMs + LOG_INTERVAL_MS.busy, LOG_INTERVAL_MS.quiet);
      this.everyMs = changed.length > 0 ? LOG_INTERVAL_MS.busy : slower;
      for (const { task_id, status } of changed) printedStatus.set(task_id, status);
      const lines = safeValue(changed).map((task) => `${shortId(task.task_id)} ${statusText(task)}: ${titleOf(task)}`);

      // Making a worktree can take minutes without any change of status, so each step of a start gets a line too.
      // So does a wait for an approval.
      for (const { task_id, phase, step, worker } of safeValue(tasks)) {
        if ((phase !== 'starting' && phase !== 'approval') || !step || step === printedStep.get(task_id)) continue;
        printedStep.set(task_id, step);
        lines.push(`${shortId(task_id)} ${step}${inboxHint({ phase, worker })}`);
      }
      for (const { task_id, check_warning } of safeValue(tasks)) {
        if (!check_warning || warned.has(task_id)) continue;
        warned.add(task_id);
        lines.push(`${shortId(task_id)} warning: ${check_warning}`);
      }
      writeLines(process.stderr, lines);
    },
    close() {},
  };
}

/** A remote task's step names the inbox itself, which is not this machine's. */
function inboxHint({ phase, worker }: Pick<TaskSummary, 'phase' | 'worker'>): string {
  return phase === 'approval' && !worker ? ' (see errand inbox)' : '';
}
