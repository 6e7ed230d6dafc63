// Runs a task's check in a copy of its folder: before the task, or with some files as they were.

import { dirname, relative } from 'node:path';
import type { CommandResult } from '../../core/attempt/state.ts';
import type { StartingFiles } from '../../core/checks/evidence.ts';
import { LONGEST_TIMER_MS } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import { runShell } from '../../processes/run-shell.ts';
import { createTaskProcesses } from '../../processes/task-processes.ts';
import type { CheckedFolder, FileSet } from '../../workspace/checks/index.ts';
import { environmentIn } from '../../workspace/worktree/environment.ts';
import type { WorktreeRecord } from '../../workspace/worktree/records.ts';
import type { BaselineResult } from '../baselines.ts';
import type { AttemptContext } from './context.ts';
import { loadWorktrees } from './worktree.ts';

/** The code that reads and copies a task's folder is slow to load, and a task with no check needs none of it. */
export const loadCheckFiles = () => import('../../workspace/checks/index.ts');

/** A copy that is ready for its check. */
export interface ReadyCopy {
  worktree: WorktreeRecord;
  processes: TaskProcesses;
  /** The check's command, with any path into the task's folder changed to lead into the copy. */
  command: string;
  /** What the task's folder has and the copy lacks. */
  lacks: string[];
}

interface CopyRequest {
  folder: CheckedFolder;
  files: FileSet;
  command: string;
  signal: AbortSignal;
}

/** The shell's exit codes for a program that it could not run or could not find. */
const CANNOT_START = /\[exit code 12[67]\]$/;
/** How a run ends if it or its last program gets SIGKILL, as when the machine is out of memory. */
const KILLED = /\[(SIGKILL|exit code 137)\]$/;

/**
 * Makes a copy, lets `use` run a check in it with the task's rights, and removes it. The check's processes are not the
 * task's: they are no sign of its life, and a run that other tasks share may outlast it.
 */
export async function withCopy<T>(
  { services, spec }: AttemptContext,
  { folder, files, command, signal }: CopyRequest,
  use: (copy: ReadyCopy) => Promise<T>,
): Promise<T> {
  const { env, store } = services;
  const { settings } = spec;
  const id = newId();
  const [{ makeCopy }, { relocateCheck }] = await Promise.all([loadCheckFiles(), loadWorktrees()]);
  const { record, lacks, remove } = await makeCopy(folder, files, { id, command, settings, signal });
  const processes = createTaskProcesses({
    taskId: id,
    ancestors: [],
    folder: record.worktree.folder,
    worktree: record.worktree,
    settings,
    env: environmentIn(record, env),
    home: store.home,
    keyVariables: store.db.redactor.variables,
    brief: [spec.goal, spec.context].join('\n'),
    beforeSpawn: async () => {},
    // After a crash, these processes are found by the copy's id.
    record: async () => {},
    // The task's own processes give the same warnings about the sandbox.
    warn: () => {},
  });
  const end = () => void processes.endAll().catch(() => {});
  signal.addEventListener('abort', end);
  try {
    signal.throwIfAborted();
    return await use({ worktree: record, processes, command: relocateCheck(record, command, env), lacks });
  } finally {
    signal.removeEventListener('abort', end);
    await processes.endAll();
    await remove();
  }
}

/** Runs the check on the files that the task starts from. Never rejects. */
export async function runBaseline(
  context: AttemptContext,
  { start, onCopied, ...request }: Omit<CopyRequest, 'files'> & { start: StartingFiles; onCopied(): void },
): Promise<BaselineResult> {
  try {
    const files = await (await loadCheckFiles()).startingFileSet(request.folder, start);
    return await withCopy(context, { ...request, files }, async (copy) => {
      onCopied();
      const result = await runUntilSilent(context, copy);
      request.signal.throwIfAborted();
      const [rewritten] = files.restored;
      if (!result.passed && rewritten) throw new Error(`the task had already written ${rewritten}, which git ignores`);
      return baselineOf(result, copy, request.folder);
    });
  } catch (error) {
    return { warnings: [`it is not known whether its check passed before the task: ${messageOf(error)}`] };
  }
}

/** No watchdog looks after this run, and a check may well hang on the code that the task is there to mend. */
async function runUntilSilent({ services, spec }: AttemptContext, copy: ReadyCopy): Promise<CommandResult> {
  const { worktree, processes, command } = copy;
  const limit = spec.settings.tool_inactivity;
  const imports = await (await loadWorktrees()).watchImports(worktree, command);
  let isSilent = false;
  const timer = setTimeout(
    () => {
      isSilent = true;
      void processes.endAll().catch(() => {});
    },
    Math.min(limit, LONGEST_TIMER_MS),
  );
  const onOutput = () => void timer.refresh();
  const { redactor } = services.store.db;
  const running = runShell(processes, { command, env: imports?.env, redactor, onOutput });
  const result = await running.finally(() => clearTimeout(timer));
  if (isSilent) throw new Error(`that run printed nothing for ${formatDuration(limit)}`);
  if (!result.passed && KILLED.test(result.output)) throw new Error('that run was killed');
  if (await imports?.objection()) throw new Error("that run may have imported the task's own code");
  return result;
}

function baselineOf({ passed, output }: CommandResult, copy: ReadyCopy, folder: CheckedFolder): BaselineResult {
  if (passed) return { baseline: { passed }, warnings: [] };
  const { path } = copy.worktree.worktree;
  const cannotStart = CANNOT_START.test(output);
  // A worktree has the same neighbours as its copy. A checkout has others, such as a library in the folder beside it.
  const said = `${copy.command}\n${output}`.replaceAll(path, '');
  const mayNeedNeighbours = !folder.worktree && (said.includes('../') || said.includes(dirname(path)));
  const needsConfirming = cannotStart || mayNeedNeighbours || copy.lacks.length > 0;
  const cause = oneLine(output.split('\n').slice(-3).join(' '), 300);
  const warning = cannotStart ? `its check could not start before the task: ${cause}` : undefined;
  return { baseline: { passed, needsConfirming, warning }, warnings: warning ? [warning] : [] };
}

/** Paths from the top of the checkout, as an outcome shows them. */
export function fromTaskFolder({ subfolder }: CheckedFolder, paths: string[]): string[] {
  return paths.map((path) => relative(subfolder, path));
}
