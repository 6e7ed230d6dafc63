import { dependenciesOf } from '../config/after.ts';
import { memoize, omit, pick } from '../config/objects.ts';
import { placeInFile } from '../config/requests.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions, DelegateRequest, TaskRequest } from '../core/requests.ts';
import type { BatchPlan, TaskSpec } from '../core/task.ts';
import { requireAccepted } from './acceptance.ts';
import { chosenFolder } from './folder.ts';
import { withInheritedWorktrees } from './inheritance.ts';
import { BUDGETS } from './layers.ts';
import { lineageOfDelegate } from './lineage.ts';
import { createFolderFinder, namedFolderRule } from './named-folder.ts';
import { refuseInheritedWork, withTravelTerms } from './remote/outbound.ts';
import type { Scope } from './scope.ts';
import { settleTerms, type Terms } from './terms.ts';
import { vagueGoalWarnings } from './vague.ts';

const WORK = ['goal', 'context', 'name', 'after'] as const;

/** Plans a lead, one subagent or a batch of them. If any task is refused, all are. */
export async function planBatch(kind: 'lead' | 'delegate', request: DelegateRequest, scope: Scope): Promise<BatchPlan> {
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
      (await settleTerms({ kind, cwd, calls: [own, shared], budgets }, scope)).terms,
    (input) => JSON.stringify(input),
  );

  async function placed(task: TaskRequest): Promise<Terms> {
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
export function planOf(specs: TaskSpec[], batch: CallOptions, { parent }: Scope): BatchPlan {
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
