import { setTimeout as sleep } from 'node:timers/promises';
import type { Delegation } from '../core/delegation.ts';
import type { BatchOutcome, Status } from '../core/outcome.ts';
import { safeValue } from '../core/safe-text.ts';
import { shortId } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import { wantsJson, writeLines } from './output.ts';
import { isTerminal, openScreen } from './terminal.ts';
import { statusText, titleOf } from './views/format.ts';
import { FRAME_MS, liveTree } from './views/tasks.ts';

/** Long enough for an agent that ignores SIGTERM to be killed. */
export const STOP_WAIT_MS = 15_000;

/** With thousands of tasks a listing is slow, and watching must not take the CPU from the work. */
const PAUSE_TO_LISTING_RATIO = 10;

/** Waits for the outcomes, and shows the progress meanwhile. A lapse or an interrupt gives them as they stand. */
export async function waitWithProgress(
  errand: Delegation,
  ids: string[],
  { timeoutMs, interrupted, progress }: { timeoutMs?: number; interrupted: AbortSignal; progress: ProgressDisplay },
): Promise<BatchOutcome> {
  const finished = new AbortController();
  // Progress is a courtesy: whatever makes it fail, the wait itself reports.
  const watching = progress && updateProgress(errand, ids, progress, finished.signal).catch(() => {});
  try {
    return await errand.wait(ids, { timeoutMs, signal: interrupted });
  } finally {
    finished.abort();
    await watching;
    progress?.close();
  }
}

export async function stopAndWait(errand: Delegation, ids: string[]): Promise<BatchOutcome> {
  await errand.stop(ids);
  return errand.wait(ids, { timeoutMs: STOP_WAIT_MS });
}

async function updateProgress(
  errand: Delegation,
  ids: string[],
  progress: NonNullable<ProgressDisplay>,
  signal: AbortSignal,
) {
  while (!signal.aborted) {
    const start = performance.now();
    progress.update(await errand.list({ ids }));
    const rest = Math.max(progress.everyMs, (performance.now() - start) * PAUSE_TO_LISTING_RATIO);
    await sleep(rest, undefined, { signal }).catch(() => {});
  }
  progress.update(await errand.list({ ids }));
}

/** Shows on stderr how tasks stand. There is none when a program reads JSON and nobody watches. */
export type ProgressDisplay = { everyMs: number; update(tasks: TaskSummary[]): void; close(): void } | undefined;

/** How often a log looks for news: less often while there is none. */
const LOG_INTERVAL_MS = { busy: 1000, quiet: 5000 };

/** Also loads all that the reports will need: an upgrade may replace errand's files during the wait. */
export async function openProgress(): Promise<ProgressDisplay> {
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
    close() {
      // The reports that follow leave out descendants, so a tree that has some is worth keeping.
      if (latest.some(({ batch_id }) => batch_id !== latest[0]?.batch_id)) draw.done();
      else draw.clear();
      if (latest.length > 0) process.stderr.write('\n');
    },
  };
}

function plainProgress(): ProgressDisplay {
  const seen = new Map<string, Status>();
  const preparing = new Map<string, string>();
  return {
    everyMs: LOG_INTERVAL_MS.busy,
    update(tasks) {
      const changed = safeValue(tasks.filter(({ task_id, status }) => status !== (seen.get(task_id) ?? 'queued')));
      this.everyMs =
        changed.length > 0
          ? LOG_INTERVAL_MS.busy
          : Math.min(this.everyMs + LOG_INTERVAL_MS.busy, LOG_INTERVAL_MS.quiet);
      for (const { task_id, status } of changed) seen.set(task_id, status);
      writeLines(
        process.stderr,
        changed.map((task) => `${shortId(task.task_id)} ${statusText(task)}: ${titleOf(task)}`),
      );
      // Making a worktree can take minutes, in which the status says nothing.
      for (const { task_id, phase, step } of safeValue(tasks)) {
        if (phase !== 'starting' || !step || step === preparing.get(task_id)) continue;
        preparing.set(task_id, step);
        writeLines(process.stderr, [`${shortId(task_id)} ${step}`]);
      }
    },
    close() {},
  };
}
