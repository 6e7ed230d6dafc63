import { memoize, omit, pick } from '../config/objects.ts';
import { dependenciesOf, placeInFile } from '../config/requests.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, DelegateRequest, TaskRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { oneLine } from '../core/text.ts';
import { refuseInheritedWork, withTravelTerms } from './cluster/remote-agent.ts';
import type { PlanningContext } from './context.ts';
import { BUDGETS } from './layers.ts';
import { lineageOfDelegate } from './lineage.ts';
import { createFolderFinder, namedFolderRule } from './named-folder.ts';
import { chosenFolder, requireAccepted } from './reach.ts';
import { resolveTaskConfig, type TaskConfig } from './task-config.ts';

const WORK = ['goal', 'context', 'name', 'after'] as const;

/** Plans a lead, one subagent or a batch of them. If any task is refused, all are. */
export async function planBatch(
  kind: 'lead' | 'delegate',
  request: DelegateRequest,
  scope: PlanningContext,
): Promise<BatchPlan> {
  const lineage = kind === 'lead' ? { depth: 0, asked: [] } : lineageOfDelegate(scope.parent);
  const host = scope.caller.remote && scope.locate(scope.own.folder).project;
  if (host) await requireAccepted(host, scope);
  const tasks: TaskRequest[] = request.tasks ?? [{ goal: request.goal ?? '' }];
  const budgets = request.tasks ? pick(request, BUDGETS) : {};
  const shared: CallOptions = omit(request, [...WORK, 'tasks', ...(request.tasks ? BUDGETS : [])]);
  const dependencies = dependenciesOf(tasks, request.after);
  const foldersIn = createFolderFinder(scope);
  const folderOf = memoize((cwd: string | undefined) => chosenFolder(cwd, scope));
  const termsOf = memoize(
    async ([own, cwd]: [CallOptions, string]) =>
      (await resolveTaskConfig({ kind, cwd, calls: [own, shared], budgets }, scope)).terms,
    (input) => JSON.stringify(input),
  );

  async function placed(task: TaskRequest): Promise<TaskConfig> {
    const own = omit(task, WORK);
    const cwd = task.cwd ?? shared.cwd ?? scope.defaults.cwd;
    if (cwd !== undefined) return termsOf([own, await folderOf(cwd)]);
    const named = [task.goal, request.context, task.context].flatMap((text) => foldersIn(text ?? ''));
    return namedFolderRule(named, scope, async (folder) => termsOf([own, await folderOf(folder)]));
  }

  const specs: TaskSpec[] = [];
  for (const [index, task] of tasks.entries()) {
    const terms = await placed(task).catch((error: unknown) => {
      throw request.tasks && error instanceof ErrandError ? aboutTask(error, task, index) : error;
    });
    const after = dependencies[index] ?? [];
    const context =
      request.context && task.context ? `${request.context}\n\n${task.context}` : (request.context ?? task.context);
    const vague = context === undefined && after.length === 0 ? vagueGoalWarnings(task.goal) : [];
    const work = { goal: task.goal, context, name: task.name ?? request.name, after };
    specs.push({ ...terms, ...work, lineage, warnings: [...terms.warnings, ...vague] });
  }
  refuseInheritedWork(specs);
  const planned = withInheritedWorktrees(specs, (index) => tasks[index]?.worktree === false, scope);
  return planOf(planned, { concurrency: shared.concurrency, ...budgets }, scope);
}

/** Adds to the specs what holds for them together. `batch` is what the call said about all of them. */
export function planOf(specs: TaskSpec[], batch: CallOptions, { parent }: PlanningContext): BatchPlan {
  const concurrency = specs.reduce(
    (least, { settings }) => Math.min(least, settings.concurrency),
    Number.MAX_SAFE_INTEGER,
  );
  const shared = pick(batch, ['concurrency', ...BUDGETS]);
  // Separate pools would let a task multiply its limit by making several calls.
  const ownPool = batch.concurrency !== undefined && (!parent || concurrency < parent.settings.concurrency);
  const tasks = withTravelTerms(specs, batch, parent).map((spec) => ({ ...spec, batch: shared }));
  return { tasks, concurrency, ownPool, ...pick(batch, BUDGETS) };
}

function aboutTask(error: ErrandError, task: TaskRequest, index: number): ErrandError {
  const where = placeInFile(task)?.where ?? `tasks[${index}]`;
  return new ErrandError(error.code, `${where}: ${error.message}`, { cause: error });
}

/**
 * The changes of an earlier task's worktree can reach a later task only in a worktree of its own. So it gets one,
 * unless it says no, and either way its outcome tells.
 */
export function withInheritedWorktrees(
  specs: TaskSpec[],
  declines: (index: number) => boolean,
  scope: PlanningContext,
) {
  const repositoryOf = ({ cwd }: TaskSpec) => scope.locate(cwd).repository;
  const planned = specs.map((spec) => ({ ...spec }));
  const heirs = specs.map((): number[] => []);
  for (const [index, { after }] of specs.entries()) for (const earlier of after) heirs[earlier]?.push(index);

  const isolated = new Set(specs.flatMap(({ worktree }, index) => (worktree ? [index] : [])));
  for (const index of isolated) {
    for (const at of heirs[index] ?? []) {
      const [earlier, heir] = [planned[index], planned[at]];
      if (!earlier || !heir || heir.worktree || repositoryOf(heir) !== repositoryOf(earlier)) continue;
      heir.worktree = !declines(at) && !heir.agent.remote;
      if (heir.worktree) isolated.add(at);
      const fate = heir.worktree ? 'ran in a worktree, to start from' : 'ran without a worktree, so it did not get';
      heir.warnings = [...heir.warnings, `it ${fate} the changes of "${earlier.name}"`];
    }
  }
  return planned;
}

const MOST_WORDS = 10;
const POINTS_AT_SOMETHING =
  /\b(the|this|that|these|those|my|our) (same |above |previous |last |other )?(error|bug|issue|problem|crash|failure|exception|warning|thing|file|function|change|plan)s?\b(?! (in|of|at|from|with|that|where|when|on)\b)|\bas (discussed|before|above|agreed)\b|\bwe (discussed|talked about)\b|^(please )?((fix|do|finish|debug|solve|check|try|review|implement) (it|this|that|them)( again| now)?|continue|go on|try again)( please)?\W*$/i;
/** A path, a file name, an identifier, a number or a quotation. */
const NAMES_SOMETHING = /[/`"_:\d]|\w\.\w|[a-z][A-Z]/;

/** A goal such as "fix the error" leans on a conversation that the agent never saw. */
export function vagueGoalWarnings(goal: string): string[] {
  const isShort = goal.length < 200 && goal.trim().split(/\s+/).length <= MOST_WORDS;
  if (!isShort || NAMES_SOMETHING.test(goal) || !POINTS_AT_SOMETHING.test(goal.trim())) return [];
  return [
    `The goal "${oneLine(goal, 80)}" is vague and has no context. The agent knows nothing of your conversation: ` +
      'give it the files, the error text and what done looks like.',
  ];
}
