import { resolve } from 'node:path';
import { requireFolder } from '../config/folders.ts';
import { sameName } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { allows, narrower } from '../core/access.ts';
import type { Delegation, Receipt } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import { paragraphs } from '../core/prompts.ts';
import type { RemoteRequest } from '../drivers/remote/protocol.ts';
import { offerOf, type TaskOffer, taskNameOf, type WorkerContext } from './worker-context.ts';

export interface SubmittedTask {
  /** The task's id on this machine. */
  task: string;
  warnings: string[];
}

/** Submits a request to this machine's errand, within what the worker serves. A repeat gets the same task. */
export async function submitRemoteRequest(
  request: RemoteRequest,
  ticket: TaskOffer,
  station: WorkerContext,
): Promise<SubmittedTask> {
  const { sender, machine, lineage, needsSandbox, ask, seat, resumes } = request;
  const { slots, projects, entrance } = station;
  const project = servedProject(request, station);
  const name = taskNameOf(ticket);
  const served = projects.map((each) => each.name);
  const errand = entrance.as({
    // One caller for all guests, so that `slots` counts them together.
    id: 'cluster',
    kind: 'agent',
    cwd: project.folder,
    access: narrower(request.access, station.access),
    remote: { ...sender, machine, from: ask?.from, name, lineage, needsSandbox, projects: served, slots },
  });
  const earlier = resumes && (await endedTask(request, project, station));
  const { task_ids } = earlier
    ? await errand.resume(
        { id: earlier, message: resumes.message, ...request.limits, ...request.checks },
        { key: name },
      )
    : await begin(request, project, errand, name);

  const isNewConversation = seat && (resumes ? !earlier : seat.worker !== station.name);
  const warnings = [
    isNewConversation && `the conversation on ${seat.worker} is out of reach, so ${station.name} began a new one`,
    !allows(station.access, request.access) &&
      `it ran with ${station.access} access, the most that ${station.name} gives`,
  ];
  return { task: task_ids[0] ?? '', warnings: warnings.filter((warning) => typeof warning === 'string') };
}

function servedProject({ project: name, pool, kind }: RemoteRequest, { projects, pools }: WorkerContext): Registration {
  const project = projects.find((each) => sameName(each.name, name));
  if (!project) throw new ErrandError('access_denied', `It does not serve the project ${name}.`);
  if (kind === 'ask' || pools.some((each) => sameName(each, pool ?? ''))) return project;
  throw new ErrandError('access_denied', `It is not in the pool ${pool}.`);
}

function begin(request: RemoteRequest, project: Registration, errand: Delegation, key: string): Promise<Receipt> {
  const { kind, goal, ask, resumes, limits, checks } = request;
  const context = paragraphs(
    request.context,
    resumes?.lastText && `This task was begun on another machine. The last words there were:\n${resumes.lastText}`,
    resumes?.message,
  );
  const terms = { ...limits, ...checks, context };
  if (kind === 'ask') {
    const address = `${project.name}/${ask?.agent ?? ''}`;
    return errand.ask({ ...terms, address, message: goal, new: ask?.fresh }, { key });
  }
  const work = { ...terms, goal, cwd: folderIn(project, request.folder) };
  return kind === 'lead' ? errand.run(work, { key }) : errand.delegate(work, { key });
}

function folderIn({ name, folder: top }: Registration, folder: string): string {
  const path = resolve(top, folder);
  // Once as written, so that a refusal tells nothing of what lies outside, and once with its links followed.
  if (isWithin(top, path) && isWithin(top, requireFolder(path, 'The folder'))) return path;
  throw new ErrandError('access_denied', `The folder ${folder} is outside the project ${name}.`);
}

/** The task to go on from, if this machine has it. Its caller has given it up, so one that still runs is stopped. */
async function endedTask({ seat }: RemoteRequest, project: Registration, { name, errand }: WorkerContext) {
  if (seat?.worker !== name) return undefined;
  const [task] = await errand.list({ ids: [seat.task] }).catch(() => []);
  if (!task || !offerOf(task.name) || task.project !== project.name) return undefined;
  await errand.stop([task.task_id]);
  await errand.wait([task.task_id]);
  return task.task_id;
}
