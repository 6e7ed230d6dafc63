import { hostname } from 'node:os';
import { foldName } from '../../config/names.ts';
import { pick } from '../../config/objects.ts';
import { WORKTREE_CONTENTS } from '../../config/options.ts';
import type { Destination } from '../../core/cluster.ts';
import { isRecord } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import type { Placement, RemoteTaskContext } from '../../core/relay.ts';
import { clipMiddle } from '../../core/text.ts';
import { PROTOCOL, type Request } from './protocol.ts';

const LONGEST_REPORT = 20_000;

/** A pool has a queue for each project, so that a task reaches only workers that have its project. */
export function queueOf({ pool, project }: Pick<Destination, 'pool' | 'project'>): string {
  const path = pool === undefined ? ['project', project] : ['pool', pool, project];
  return `errand/${path.map((name) => encodeURIComponent(foldName(name))).join('/')}`;
}

export function requestOf({ spec, destination, dependencies, session }: RemoteTaskContext): Request {
  const { kind, goal, lineage, settings, ask, resumes } = spec;
  const { project, folder, pool, sender } = destination;
  const reports = dependencies.map(
    ({ name, text }) => `Report of the earlier task "${name}":\n${clipMiddle(text, LONGEST_REPORT)}`,
  );
  // A task that never reached a worker has nothing there to go on from.
  const goesOn = resumes && !resumes.goalUnheard;
  return {
    protocol: PROTOCOL,
    kind,
    project,
    folder,
    pool,
    ask: ask && { agent: spec.agent.name, from: ask.from, fresh: ask.fresh },
    goal,
    context: paragraphs(spec.context, ...reports, !goesOn && resumes?.message) || undefined,
    sender,
    machine: hostname(),
    lineage,
    access: settings.access,
    needsSandbox: settings.sandbox === 'required',
    limits: spec.limits ?? {},
    checks: {
      worktree: spec.worktree || undefined,
      verify: spec.verify,
      output_schema: spec.outputSchema,
      // Only what the call itself chose. Otherwise the worker's own settings say what its checkout needs.
      ...pick(spec.chosen, WORKTREE_CONTENTS),
    },
    seat: isRecord(session) ? (session as Placement) : undefined,
    resumes: goesOn ? { message: resumes.message, lastText: resumes.lastText } : undefined,
  };
}
