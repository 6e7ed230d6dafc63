import { sameName, suggest } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import type { Driver } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentEntry, AgentSettings } from '../../core/settings.ts';
import type { TaskSpec } from '../../core/task.ts';
import { REMOTE } from '../cluster/remote-agent.ts';
import { servedProjects } from '../cluster/remote-caller.ts';
import type { PlanningContext } from '../context.ts';
import { firstOf, type Layers, type TaskInput } from '../layers.ts';
import { BUILTIN, isHosted } from './model.ts';

/** Tried in this order when nothing names an agent. */
const PROGRAMS = ['claude', 'codex', 'gemini', 'opencode'];

/** An agent that may get a task, before its driver has said whether it can start. */
export interface Candidate extends AgentDefinition {
  base: AgentEntry;
  /** Set when the candidate is the agent of this task, which is the parent or the task that is resumed. */
  from?: TaskSpec;
}

/** What the search for one task's agent knows. */
export interface AgentSearch {
  input: TaskInput;
  layers: Layers;
  catalog: AgentCatalog;
  planning: PlanningContext;
}

/** The first candidate that can start gets the task. There are several only if nobody chose an agent. */
export function candidatesFor(search: AgentSearch): Candidate[] {
  const { input, planning } = search;
  if (input.remoteAgent) return [{ name: input.remoteAgent.name, base: input.remoteAgent, entries: [] }];
  const candidates = chosenCandidates(search);
  const mustStayHere = servedProjects(planning.caller) !== undefined;
  return mustStayHere && !candidates.every(isLocal) ? localCandidates(search) : candidates;
}

/**
 * Work from another machine is never sent on. A project's file is the same on every machine, so a worker that obeyed
 * it would pass a task on for ever, or queue the task's children for the slots that their parents hold.
 */
function localCandidates(search: AgentSearch): Candidate[] {
  const { parent } = search.planning;
  if (parent && search.input.kind === 'delegate') return [sameAgent(parent, search)];
  const local = defaultCandidates(search).filter(isLocal);
  return local.length > 0 ? local : automaticAgents([], search).flatMap(({ name }) => candidatesNamed(name, search));
}

function isLocal({ base }: Candidate): boolean {
  return base.driver !== REMOTE;
}

function chosenCandidates(search: AgentSearch): Candidate[] {
  const { input, layers, catalog, planning } = search;
  const called = input.kind === 'ask' ? input.askedAgent : nameInCall(input, layers);
  if (called !== undefined) return candidatesNamed(called, search);
  if (input.previous) return [sameAgent(input.previous, search)];
  if (planning.caller.functions && !planning.parent) return candidatesNamed(BUILTIN, search);
  if (input.kind !== 'delegate') return defaultCandidates(search);

  // The children of a task that uses a library caller's functions use them too, so they stay with the builtin agent.
  const subagent = planning.parent?.functions ? undefined : firstOf(layers.configured, 'subagent');
  if (subagent !== undefined) return candidatesNamed(subagent, search);
  if (planning.parent) return [sameAgent(planning.parent, search)];
  // By default, an agent outside errand delegates to its own kind.
  const { host } = planning.caller;
  const ownKind = host && catalog.find(host) && !callNeedsBuiltin(layers) ? candidatesNamed(host, search) : [];
  return [...ownKind, ...defaultCandidates(search)];
}

export function candidatesNamed(name: string, search: AgentSearch): Candidate[] {
  const definition = search.catalog.require(name);
  return definition.base ? [{ ...definition, base: definition.base }] : defaultCandidates(search, definition);
}

/** The agent of the `agent` setting, or else whatever is installed. `own` is an entry that names no driver. */
function defaultCandidates(search: AgentSearch, own?: AgentDefinition): Candidate[] {
  const { layers, catalog } = search;
  const namedByLayers = [...layers.calls, ...layers.configured].flatMap(({ agent }) =>
    agent ? catalog.require(agent) : [],
  );
  const setting = namedByLayers.find(({ name }) => name !== own?.name);
  const needsBuiltin = own ? own.entries.some(isHosted) : callNeedsBuiltin(layers) && setting?.base?.driver !== BUILTIN;
  const chosen = needsBuiltin ? undefined : setting;

  // Entries that name no driver lie on top of whichever agent is found, and give that agent their name.
  const overlays = [own, chosen].flatMap((definition) => (definition?.entries.length ? definition : []));
  const entries = overlays.flatMap((definition) => definition.entries);
  const overlayName = overlays[0]?.name;
  if (chosen?.base) return [{ name: overlayName ?? chosen.name, base: chosen.base, entries }];
  return automaticAgents(entries, search).flatMap(({ name, base, entries: below }) =>
    base ? { name: overlayName ?? name, base, entries: [...entries, ...below] } : [],
  );
}

function nameInCall({ kind, previous }: TaskInput, { calls, defaults, inherited }: Layers): string | undefined {
  const namesIn = ({ agent, subagent }: CallOptions) =>
    kind === 'delegate' && !previous ? [agent, subagent] : [agent];
  // In a call, `agent` names who does this task, so it wins. In an entry point's defaults, `subagent` wins.
  const names = [...calls.flatMap(namesIn), ...namesIn(defaults).reverse()];
  return [...names, previous ? undefined : inherited?.chosen.subagent].find((name) => name !== undefined);
}

/** The agent of an earlier task, unless the call names a model that only the builtin agent can reach. */
function sameAgent(spec: TaskSpec, search: AgentSearch): Candidate {
  const changesKind = spec.agent.driver !== BUILTIN && callNeedsBuiltin(search.layers);
  const [builtin] = changesKind ? candidatesNamed(BUILTIN, search) : [];
  return builtin ?? { name: spec.agent.name, base: spec.agent, entries: [], from: spec };
}

function callNeedsBuiltin({ calls, defaults }: Layers): boolean {
  return [...calls, defaults].some(isHosted);
}

/** The agents to try when nothing names one. */
function automaticAgents(entries: AgentSettings[], { layers, catalog }: AgentSearch): AgentDefinition[] {
  const all = [...layers.calls, layers.defaults, ...entries, ...layers.configured];
  const needsBuiltin = isHosted({ model: firstOf(all, 'model'), base_url: firstOf(all, 'base_url') });
  return [...(needsBuiltin ? [] : PROGRAMS), BUILTIN].flatMap((name) => catalog.find(name) ?? []);
}

/** What an agent's name means. Without a `base`, it means the default agent with these entries on top. */
interface AgentDefinition {
  name: string;
  base: AgentEntry | undefined;
  /** The agent's own entry, followed by the entries of the agent that it is based on. */
  entries: AgentSettings[];
}

/** The agents that can be named in one place: those of the settings files, and those that always exist. */
export class AgentCatalog {
  readonly #drivers: Driver[];
  readonly #presets: AgentEntry[];
  readonly #entries: [name: string, entry: AgentSettings][];

  constructor(configured: Layers['configured'], drivers: Driver[]) {
    this.#drivers = drivers;
    this.#presets = drivers.flatMap((driver) => driver.presets);
    this.#entries = configured.flatMap((layer) => Object.entries(layer.agents ?? {}));
  }

  find(name: string): AgentDefinition | undefined {
    const [spelled, entry] = this.#entries.find(([each]) => sameName(each, name)) ?? [];
    const preset = this.#preset(name);
    if (spelled === undefined || entry === undefined) {
      if (preset) return { name: preset.name, base: preset, entries: [] };
      return sameName(name, MAIN) ? { name: MAIN, base: undefined, entries: [] } : undefined;
    }
    const driver = entry.driver ?? impliedDriver(entry, preset);
    if (driver === undefined) return { name: spelled, base: undefined, entries: [entry] };
    // For `driver: codex`, an entry named codex applies too, unless that entry gives the name to another driver.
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

/** The driver of an entry that names none. */
function impliedDriver({ pool, command }: AgentSettings, preset: AgentEntry | undefined): string | undefined {
  if (pool) return REMOTE;
  if (preset) return preset.name;
  return command && 'command';
}
