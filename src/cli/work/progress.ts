import type { Status } from '../../core/outcome.ts';
import { shortId } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import { wantsJson, writeLines } from '../output.ts';
import { isTerminal } from '../terminal/paint.ts';
import { safeValue } from '../terminal/safe-text.ts';
import { openScreen } from '../terminal/screen.ts';
import { FRAME_MS, liveTree } from '../views/tasks.ts';
import { titleOf, verdict } from '../views/words.ts';

/** Shows on stderr how tasks stand. There is none when a program reads JSON and nobody watches. */
export type Progress = { everyMs: number; update(tasks: TaskSummary[]): void; close(): void } | undefined;

/** How often a log looks for news: less often while there is none. */
const LOOK_MS = { busy: 1000, quiet: 5000 };

/** Also loads all that the reports will need: an upgrade may replace errand's files during the wait. */
export async function openProgress(): Promise<Progress> {
  await openScreen(process.stdout);
  if (isTerminal(process.stderr)) return liveProgress();
  return wantsJson ? undefined : plainProgress();
}

async function liveProgress(): Promise<Progress> {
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

function plainProgress(): Progress {
  const seen = new Map<string, Status>();
  const preparing = new Map<string, string>();
  return {
    everyMs: LOOK_MS.busy,
    update(tasks) {
      const changed = safeValue(tasks.filter(({ task_id, status }) => status !== (seen.get(task_id) ?? 'queued')));
      this.everyMs = changed.length > 0 ? LOOK_MS.busy : Math.min(this.everyMs + LOOK_MS.busy, LOOK_MS.quiet);
      for (const { task_id, status } of changed) seen.set(task_id, status);
      writeLines(
        process.stderr,
        changed.map((task) => `${shortId(task.task_id)} ${verdict(task)}: ${titleOf(task)}`),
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
