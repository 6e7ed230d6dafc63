import { resolve } from 'node:path';
import { requireFolder } from '../config/folders.ts';
import { sameName } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { allows, narrower } from '../core/access.ts';
import type { DelegationApi, Receipt } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import { paragraphs } from '../core/prompts.ts';
import type { RemoteRequest } from '../drivers/remote/protocol.ts';
import { offerOf, type TaskOffer, taskNameOf, type WorkerContext } from './worker-context.ts';

export interface SubmittedTask {
  /** The task's id on this machine. */
  taskId: string;
  warnings: string[];
}

/**
 * Submits a remote caller's request to this machine's errand, within the projects, pools and access that the worker
 * serves. Submitting the same offer again returns the same task.
 */
export async function submitRemoteRequest(
  request: RemoteRequest,
  offer: TaskOffer,
  worker: WorkerContext,
): Promise<SubmittedTask> {
  const { resumes, limits, checks, seat: lastPlacement } = request;
  const project = requireServedProject(request, worker);
  const key = taskNameOf(offer);
  const delegation = delegationForRemoteCaller(request, project, key, worker);
  const resumedId = resumes && (await prepareTaskToResume(request, project, worker));
  const receipt = resumedId
    ? await delegation.resume({ id: resumedId, message: resumes.message, ...limits, ...checks }, { key })
    : await submitNewTask(request, project, delegation, key);

  const warnings: string[] = [];
  const hasConversation = resumes ? Boolean(resumedId) : lastPlacement?.worker === worker.name;
  if (lastPlacement && !hasConversation) {
    warnings.push(`the conversation on ${lastPlacement.worker} is out of reach, so ${worker.name} began a new one`);
  }
  if (!allows(worker.access, request.access)) {
    warnings.push(`it ran with ${worker.access} access, the most that ${worker.name} gives`);
  }
  return { taskId: receipt.task_ids[0] ?? '', warnings };
}

function requireServedProject({ project: name, pool, kind }: RemoteRequest, worker: WorkerContext): Registration {
  const project = worker.projects.find((each) => sameName(each.name, name));
  if (!project) throw new ErrandError('access_denied', `It does not serve the project ${name}.`);
  if (kind === 'ask' || worker.pools.some((each) => sameName(each, pool ?? ''))) return project;
  throw new ErrandError('access_denied', `It is not in the pool ${pool}.`);
}

function delegationForRemoteCaller(
  { sender, machine, lineage, needsSandbox, ask, access }: RemoteRequest,
  project: Registration,
  taskName: string,
  worker: WorkerContext,
): DelegationApi {
  return worker.errand.delegationFor({
    // All remote callers share one id, so that `slots` counts their tasks together.
    id: 'cluster',
    kind: 'agent',
    cwd: project.folder,
    access: narrower(access, worker.access),
    remote: {
      ...sender,
      machine,
      from: ask?.from,
      name: taskName,
      lineage,
      needsSandbox,
      projects: worker.projects.map((each) => each.name),
      slots: worker.slots,
    },
  });
}

/**
 * Returns the id of the task that the request resumes, if this machine has that task. The caller already treats the
 * task as ended, so if it is still running here, it is stopped first.
 */
async function prepareTaskToResume(
  { seat: lastPlacement }: RemoteRequest,
  project: Registration,
  { name, delegation }: WorkerContext,
): Promise<string | undefined> {
  if (lastPlacement?.worker !== name) return undefined;
  const [task] = await delegation.list({ ids: [lastPlacement.task] }).catch(() => []);
  // A request may resume only a task that came from the cluster, and only in the project that the request names.
  if (!task || !offerOf(task.name) || task.project !== project.name) return undefined;
  await delegation.stop([task.task_id]);
  await delegation.wait([task.task_id]);
  return task.task_id;
}

function submitNewTask(
  request: RemoteRequest,
  project: Registration,
  delegation: DelegationApi,
  key: string,
): Promise<Receipt> {
  const { kind, goal, ask, resumes, limits, checks } = request;
  const context = paragraphs(
    request.context,
    resumes?.lastText && `This task was begun on another machine. The last words there were:\n${resumes.lastText}`,
    resumes?.message,
  );
  const fields = { ...limits, ...checks, context };
  if (kind === 'ask') {
    const address = `${project.name}/${ask?.agent ?? ''}`;
    return delegation.ask({ ...fields, address, message: goal, new: ask?.fresh }, { key });
  }
  const task = { ...fields, goal, cwd: resolveInsideProject(project, request.folder) };
  return kind === 'lead' ? delegation.run(task, { key }) : delegation.delegate(task, { key });
}

function resolveInsideProject({ name, folder: root }: Registration, folder: string): string {
  const path = resolve(root, folder);
  // The path is tested as written before the disk is read, so that a refusal reveals nothing about what exists outside
  // the project. It is then tested again with its symbolic links followed.
  if (isWithin(root, path) && isWithin(root, requireFolder(path, 'The folder'))) return path;
  throw new ErrandError('access_denied', `The folder ${folder} is outside the project ${name}.`);
}
