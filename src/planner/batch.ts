import { memoize, omit, pick } from '../config/objects.ts';
import { dependenciesOf, positionInFile } from '../config/requests.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, DelegateRequest, TaskRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { oneLine } from '../core/text.ts';
import { refuseRemoteWorktreeChains, withLimitsForWorkers } from './cluster/remote-agent.ts';
import type { PlanningContext } from './context.ts';
import { BUDGETS } from './layers.ts';
import { lineageOfDelegate } from './lineage.ts';
import { createFolderFinder, placeByNamedFolder } from './named-folder.ts';
import { chosenFolder, requireAcceptedHere } from './reach.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

const WORK = ['goal', 'context', 'name', 'after'] as const;

/** A goal with more words than this is never called vague. */
const MOST_VAGUE_WORDS = 10;
/** Words that refer to something in the caller's conversation, such as "the error" or "as discussed". */
const POINTS_AT_SOMETHING =
  /\b(the|this|that|these|those|my|our) (same |above |previous |last |other )?(error|bug|issue|problem|crash|failure|exception|warning|thing|file|function|change|plan)s?\b(?! (in|of|at|from|with|that|where|when|on)\b)|\bas (discussed|before|above|agreed)\b|\bwe (discussed|talked about)\b|^(please )?((fix|do|finish|debug|solve|check|try|review|implement) (it|this|that|them)( again| now)?|continue|go on|try again)( please)?\W*$/i;
/** A path, a file name, an identifier, a number or a quotation. */
const NAMES_SOMETHING = /[/`"_:\d]|\w\.\w|[a-z][A-Z]/;

/** Plans a lead, one subagent or a batch of them. If any task is refused, all are. */
export async function planBatch(
  kind: 'lead' | 'delegate',
  request: DelegateRequest,
  planning: PlanningContext,
): Promise<BatchPlan> {
  const lineage = kind === 'lead' ? { depth: 0, asked: [] } : lineageOfDelegate(planning.parent);
  await requireAcceptedHere(planning);
  const tasks: TaskRequest[] = request.tasks ?? [{ goal: request.goal ?? '' }];
  const budgets = request.tasks ? pick(request, BUDGETS) : {};
  // In a request that has `tasks`, a budget is for the batch as a whole. Other settings are each task's defaults.
  const shared: CallOptions = omit(request, [...WORK, 'tasks', ...(request.tasks ? BUDGETS : [])]);
  const dependencies = dependenciesOf(tasks, request.after);
  const foldersIn = createFolderFinder(planning);
  const folderOf = memoize((cwd: string | undefined) => chosenFolder(cwd, planning));
  const configOf = memoize(
    async ([own, cwd]: [CallOptions, string]) =>
      (await resolveTaskConfig({ kind, cwd, calls: [own, shared], budgets }, planning)).config,
    (input) => JSON.stringify(input),
  );

  async function configOfTask(task: TaskRequest): Promise<TaskConfig> {
    const own = omit(task, WORK);
    const cwd = task.cwd ?? shared.cwd ?? planning.defaults.cwd;
    if (cwd !== undefined) return configOf([own, await folderOf(cwd)]);
    const named = [task.goal, request.context, task.context].flatMap((text) => foldersIn(text ?? ''));
    return placeByNamedFolder(named, planning, async (folder) => configOf([own, await folderOf(folder)]));
  }

  const specs: TaskSpec[] = [];
  for (const [index, task] of tasks.entries()) {
    const config = await configOfTask(task).catch((error: unknown) => {
      throw request.tasks && error instanceof ErrandError ? withTaskPosition(error, task, index) : error;
    });
    const after = dependencies[index] ?? [];
    const context = [request.context, task.context].filter(Boolean).join('\n\n') || undefined;
    const vague = context === undefined && after.length === 0 ? vagueGoalWarnings(task.goal) : [];
    const work = { goal: task.goal, context, name: task.name ?? request.name, after };
    specs.push({ ...config, ...work, lineage, warnings: [...config.warnings, ...vague] });
  }
  refuseRemoteWorktreeChains(specs);
  const planned = withInheritedWorktrees(specs, (index) => tasks[index]?.worktree === false, planning);
  return completePlan(planned, { concurrency: shared.concurrency, ...budgets }, planning);
}

/** Makes a plan of the specs, adding what holds for them together. `batch` is what the call said about all of them. */
export function completePlan(specs: TaskSpec[], batch: CallOptions, { parent }: PlanningContext): BatchPlan {
  const concurrency = specs.reduce(
    (least, { settings }) => Math.min(least, settings.concurrency),
    Number.MAX_SAFE_INTEGER,
  );
  const shared = pick(batch, ['concurrency', ...BUDGETS]);
  // A task gets a separate pool only to lower its limit. Otherwise it could multiply the limit by making several calls.
  const ownPool = batch.concurrency !== undefined && (!parent || concurrency < parent.settings.concurrency);
  const tasks = withLimitsForWorkers(specs, batch, parent).map((spec) => ({ ...spec, batch: shared }));
  return { tasks, concurrency, ownPool, ...pick(batch, BUDGETS) };
}

function withTaskPosition(error: ErrandError, task: TaskRequest, index: number): ErrandError {
  const where = positionInFile(task)?.where ?? `tasks[${index}]`;
  return new ErrandError(error.code, `${where}: ${error.message}`, { cause: error });
}

/**
 * A task can start from the changes in an earlier task's worktree only if it has a worktree too. So such a task gets
 * one unless it declines, and in both cases a warning says what happened.
 */
function withInheritedWorktrees(specs: TaskSpec[], declines: (index: number) => boolean, planning: PlanningContext) {
  const repositoryOf = ({ cwd }: TaskSpec) => planning.locate(cwd).repository;
  const planned = specs.map((spec) => ({ ...spec }));
  const dependents = specs.map((): number[] => []);
  for (const [index, { after }] of specs.entries()) {
    for (const earlier of after) dependents[earlier]?.push(index);
  }

  // The loop also visits the tasks that it adds to this set, so a worktree passes down a whole chain.
  const inWorktree = new Set(specs.flatMap(({ worktree }, index) => (worktree ? [index] : [])));
  for (const earlierIndex of inWorktree) {
    const earlier = planned[earlierIndex];
    for (const index of dependents[earlierIndex] ?? []) {
      const later = planned[index];
      if (!earlier || !later || later.worktree || repositoryOf(later) !== repositoryOf(earlier)) continue;
      later.worktree = !declines(index) && !later.agent.remote;
      if (later.worktree) inWorktree.add(index);
      const result = later.worktree ? 'ran in a worktree, to start from' : 'ran without a worktree, so it did not get';
      later.warnings = [...later.warnings, `it ${result} the changes of "${earlier.name}"`];
    }
  }
  return planned;
}

/** A goal such as "fix the error" depends on a conversation that the agent never saw. */
function vagueGoalWarnings(goal: string): string[] {
  const isShort = goal.length < 200 && goal.trim().split(/\s+/).length <= MOST_VAGUE_WORDS;
  if (!isShort || NAMES_SOMETHING.test(goal) || !POINTS_AT_SOMETHING.test(goal.trim())) return [];
  return [
    `The goal "${oneLine(goal, 80)}" is vague and has no context. The agent knows nothing of your conversation: ` +
      'give it the files, the error text and what done looks like.',
  ];
}
