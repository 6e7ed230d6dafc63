import { sameName, suggest } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import type { AgentSettings } from '../../config/settings-file.ts';
import type { Driver } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentEntry } from '../../core/settings.ts';
import type { TaskSpec } from '../../core/task.ts';
import { REMOTE } from '../cluster/remote-agent.ts';
import type { PlanningContext } from '../context.ts';
import { firstOf, type Layers, type TaskInput } from '../layers.ts';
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

export interface AgentSearch {
  order: TaskInput;
  layers: Layers;
  roster: AgentCatalog;
  scope: PlanningContext;
}

/** Who may do the work. The first that can start gets it; there are several only where nobody chose. */
export function candidatesFor(situation: AgentSearch): Candidate[] {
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

function chosenCandidates(situation: AgentSearch): Candidate[] {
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

export function candidatesNamed(name: string, situation: AgentSearch): Candidate[] {
  const definition = situation.roster.require(name);
  return definition.base ? [{ ...definition, base: definition.base }] : defaultCandidates(situation, definition);
}

/** The agent of the `agent` setting, or else whatever is installed. `own` is an entry that names no driver. */
function defaultCandidates(situation: AgentSearch, own?: AgentDefinition): Candidate[] {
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

function nameInCall({ kind, previous }: TaskInput, { calls, defaults, inherited }: Layers): string | undefined {
  const namesIn = ({ agent, subagent }: CallOptions) =>
    kind === 'delegate' && !previous ? [agent, subagent] : [agent];
  // A front door's `agent` is the setting, which its `subagent` overrules; a call's `agent` is the worker itself.
  const names = [...calls.flatMap(namesIn), ...namesIn(defaults).reverse()];
  return [...names, previous ? undefined : inherited?.chosen.subagent].find((name) => name !== undefined);
}

function sameAgent(spec: TaskSpec, situation: AgentSearch): Candidate {
  const changesKind = spec.agent.driver !== BUILTIN && callNeedsBuiltin(situation.layers);
  const [builtin] = changesKind ? candidatesNamed(BUILTIN, situation) : [];
  return builtin ?? { name: spec.agent.name, base: spec.agent, entries: [], from: spec };
}

function callNeedsBuiltin({ calls, defaults }: Layers): boolean {
  return [...calls, defaults].some(isHosted);
}

function automatic(entries: AgentSettings[], { layers, roster }: AgentSearch): AgentDefinition[] {
  const all = [...layers.calls, layers.defaults, ...entries, ...layers.standing];
  const needsBuiltin = isHosted({ model: firstOf(all, 'model'), base_url: firstOf(all, 'base_url') });
  return [...(needsBuiltin ? [] : PROGRAMS), BUILTIN].flatMap((name) => roster.find(name) ?? []);
}

/** What a name means. With no `base`, it is the default agent with these entries on top. */
export interface AgentDefinition {
  name: string;
  base: AgentEntry | undefined;
  /** The most specific first: its own entry, then what the settings say about the agent that it is based on. */
  entries: AgentSettings[];
}

/** The agents that can be named in one place: those of the settings files, and those that always exist. */
export class AgentCatalog {
  readonly #drivers: Driver[];
  readonly #presets: AgentEntry[];
  readonly #entries: [name: string, entry: AgentSettings][];

  constructor(standing: Layers['standing'], drivers: Driver[]) {
    this.#drivers = drivers;
    this.#presets = drivers.flatMap((driver) => driver.presets);
    this.#entries = standing.flatMap((layer) => Object.entries(layer.agents ?? {}));
  }

  find(name: string): AgentDefinition | undefined {
    const [spelled, entry] = this.#entries.find(([each]) => sameName(each, name)) ?? [];
    const preset = this.#preset(name);
    if (spelled === undefined || entry === undefined) {
      if (preset) return { name: preset.name, base: preset, entries: [] };
      return sameName(name, MAIN) ? { name: MAIN, base: undefined, entries: [] } : undefined;
    }
    const driver = entry.driver ?? (entry.pool && REMOTE) ?? preset?.name ?? (entry.command && 'command');
    if (driver === undefined) return { name: spelled, base: undefined, entries: [entry] };
    const inherited = this.#entries
      .filter(([each, other]) => other !== entry && sameName(each, driver) && sameName(other.driver ?? each, driver))
      .map(([, other]) => other);
    return { name: spelled, base: this.#base(spelled, driver), entries: [entry, ...inherited] };
  }

  require(name: string): AgentDefinition {
    const found = this.find(name);
    if (found) return found;
    const known = new Set([...this.#entries.map(([each]) => each), ...this.#presets.map((preset) => preset.name)]);
    const advice = name.includes('/')
      ? 'An agent of another project is reached with an ask.'
      : `${suggest(name, [...known])} Or leave \`agent\` out, for the default.`;
    throw new ErrandError('unknown_agent', `There is no agent named "${name}". ${advice}`);
  }

  /** Agents of one kind understand the same model names. */
  kindOf({ name, driver, preset }: AgentEntry): string {
    return preset ?? this.#preset(driver)?.name ?? name;
  }

  #base(name: string, driverName: string): AgentEntry {
    const preset = this.#preset(driverName);
    if (preset) return preset;
    const driver = this.#drivers.find((each) => sameName(each.name, driverName));
    if (driver) return { name, driver: driver.name };
    const known = new Set([...this.#presets, ...this.#drivers].map((each) => each.name));
    const advice = suggest(driverName, [...known]);
    throw new ErrandError('unknown_agent', `The agent ${name} has the unknown driver "${driverName}". ${advice}`);
  }

  #preset(name: string): AgentEntry | undefined {
    return this.#presets.find((preset) => sameName(preset.name, name));
  }
}
