import { hostname } from 'node:os';
import { foldName } from '../../config/names.ts';
import type { Placement, RemoteTaskContext } from '../../core/cluster/remote-task.ts';
import type { Destination } from '../../core/cluster/types.ts';
import { isRecord } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import { byName, TRAVELLING_CHECKS, valueIn } from '../../core/settings/lists.ts';
import { isDefault, ownWorkLayer } from '../../core/settings/values.ts';
import type { TaskSpec } from '../../core/task.ts';
import { clipMiddle } from '../../core/text.ts';
import { PROTOCOL, type RemoteRequest } from './protocol.ts';

const LONGEST_REPORT = 20_000;

/** A pool has a queue for each project, so that a task reaches only workers that have its project. */
export function queueOf({ pool, project }: Pick<Destination, 'pool' | 'project'>): string {
  const path = pool === undefined ? ['project', project] : ['pool', pool, project];
  return `errand/${path.map((name) => encodeURIComponent(foldName(name))).join('/')}`;
}

export function requestOf({ spec, destination, dependencies, session }: RemoteTaskContext): RemoteRequest {
  const { kind, goal, lineage, settings, ask, resumes } = spec;
  const { project, folder, pool, sender } = destination;
  const reports = dependencies.map(
    ({ name, text }) => `Report of the earlier task "${name}":\n${clipMiddle(text, LONGEST_REPORT)}`,
  );
  // A task that never reached a worker has no conversation there to continue.
  const continues = resumes && !resumes.goalUnheard;
  return {
    protocol: PROTOCOL,
    kind,
    project,
    folder,
    pool,
    ask: ask && { agent: spec.agent.name, from: ask.from, fresh: ask.fresh },
    goal,
    context: paragraphs(spec.context, ...reports, !continues && resumes?.message) || undefined,
    sender,
    machine: hostname(),
    lineage,
    access: settings.access,
    needsSandbox: settings.sandbox === 'required',
    limits: spec.limits ?? {},
    checks: checksOf(spec),
    seat: isRecord(session) ? (session as Placement) : undefined,
    resumes: continues ? { message: resumes.message, lastText: resumes.lastText } : undefined,
  };
}

/**
 * The task's own settings travel unless they are the defaults. A copied setting travels only if the call chose it,
 * because otherwise the worker's own settings say what its checkout needs.
 */
function checksOf(spec: TaskSpec): RemoteRequest['checks'] {
  const own = ownWorkLayer(spec);
  return byName(TRAVELLING_CHECKS, (setting) => {
    if (setting.child === 'copy') return valueIn([spec.chosen], setting);
    const value = valueIn([own], setting);
    return isDefault(setting, value) ? undefined : value;
  });
}
