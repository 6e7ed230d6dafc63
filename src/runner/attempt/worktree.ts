import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import type { Ending } from '../../core/outcome.ts';
import { addNote, type TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import type { Worktree } from '../../core/worktree.ts';
import { MARKER } from '../../processes/marks.ts';
import { endProcesses } from '../../processes/sweep.ts';
import type { Assignment } from './assignment.ts';
import type { Dependency } from './dependencies.ts';
import type { Workplace } from './workplace.ts';

// What an attempt does with its task's worktree, before the agent starts and after it has ended.

export const worktrees = () => import('../../workspace/worktree/index.ts');

type Report = (step: string) => void;

const SIGN_OF_LIFE_MS = 200;

/** A task that is resumed or recovered goes on in the worktree that it has. */
export function needsNewWorktree(spec: TaskSpec, record: TaskRecord): boolean {
  return spec.worktree && (record.settingUp || !record.worktree || !existsSync(record.worktree.path));
}

/** Makes the worktree if there is none, and gives it what the project needs in order to run. */
export async function prepareWorktree(of: Assignment, after: Dependency[], report: Report): Promise<Worktree> {
  const { host, task, spec, record, signal } = of;
  // With the task's mark, a git or cp that outlives a killed runner is ended before the next one starts over.
  const env = { ...host.env, [MARKER]: task.id };
  const { createWorktree, removeUnfinished, supplyWorktree } = await worktrees();
  if (!record.worktree || needsNewWorktree(spec, record)) {
    record.settingUp = true;
    if (spec.resumes) await removeUnfinished(spec.resumes.taskId, env);
    report('reading your checkout');
    record.worktree = await createWorktree({
      // The batch's other tasks may be waiting for the same snapshot, so a stop does not end it.
      snapshot: await Promise.race([snapshotFor(of, after), stopped(signal)]),
      cwd: spec.cwd,
      taskId: task.id,
      root: spec.settings.worktree_root,
      inherit: after.flatMap(({ worktree }) => worktree ?? []),
      env,
      signal,
      report,
    });
    await of.recorder.save();
  }
  const request = { settings: spec.settings, check: spec.verify, env, signal, report };
  for (const warning of await supplyWorktree(record.worktree, request)) addNote(record.warnings, warning);
  return record.worktree;
}

/**
 * Shows each step of `prepare` as the task's own, and logs how long it all took. Copying is silent and may take
 * minutes, so the task counts as alive meanwhile, up to its ceiling.
 */
export async function showingProgress(
  of: Assignment,
  prepare: (report: Report) => Promise<Worktree>,
): Promise<Worktree> {
  const { task, guard, recorder, signal } = of;
  const [id, start] = [newId(), performance.now()];
  const stayAlive = () => guard.watchdog.begin('work on its worktree', guard.now());
  const timer = setInterval(stayAlive, SIGN_OF_LIFE_MS);
  // git does not end the filters that it has started, and they hold its output open.
  const endHelpers = () => void endProcesses({ taskIds: [task.id], recorded: [] }).catch(() => {});
  signal.addEventListener('abort', endHelpers);
  stayAlive();
  recorder.transcribe({ type: 'tool_start', id, name: 'worktree', input: {}, effect: 'none' });
  try {
    const worktree = await prepare((step) => recorder.current.set('starting', `worktree: ${step}`));
    const output = `${worktree.path} was ready in ${formatDuration(performance.now() - start)}.`;
    recorder.transcribe({ type: 'tool_end', id, output, failed: false });
    return worktree;
  } catch (error) {
    recorder.transcribe({ type: 'tool_end', id, output: messageOf(error), failed: true });
    throw error;
  } finally {
    clearInterval(timer);
    signal.removeEventListener('abort', endHelpers);
  }
}

/** The spec, with a check that names the user's checkout naming the worktree instead. */
export async function withCheckRelocated(
  { host, spec, record }: Assignment,
  { worktree }: Workplace,
): Promise<TaskSpec> {
  if (!worktree || !spec.verify) return spec;
  const verify = (await worktrees()).checkIn(worktree, spec.verify, host.env);
  if (verify !== spec.verify)
    addNote(record.warnings, "its check names your checkout, so it ran on the worktree's copy");
  return { ...spec, verify };
}

async function stopped(signal: AbortSignal): Promise<never> {
  if (!signal.aborted) await once(signal, 'abort');
  throw signal.reason;
}

function snapshotFor({ host, task, spec, record }: Assignment, after: Dependency[]) {
  const take = async () => {
    const { repositoryAround, snapshotCheckout, whileSettled } = await worktrees();
    return whileSettled(repositoryAround(spec.cwd), host.env, (notices) => {
      for (const notice of notices) addNote(record.warnings, notice);
      return snapshotCheckout(spec.cwd, host.env);
    });
  };
  // What came before a task may have changed the checkout, by working in it or by being merged.
  return after.length > 0 ? take() : host.snapshots.of(task.batch_id, spec.cwd, take);
}

/** Once the files are measured, adds to the outcome what its reader must know about the worktree. */
export async function reviewWorktree(of: Assignment, workplace: Workplace | undefined, ending: Ending | undefined) {
  const { host, record } = of;
  if (!workplace?.worktree) return;
  const { worktree, folder, processes, changes } = workplace;
  const { checkoutMoves, explainFailure, isSupplied, staleExtensions } = await worktrees();
  const isWork = (file: string) => !isSupplied(worktree, relative(worktree.worktree.path, join(folder, file)));
  const lost = record.filesModified.filter((file) => !isWork(file) && changes.wasWritten(file));
  record.filesModified = record.filesModified.filter(isWork);
  record.filesMaybeModified = record.filesMaybeModified.filter(isWork);

  const watched = { runs: changes.runs(), isConfined: await processes.canConfine(), env: host.env };
  const warnings = [
    ...(await checkoutMoves(worktree, watched).catch((error) => [
      `your checkout could not be inspected: ${messageOf(error)}`,
    ])),
    ...(ending?.reason === 'verify_failed' && record.verify ? explainFailure(worktree, record.verify) : []),
    ...(record.verify ? staleExtensions(worktree, record.filesModified) : []),
    ...(lost.length > 0
      ? [`it edited its copy of a dependency, which no merge brings: ${oneLine(lost.join(', '), 400)}`]
      : []),
  ];
  for (const warning of warnings) addNote(record.warnings, warning);
}

/** Removes a worktree that holds no work. The record still names it, for the tasks that come after this one. */
export async function tidyWorktree({ host, task, spec, record }: Assignment): Promise<void> {
  if (!spec.worktree && !record.worktree) return;
  try {
    const { discardWorktree, removeUnfinished, settleWorktree } = await worktrees();
    await removeUnfinished(task.id, host.env);
    // No agent has been in one that is half set up, and a resume must start over.
    if (record.worktree) await (record.settingUp ? discardWorktree : settleWorktree)(record.worktree, host.env);
  } catch (error) {
    addNote(record.warnings, `its worktree was kept, because it could not be inspected: ${messageOf(error)}`);
  }
}
