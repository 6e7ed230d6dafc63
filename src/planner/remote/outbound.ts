import { gzipSync } from 'node:zlib';
import { LARGEST_REQUEST_BYTES } from '../../core/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { TaskSpec } from '../../core/task.ts';
import { BUDGETS, TREE_LIMITS } from '../layers.ts';
import { LIMITS, layerOf, resolveSettings } from '../settings.ts';

/** Room for all of a request that is not its text. */
const ENVELOPE_BYTES = 20_000;

/** Settles what the remote tasks of one call take along, and refuses those that could not travel. */
export function withTravelTerms(specs: TaskSpec[], batch: CallOptions, parent: TaskSpec | undefined): TaskSpec[] {
  return specs.map((spec) => {
    if (![spec.agent, ...spec.fallbacks].some((agent) => agent.remote)) return spec;
    if (spec.agent.remote) requireSendable(spec);
    const limits = chosenLimits(spec);
    // Machines cannot draw on one account, so each task gets an equal part of every budget above it.
    for (const key of BUDGETS) {
      const shared = Math.min(batch[key] ?? Infinity, parent?.settings[key] ?? Infinity) / specs.length;
      const share = Math.min(spec.settings[key] ?? Infinity, shared);
      if (share < Infinity) limits[key] = key === 'max_tokens' ? Math.max(1, Math.floor(share)) : share;
    }
    return { ...spec, limits };
  });
}

/** A worktree takes over the work of the tasks that it comes after, and only this machine's worktrees can. */
export function refuseInheritedWork(specs: TaskSpec[]): void {
  const heir = specs.find((spec) => spec.agent.remote && spec.worktree && spec.after.some((at) => specs[at]?.worktree));
  if (!heir) return;
  throw new ErrandError(
    'unsupported',
    `A worktree of ${heir.agent.name} is made on another machine, so it cannot start from the work of an earlier task. ` +
      'Run the later task here, or make the two one task.',
  );
}

/** A limit that nobody here has set is left to the worker's settings. Those of the whole tree always travel. */
function chosenLimits({ kind, settings, chosen }: TaskSpec): CallOptions {
  const [own, usual] = [layerOf(settings), layerOf(resolveSettings([], settings.max_processes))];
  const always: readonly string[] = kind === 'ask' ? TREE_LIMITS : [...TREE_LIMITS, 'max_depth'];
  const keys = LIMITS.filter((key) => always.includes(key) || own[key] !== usual[key] || chosen[key] !== undefined);
  return Object.fromEntries(keys.map((key) => [key, own[key]]));
}

function requireSendable({ goal, context, verify, outputSchema, resumes }: TaskSpec): void {
  const text = Buffer.from(JSON.stringify([goal, context, verify, outputSchema, resumes]));
  const room = LARGEST_REQUEST_BYTES - ENVELOPE_BYTES;
  if (text.length <= room || gzipSync(text).length <= room) return;
  throw new ErrandError(
    'limit_exceeded',
    `Even compressed, this task is over the ${LARGEST_REQUEST_BYTES / 1e6} MB that can be sent to another machine. ` +
      'Put the material in the project, and name its file.',
  );
}
