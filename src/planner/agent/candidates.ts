import { pick } from '../../config/objects.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentSettings } from '../../core/settings.ts';
import type { TaskSpec } from '../../core/task.ts';
import { REMOTE } from '../cluster/remote-agent.ts';
import { servedProjects } from '../cluster/remote-caller.ts';
import { firstOf, type Layers, type TaskInput } from '../layers.ts';
import type { AgentDefinition } from './catalog.ts';
import { readingOnly, withFile, withoutFileNames } from './file-candidates.ts';
import { BUILTIN, isHosted } from './model.ts';
import type { AgentSearch, Candidate } from './search.ts';
import type { FileAgent } from './subagent-files.ts';

/** Tried in this order when nothing names an agent. */
const PROGRAMS = ['claude', 'codex', 'gemini', 'opencode'];

/** The first candidate that can start gets the task. There are several only if nobody chose a program. */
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
  if (input.previous) return [{ ...sameAgent(input.previous, search), readOnly: input.previous.readOnlyAgent }];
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
  if (definition.file) return candidatesForFile(definition.file, search);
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
  if (setting?.file) return own ? entryOnFile(own, setting.file, search) : candidatesForFile(setting.file, search);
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

function candidatesForFile(file: FileAgent, search: AgentSearch): Candidate[] {
  const plain = withoutFileNames(search);
  const usual = candidatesFor(plain);
  if (!file.source) return file.readOnly ? usual.map(readingOnly) : usual;
  const ofKind = (kind: string) => candidatesNamed(kind, plain).filter(isLocal);
  // A file's instructions cannot be sent to another machine.
  return withFile(file, usual.every(isLocal) ? usual : localCandidates(plain), ofKind, plain);
}

/** An entry that names no driver lies on top of the default agent, also when that is a subagent file. */
function entryOnFile(own: AgentDefinition, file: FileAgent, search: AgentSearch): Candidate[] {
  const [entry] = own.entries;
  if (!entry) return candidatesForFile(file, search);
  const covered = {
    ...file,
    ...pick(entry, ['description', 'instructions']),
    ...(entry.model && { model: undefined }),
  };
  return candidatesForFile(covered, search).map((candidate) => ({
    ...candidate,
    entries: [entry, ...candidate.entries],
    file: candidate.file && { ...candidate.file, name: own.name },
  }));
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
