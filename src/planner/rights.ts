import { pick } from '../config/objects.ts';
import { type Options, SANDBOX_MODES, USER_ONLY } from '../config/options.ts';
import { type Access, allows, narrower } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { Settings } from '../core/settings.ts';
import type { TaskKind } from '../core/task.ts';
import { formatDuration } from '../core/text.ts';
import type { PlanningContext } from './context.ts';
import { firstOf, TREE_LIMITS } from './layers.ts';
import { requireFirstStep } from './lineage.ts';
import { DURATIONS, LIMITS, resolveSettings } from './settings.ts';

type Limit = (typeof LIMITS)[number];

/** The caller's own words, and below them what the user's settings give. */
export interface Claim {
  kind: TaskKind;
  asked: Options[];
  granted: Options[];
  /** The part of that which the user has written, without what carries over from another task. */
  configured: Options[];
}

/** A person gets what they ask for. An agent gets no more than it holds, and is told where it was held back. */
export function settingsWithinRights(claim: Claim, scope: PlanningContext): { settings: Settings; warnings: string[] } {
  const { asked, granted } = claim;
  const settings = resolveSettings([...asked, ...granted], scope.maxProcesses);
  const given = resolveSettings(granted, scope.maxProcesses);
  const most = mostAccess(claim, given, scope);
  settings.access = scope.caller.remote ? most : accessWithin(most, firstOf(asked, 'access'), settings.access);
  if (!scope.isAgent) return { settings, warnings: [] };

  if (scope.caller.remote?.needsSandbox) settings.sandbox = 'required';
  if (!scope.parent) requireFirstStep(claim.kind, given);
  const warnings: string[] = [];
  for (const ceiling of ceilingsOf(claim, given, scope)) {
    for (const key of LIMITS) {
      const most = ceiling[key];
      if (most === undefined || (settings[key] ?? Number.POSITIVE_INFINITY) <= most) continue;
      settings[key] = most;
      if (firstOf(asked, key) !== undefined) warnings.push(heldBack(key, most));
    }
  }
  return { settings: scope.parent ? confinedLike(scope.parent.settings, settings, claim.kind) : settings, warnings };
}

/** The most access that the caller has to hand on, if anything says so. */
export function heldAccess({ caller, parent }: PlanningContext): Access | undefined {
  return parent ? narrower(parent.settings.access, caller.access ?? 'full') : caller.access;
}

export function refuseUserOnlyKeys(calls: Options[], { isAgent, parent, defaults }: PlanningContext): void {
  // Inside a task, even the front door's defaults are the agent's own words.
  const words = parent ? [...calls, defaults] : calls;
  const key = isAgent ? USER_ONLY.find((each) => firstOf(words, each) !== undefined) : undefined;
  if (key === undefined) return;
  throw new ErrandError('access_denied', `An agent cannot set ${key}. Leave it out; only the user's settings may.`);
}

function mostAccess({ kind, configured }: Claim, given: Settings, scope: PlanningContext): Access {
  const held = heldAccess(scope);
  if (!scope.isAgent) return held ?? 'full';
  const allowed = firstOf(configured, 'access');
  if (scope.caller.remote) return narrower(held ?? 'write', allowed ?? 'full');
  return kind === 'ask' ? narrower(held ?? 'write', given.access) : (held ?? allowed ?? 'write');
}

function accessWithin(most: Access, asked: Access | undefined, wanted: Access): Access {
  if (asked === undefined || allows(most, asked)) return narrower(wanted, most);
  const advice = `Ask for ${most}, or leave access out.`;
  throw new ErrandError('access_denied', `This call may have ${most} access at most, not ${asked}. ${advice}`);
}

function ceilingsOf(
  claim: Claim,
  given: Settings,
  { parent, caller }: PlanningContext,
): Partial<Pick<Settings, Limit>>[] {
  const { kind, granted, configured } = claim;
  // A guest's own machine has held it to its limits. This one adds those that its user has set, and no default.
  const set = LIMITS.filter((key) => firstOf(configured, key) !== undefined);
  if (caller.remote) return [pick(resolveSettings(configured, given.max_processes), set)];
  if (parent) return kind === 'ask' ? [given, pick(parent.settings, TREE_LIMITS)] : [parent.settings];
  // Three at once is a default that any batch may change. It is a limit only where the user has set it.
  return [{ ...given, concurrency: firstOf(granted, 'concurrency') }];
}

/** An asked agent keeps the variables and hosts that its own project gives it. */
function confinedLike(parent: Settings, settings: Settings, kind: TaskKind): Settings {
  const isLooser = SANDBOX_MODES.indexOf(settings.sandbox) < SANDBOX_MODES.indexOf(parent.sandbox);
  const sandbox = isLooser ? parent.sandbox : settings.sandbox;
  // Prices from a file that the task can edit would let it spend past its budget.
  const prices = parent.max_cost_usd === undefined ? settings.prices : parent.prices;
  if (kind === 'ask') return { ...settings, sandbox, prices: { ...settings.prices, ...prices } };
  return {
    ...settings,
    sandbox,
    prices,
    env_allow: settings.env_allow.filter((name) => parent.env_allow.includes(name)),
    web_allow_private: commonHosts(settings.web_allow_private, parent.web_allow_private),
  };
}

function commonHosts(first: boolean | string[], second: boolean | string[]): boolean | string[] {
  if (typeof first === 'boolean') return first && second;
  return typeof second === 'boolean' ? second && first : first.filter((host) => second.includes(host));
}

function heldBack(key: Limit, most: number): string {
  const limit = DURATIONS.some((each) => each === key) ? formatDuration(most) : most;
  return `${key} stays at ${limit}: an agent may narrow its limits, never raise them.`;
}
