import type { AgentSettings } from '../../config/settings-keys.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentEntry } from '../../core/settings.ts';
import type { TaskSpec } from '../../core/task.ts';
import { firstOf, type Layers, type Order } from '../layers.ts';
import { REMOTE } from '../remote/destination.ts';
import type { Scope } from '../scope.ts';
import type { Definition, Roster } from './definition.ts';
import { BUILTIN, isHosted } from './model.ts';

/** Tried in this order when nothing names an agent. */
const PROGRAMS = ['claude', 'codex', 'gemini', 'opencode'];

export interface Candidate {
  name: string;
  base: AgentEntry;
  entries: AgentSettings[];
  /** Set when it is the very agent of the parent, or of the task that is resumed. */
  from?: TaskSpec;
}

export interface Situation {
  order: Order;
  layers: Layers;
  roster: Roster;
  scope: Scope;
}

/** Who may do the work. The first that can start gets it; there are several only where nobody chose. */
export function candidatesFor(situation: Situation): Candidate[] {
  const { order, scope } = situation;
  if (order.afar) return [{ name: order.afar.name, base: order.afar, entries: [] }];
  const candidates = chosenCandidates(situation);
  // A project's file is the same on every machine. A worker that obeyed it would pass a task on for ever, or queue its
  // children for the slots that their parents hold.
  if (!(scope.caller.remote || scope.parent?.projects) || candidates.every(isLocal)) return candidates;
  if (scope.parent && order.kind === 'delegate') return [sameAgent(scope.parent, situation)];
  const local = defaultCandidates(situation).filter(isLocal);
  return local.length > 0 ? local : automatic([], situation).flatMap(({ name }) => candidatesNamed(name, situation));
}

function isLocal({ base }: Candidate): boolean {
  return base.driver !== REMOTE;
}

function chosenCandidates(situation: Situation): Candidate[] {
  const { order, layers, roster, scope } = situation;
  const called = order.kind === 'ask' ? order.addressee : nameInCall(order, layers);
  if (called !== undefined) return candidatesNamed(called, situation);
  if (order.previous) return [sameAgent(order.previous, situation)];
  if (scope.caller.functions && !scope.parent) return candidatesNamed(BUILTIN, situation);
  if (order.kind !== 'delegate') return defaultCandidates(situation);

  const subagent = scope.parent?.functions ? undefined : firstOf(layers.standing, 'subagent');
  if (subagent !== undefined) return candidatesNamed(subagent, situation);
  if (scope.parent) return [sameAgent(scope.parent, situation)];
  const { host } = scope.caller;
  const ownKind = host && roster.find(host) && !callNeedsBuiltin(layers) ? candidatesNamed(host, situation) : [];
  return [...ownKind, ...defaultCandidates(situation)];
}

export function candidatesNamed(name: string, situation: Situation): Candidate[] {
  const definition = situation.roster.require(name);
  return definition.base ? [{ ...definition, base: definition.base }] : defaultCandidates(situation, definition);
}

/** The agent of the `agent` setting, or else whatever is installed. `own` is an entry that names no driver. */
function defaultCandidates(situation: Situation, own?: Definition): Candidate[] {
  const { layers, roster } = situation;
  const settings = [...layers.calls, ...layers.standing].flatMap(({ agent }) => (agent ? roster.require(agent) : []));
  const standing = settings.find(({ name }) => name !== own?.name);
  const needsBuiltin = own
    ? own.entries.some(isHosted)
    : callNeedsBuiltin(layers) && standing?.base?.driver !== BUILTIN;
  const chosen = needsBuiltin ? undefined : standing;
  const named = [own, chosen].flatMap((definition) => (definition?.entries.length ? definition : []));
  const entries = named.flatMap((definition) => definition.entries);
  const on = (base: AgentEntry, name: string, below: AgentSettings[] = []) => ({
    name: named[0]?.name ?? name,
    base,
    entries: [...entries, ...below],
  });
  if (chosen?.base) return [on(chosen.base, chosen.name)];
  return automatic(entries, situation).flatMap((each) => (each.base ? on(each.base, each.name, each.entries) : []));
}

function nameInCall({ kind, previous }: Order, { calls, defaults, inherited }: Layers): string | undefined {
  const namesIn = ({ agent, subagent }: CallOptions) =>
    kind === 'delegate' && !previous ? [agent, subagent] : [agent];
  // A front door's `agent` is the setting, which its `subagent` overrules; a call's `agent` is the worker itself.
  const names = [...calls.flatMap(namesIn), ...namesIn(defaults).reverse()];
  return [...names, previous ? undefined : inherited?.chosen.subagent].find((name) => name !== undefined);
}

function sameAgent(spec: TaskSpec, situation: Situation): Candidate {
  const changesKind = spec.agent.driver !== BUILTIN && callNeedsBuiltin(situation.layers);
  const [builtin] = changesKind ? candidatesNamed(BUILTIN, situation) : [];
  return builtin ?? { name: spec.agent.name, base: spec.agent, entries: [], from: spec };
}

function callNeedsBuiltin({ calls, defaults }: Layers): boolean {
  return [...calls, defaults].some(isHosted);
}

function automatic(entries: AgentSettings[], { layers, roster }: Situation): Definition[] {
  const all = [...layers.calls, layers.defaults, ...entries, ...layers.standing];
  const needsBuiltin = isHosted({ model: firstOf(all, 'model'), base_url: firstOf(all, 'base_url') });
  return [...(needsBuiltin ? [] : PROGRAMS), BUILTIN].flatMap((name) => roster.find(name) ?? []);
}
