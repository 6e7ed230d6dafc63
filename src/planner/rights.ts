// Rights only narrow. A person gets the settings that they ask for, and an agent gets no more than it holds.

import { type Access, allows, narrower } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import { LIMITS, NARROWED, type NamedSetting, narrowingOf, only, USER_ONLY, valueIn } from '../core/settings/lists.ts';
import { exceeds, narrowTo, resolveSettings } from '../core/settings/values.ts';
import type { Options, Settings } from '../core/settings.ts';
import type { TaskKind } from '../core/task.ts';
import { formatDuration } from '../core/text.ts';
import { boundsForRemoteCaller, refuseSetupWithoutWrite } from './cluster/remote-caller.ts';
import type { PlanningContext } from './context.ts';
import { firstOf } from './layers.ts';
import { requireFirstStep } from './lineage.ts';

/** The settings in which the asker still bounds an agent that it asks in another project. */
const BOUND_ACROSS_ASKS = NARROWED.filter((setting) => narrowingOf(setting)?.ask !== 'own');

/** A task's layers, sorted by who is behind them. */
interface SettingSources {
  kind: TaskKind;
  /** What the caller asks for. */
  asked: Options[];
  /** What the task gets where the caller asks for nothing. */
  granted: Options[];
  /** The part of `granted` that the user wrote, without what carries over from another task. */
  written: Options[];
  /** The agent is a subagent that only reads, whoever asks for more. */
  readOnlyAgent?: boolean;
}

interface Bounds {
  /** These values replace whatever the layers say. */
  fixed: Partial<Settings>;
  /** No setting may be wider than it is in any of these. */
  ceilings: Partial<Settings>[];
}

/** Resolves a task's settings, with a warning for each limit that an agent asked to raise. */
export function settingsWithinRights(
  sources: SettingSources,
  planning: PlanningContext,
): { settings: Settings; warnings: string[] } {
  const { kind, granted, written, readOnlyAgent } = sources;
  // A small model asks for `write` in every call, so that is held back with a warning, and not refused.
  const isHeldToRead = readOnlyAgent && (firstOf(sources.asked, 'access') ?? 'read') !== 'read';
  const asked: Options[] = readOnlyAgent ? [{ access: 'read' }, ...sources.asked] : sources.asked;
  const { caller, isAgent, parent, maxProcesses } = planning;
  const wanted = resolveSettings([...asked, ...granted], maxProcesses);
  const given = resolveSettings(granted, maxProcesses);
  const { fixed, ceilings } = caller.remote
    ? boundsForRemoteCaller(caller.remote, heldAccess(planning), written)
    : boundsOf({ ...sources, asked }, { wanted, given }, planning);
  if (isAgent && !parent) requireFirstStep(kind, given);

  const settings = { ...wanted, ...fixed };
  const warnings = isHeldToRead
    ? ['access stays at read: this agent only reads. Use another one to change files.']
    : [];
  for (const ceiling of ceilings) {
    for (const setting of NARROWED) {
      const value = valueIn([settings], setting);
      const limit = valueIn([ceiling], setting);
      if (!exceeds(setting, value, limit)) continue;
      Reflect.set(settings, setting.name, narrowTo(setting, value, limit));
      if (valueIn(asked, setting) !== undefined) warnings.push(heldBackWarning(setting, limit));
    }
  }
  if (caller.remote) refuseSetupWithoutWrite(asked, settings);
  return { settings, warnings };
}

/** The most access that the caller can hand on. Undefined if neither a parent nor the entry point limits it. */
export function heldAccess({ caller, parent }: PlanningContext): Access | undefined {
  return parent ? narrower(parent.settings.access, caller.access ?? 'full') : caller.access;
}

export function refuseUserOnlyKeys(calls: Options[], planning: PlanningContext): void {
  const { caller, isAgent, parent, defaults } = planning;
  if (!isAgent) return;
  // An entry point inside a task was started by the agent, so its defaults are the agent's too.
  const fromAgent = parent ? [...calls, defaults] : calls;
  // A worker treats every request as an agent's, but the sender's machine has let only its user set those that travel.
  const forbidden = caller.remote ? USER_ONLY.filter(({ travels }) => !travels) : USER_ONLY;
  const setting = forbidden.find((each) => valueIn(fromAgent, each) !== undefined);
  if (!setting) return;
  throw new ErrandError(
    'access_denied',
    `An agent cannot set ${setting.name}. Leave it out; only the user's settings may.`,
  );
}

/** `wanted` are the settings with what the caller asks for, and `given` are the settings without it. */
function boundsOf(
  sources: SettingSources,
  { wanted, given }: Record<'wanted' | 'given', Settings>,
  planning: PlanningContext,
): Bounds {
  const { kind, asked, granted } = sources;
  const { isAgent, parent } = planning;
  const most = mostAccess(sources, given, planning);
  refuseMoreAccess(firstOf(asked, 'access'), most);
  const fixed = { access: narrower(wanted.access, most) };
  if (!isAgent) return { fixed, ceilings: [] };

  const usersLimits = only(given, LIMITS);
  // The default concurrency is one that any batch may change. It is a limit only where the user has set it.
  if (!parent) return { fixed, ceilings: [{ ...usersLimits, concurrency: firstOf(granted, 'concurrency') }] };
  const parentsLimits = ceilingFromParent(parent.settings, kind, wanted);
  return { fixed, ceilings: kind === 'ask' ? [usersLimits, parentsLimits] : [parentsLimits] };
}

function mostAccess({ kind, written }: SettingSources, given: Settings, planning: PlanningContext): Access {
  const held = heldAccess(planning);
  if (!planning.isAgent) return held ?? 'full';
  if (kind === 'ask') return narrower(held ?? 'write', given.access);
  return held ?? firstOf(written, 'access') ?? 'write';
}

function refuseMoreAccess(asked: Access | undefined, most: Access): void {
  if (asked === undefined || allows(most, asked)) return;
  const advice = `Ask for ${most}, or leave access out.`;
  throw new ErrandError('access_denied', `This call may have ${most} access at most, not ${asked}. ${advice}`);
}

function ceilingFromParent(parent: Settings, kind: TaskKind, wanted: Settings): Partial<Settings> {
  const { prices, ...ceiling } = only(parent, kind === 'ask' ? BOUND_ACROSS_ASKS : NARROWED);
  if (parent.max_cost_usd === undefined) return ceiling;
  // Under a cost budget the parent's prices hold, because prices from a file that a task can edit would let the task
  // spend past its budget. An asked project may still add prices for models that the parent has none for.
  return { ...ceiling, prices: kind === 'ask' ? { ...wanted.prices, ...prices } : prices };
}

function heldBackWarning({ name, type }: NamedSetting, limit: unknown): string {
  const shown = type === 'duration' ? formatDuration(Number(limit)) : limit;
  return `${name} stays at ${shown}: an agent may narrow its limits, never raise them.`;
}
