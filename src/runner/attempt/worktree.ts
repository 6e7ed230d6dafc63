// What an attempt does with its task's worktree, before the agent starts and after it has ended.
import { once } from 'node:events';
import { join, relative } from 'node:path';
import type { EarlierTask } from '../../core/attempt/state.ts';
import { messageOf } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import type { Ending } from '../../core/outcome.ts';
import type { Environment } from '../../core/settings.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import type { Worktree } from '../../core/worktree.ts';
import { MARKER } from '../../processes/marks.ts';
import { endProcesses } from '../../processes/sweep.ts';
import { removeSubagentsFolder, rootOf, subagentsFolder } from '../../processes/worktree-roots.ts';
import { type AttemptContext, countingAsAlive } from './context.ts';
import { leadsOf } from './leads.ts';
import type { AttemptResources } from './resources.ts';

/** The worktree code is slow to load, and most tasks need none of it. */
export const loadWorktrees = () => import('../../workspace/worktree/index.ts');

/** Makes the worktree if it `isNew`, and gives it what the project needs in order to run. */
export function prepareWorktree(
  context: AttemptContext,
  { isNew, earlierTasks }: { isNew: boolean; earlierTasks: EarlierTask[] },
): Promise<void> {
  const { services, task, spec, recorder, signal, record, dispatch } = context;
  const env = markedEnvironment(context);
  const report = (step: string) => recorder.currentStep.set('starting', `worktree: ${step}`);

  return showingProgress(context, async () => {
    const { createWorktree, removeUnfinished, copyDependencies, sourceOfFirstTry } = await loadWorktrees();
    let { worktree } = record();
    if (isNew || !worktree) {
      if (spec.resumes) await removeUnfinished(spec.resumes.taskId, env);
      report('reading your checkout');
      // The batch's other tasks may be waiting for the same snapshot, so a stop ends only this task's wait for it.
      const source = record().tries?.length
        ? await sourceOfFirstTry(task.id, env)
        : { snapshot: await Promise.race([snapshotFor(context, earlierTasks), rejectOnAbort(signal)]) };
      worktree = await createWorktree({
        ...source,
        cwd: spec.cwd,
        taskId: task.id,
        root: spec.settings.worktree_root,
        leads: leadsOf(services.store.db, task),
        inherit: earlierTasks.flatMap((earlier) => earlier.worktree ?? []),
        env,
        signal,
        report,
      });
      dispatch({ type: 'worktree_created', worktree });
      await recorder.save();
    } else if (spec.resumes) {
      const { moveWorktree } = await import('../../workspace/land/move.ts');
      worktree = await moveWorktree(worktree, { ...spec.resumes.resolves, taskId: task.id }, env);
      dispatch({ type: 'worktree_created', worktree });
    }
    const request = { settings: spec.settings, check: spec.verify, env, signal, report };
    dispatch({ type: 'warnings', warnings: await copyDependencies(worktree, request) });
    return worktree;
  });
}

/** If this runner is killed, the marker lets the next runner find and end a git or cp that is still running. */
export function markedEnvironment({ services, task }: AttemptContext): Environment {
  return { ...services.env, [MARKER]: task.id };
}

/** Shows `prepare` in the transcript as a tool call, with the time that it took. */
async function showingProgress(context: AttemptContext, prepare: () => Promise<Worktree>): Promise<void> {
  const { task, recorder, signal } = context;
  const id = newId();
  const start = performance.now();
  // git runs filter programs, such as Git LFS, as it writes files. They outlive an aborted git and hold its output open.
  const endFilters = () => void endProcesses({ taskIds: [task.id], recorded: [] }).catch(() => {});
  signal.addEventListener('abort', endFilters);
  recorder.transcribe({ type: 'tool_start', id, name: 'worktree', input: {}, effect: 'none' });
  try {
    const { path } = await countingAsAlive(context, 'work on its worktree', prepare);
    const output = `${path} was ready in ${formatDuration(performance.now() - start)}.`;
    recorder.transcribe({ type: 'tool_end', id, output, failed: false });
  } catch (error) {
    recorder.transcribe({ type: 'tool_end', id, output: messageOf(error), failed: true });
    throw error;
  } finally {
    signal.removeEventListener('abort', endFilters);
  }
}

function snapshotFor({ services, task, spec, dispatch }: AttemptContext, earlierTasks: EarlierTask[]) {
  const take = async () => {
    const { repositoryAround, snapshotCheckout, withMergeLock } = await loadWorktrees();
    return withMergeLock(repositoryAround(spec.cwd), services.env, (warnings) => {
      dispatch({ type: 'warnings', warnings });
      return snapshotCheckout(spec.cwd, services.env);
    });
  };
  // An earlier task may have changed the checkout since the batch's snapshot, by working in it or by being merged.
  return earlierTasks.length > 0 ? take() : services.snapshots.get(task.batch_id, spec.cwd, take);
}

async function rejectOnAbort(signal: AbortSignal): Promise<never> {
  if (!signal.aborted) await once(signal, 'abort');
  throw signal.reason;
}

/** Where a check's command names the user's checkout, the result names the worktree instead. */
export async function relocateCommand(
  context: AttemptContext,
  { worktree }: AttemptResources,
  command: string,
): Promise<string> {
  if (!worktree) return command;
  const relocated = (await loadWorktrees()).relocateCheck(worktree, command, context.services.env);
  if (relocated !== command) {
    context.dispatch({
      type: 'warnings',
      warnings: ["its check names your checkout, so it ran on the worktree's copy"],
    });
  }
  return relocated;
}

/**
 * Call this once the files are measured. It takes copied folders such as `node_modules` out of the modified files, and
 * adds warnings: of edits that no merge will bring, of a checkout that moved, and of a check that may mislead.
 */
export async function reviewWorktree(context: AttemptContext, resources: AttemptResources, ending: Ending | undefined) {
  const { spec, worktree, processes, changes } = resources;
  if (!worktree) return;
  const { checkoutMoveWarnings, explainCheckFailure, isCopiedFromCheckout, staleExtensionWarnings } =
    await loadWorktrees();
  const { filesModified, filesMaybeModified, verify } = context.record();
  const isOwn = (file: string) =>
    !isCopiedFromCheckout(worktree, relative(worktree.worktree.path, join(spec.cwd, file)));
  const modified = filesModified.filter(isOwn);
  context.dispatch({ type: 'files_measured', modified, maybeModified: filesMaybeModified.filter(isOwn) });

  const watched = { runs: changes.runs(), isConfined: await processes.canConfine(), env: context.services.env };
  const warnings = await checkoutMoveWarnings(worktree, watched).catch((error) => [
    `your checkout could not be inspected: ${messageOf(error)}`,
  ]);
  if (verify && ending?.reason === 'verify_failed') warnings.push(...explainCheckFailure(worktree, verify));
  if (verify) warnings.push(...staleExtensionWarnings(worktree, modified));
  const editedCopies = filesModified.filter((file) => !isOwn(file) && changes.wasWritten(file));
  if (editedCopies.length > 0) {
    warnings.push(
      `it edited its copy of a dependency, which no merge brings: ${oneLine(editedCopies.join(', '), 400)}`,
    );
  }
  context.dispatch({ type: 'warnings', warnings });
}

/** Removes a worktree that holds no changes. The record still names it, for the tasks that come after this task. */
export async function tidyWorktree(context: AttemptContext): Promise<void> {
  const { task, spec, record, dispatch } = context;
  const { worktree, settingUp, filesModified } = record();
  if (!spec.worktree && !worktree) return;
  const env = markedEnvironment(context);
  try {
    const { discardWorktree, removeUnfinished, keepIfChanged } = await loadWorktrees();
    await removeUnfinished(task.id, env);
    if (!worktree) return;
    // No agent has been in a worktree that is half set up, and a resume must start it over.
    await (settingUp ? discardWorktree(worktree, env) : keepIfChanged(worktree, env, filesModified));
  } catch (error) {
    const warning = `its worktree was kept, because it could not be inspected: ${messageOf(error)}`;
    dispatch({ type: 'warnings', warnings: [warning] });
  }
}

/** Removes the folder that was made for the worktrees of the task's subagents, unless it holds any. */
export function tidySubagentsFolder({ services }: AttemptContext, { spec, subagentLeads }: AttemptResources): void {
  if (!subagentLeads) return;
  const root = rootOf(spec.settings.worktree_root, { home: services.store.home, env: services.env });
  removeSubagentsFolder(subagentsFolder(root, subagentLeads));
}
