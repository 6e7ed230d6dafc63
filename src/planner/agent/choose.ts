import { foldName } from '../../config/names.ts';
import { omit, pick } from '../../config/objects.ts';
import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import { ALL_SETTINGS, only } from '../../core/settings/lists.ts';
import type { Agent, AgentEntry, AgentSettings } from '../../core/settings.ts';
import type { CallerFunctions } from '../../core/task.ts';
import { prepareRemoteAgent, REMOTE } from '../cluster/remote-agent.ts';
import type { PlanningContext } from '../context.ts';
import { firstOf, type Layers, type TaskInput } from '../layers.ts';
import { refusalForModel } from './advice.ts';
import { candidatesFor, candidatesNamed } from './candidates.ts';
import { AgentCatalog } from './catalog.ts';
import { BUILTIN, MODEL_KEYS, type ModelLayer, modelFor } from './model.ts';
import type { AgentSearch, Candidate } from './search.ts';
import type { FileAgent } from './subagent-files.ts';

/** The keys of an entry that say what an agent is. The model's keys have rules of their own, in `model.ts`. */
const AGENT_KEYS = ALL_SETTINGS.filter(
  ({ name, storedIn }) => storedIn === 'agent' && !MODEL_KEYS.some((key) => key === name),
);

/** An agent that can start, with what the settings say about its tasks. */
export interface ReadyAgent {
  agent: Agent;
  entries: AgentSettings[];
  functions?: CallerFunctions;
}

interface AgentChoice extends ReadyAgent {
  fallbacks: ReadyAgent[];
  warnings: string[];
  /** The agent is a subagent that only reads, so no call may give it more access. */
  readOnlyAgent?: boolean;
}

/** Chooses the agent for a task, and the fallbacks that could take the task over. */
export async function chooseAgent(input: TaskInput, layers: Layers, planning: PlanningContext): Promise<AgentChoice> {
  const search = { input, layers, planning, catalog: new AgentCatalog(layers.configured, planning.drivers) };
  try {
    return await firstThatStarts(search).catch(async (error: unknown) => {
      if (!hasCode(error, 'unknown_agent')) throw error;
      // Subagent files are read only for a name that means nothing else, so other tasks never wait for them.
      return firstThatStarts(await withSubagentFiles(search));
    });
  } catch (error) {
    const isAboutAgent = hasCode(error, 'unknown_agent') || hasCode(error, 'agent_unavailable');
    if (!isAboutAgent || !planning.requester.isAgent) throw error;
    throw await refusalForModel(error, await withSubagentFiles(search), firstThatStarts);
  }
}

export async function withSubagentFiles(search: Omit<AgentSearch, 'catalog'>): Promise<AgentSearch> {
  const { input, layers, planning } = search;
  const files = await planning.fileAgents(input.cwd);
  return { ...search, catalog: new AgentCatalog(layers.configured, planning.drivers, files) };
}

/** Rejects with the advice that a person needs. */
export async function firstThatStarts(search: AgentSearch): Promise<AgentChoice> {
  const { planning } = search;
  let failure: unknown;
  for (const candidate of candidatesFor(search)) {
    const ready = await unlessUnavailable(prepare(candidate, search));
    const { fallbacks, warnings } = await fallbacksOf(candidate, search);
    if (!(ready instanceof ErrandError)) return withFileOf(candidate, { ...ready, fallbacks, warnings });
    const [fallback, ...rest] = fallbacks;
    if (fallback && !planning.withoutFallbacks) {
      warnings.push(`${fallback.agent.name} took over because ${cannotStart(candidate, ready, planning)}`);
      const entries = [{ effort: firstOf(fallback.entries, 'effort') }, ...withAccessOf(fallback, candidate)];
      return withFileOf({ ...candidate, warning: undefined }, { ...fallback, entries, fallbacks: rest, warnings });
    }
    failure = ready;
  }
  throw failure;
}

/** Makes the chosen agent, and each of its fallbacks, the subagent that the candidate's file describes. */
function withFileOf({ file, readOnly, warning }: Candidate, choice: AgentChoice): AgentChoice {
  const readOnlyAgent = readOnly || undefined;
  if (!file) return { ...choice, readOnlyAgent };
  return {
    ...choice,
    agent: namedBy(file, choice.agent),
    fallbacks: choice.fallbacks
      .filter(({ agent }) => !agent.remote)
      .map((fallback) => ({ ...fallback, agent: instructedBy(file, fallback.agent) })),
    warnings: [...file.warnings, ...(warning ? [warning] : []), ...choice.warnings],
    readOnlyAgent,
  };
}

function namedBy(file: FileAgent | undefined, agent: Agent): Agent {
  return file ? { ...instructedBy(file, agent), name: file.name } : agent;
}

function instructedBy({ description, instructions, servers }: FileAgent, agent: Agent): Agent {
  return { ...agent, description, instructions, ...(servers && { mcp_servers: { ...agent.mcp_servers, ...servers } }) };
}

/** A model is not given the cause, because that says what to install or set, and a model would try to do it. */
function cannotStart({ name }: Candidate, cause: ErrandError, { requester }: PlanningContext): string {
  return requester.isAgent ? `${name} cannot start here.` : `${name} cannot start: ${cause.message}`;
}

async function prepare(candidate: Candidate, search: AgentSearch): Promise<ReadyAgent> {
  const { name, base, entries } = candidate;
  const { input, layers, catalog, planning } = search;
  const described = only(Object.assign({}, base, ...entries.toReversed()), AGENT_KEYS);
  const entry: AgentEntry = { ...pick(base, ['driver', 'preset']), ...described, name };
  if (base.driver === REMOTE) {
    return { agent: await prepareRemoteAgent(entry, { input, calls: callsForThisAgent(layers) }, planning), entries };
  }
  const functions = functionsFor(candidate, search);
  if (functions?.model !== undefined) {
    // The caller's own model object needs no key and no server, so there is nothing to find out.
    const agent = { ...entry, model: functions.model, can: { steer: true, resume: true }, isProcess: false };
    return { agent, entries, functions };
  }
  const model = modelFor(catalog.kindOf(base), modelLayers(candidate, search));
  const agent = await planning.prepare({ entry: { ...entry, ...model }, cwd: input.cwd });
  return { agent, entries, functions };
}

/** The calls whose model is meant for the chosen agent. A batch's model is not meant for a task that names an agent. */
function callsForThisAgent({ calls }: Layers): CallOptions[] {
  const naming = calls.findIndex((call) => call.agent !== undefined);
  return naming === -1 ? calls : calls.slice(0, naming + 1);
}

/** The library caller's model object and tools, as far as this task uses them. Only the builtin agent can. */
function functionsFor(
  { base, entries }: Candidate,
  { input, layers, planning }: AgentSearch,
): CallerFunctions | undefined {
  const { previous } = input;
  const offered = planning.parent ? planning.parent.functions : planning.caller.functions;
  if (!offered || base.driver !== BUILTIN || input.kind === 'ask') return undefined;
  if (previous && !previous.functions) return undefined;
  if (firstOf([...layers.calls, ...entries], 'model') === undefined) return offered;
  return offered.tools ? omit(offered, ['model']) : undefined;
}

/** Every layer's choice of a model, each with the kind of agent that it was made for. */
function modelLayers({ base, entries, from }: Candidate, { layers, catalog }: AgentSearch): ModelLayer[] {
  const { calls, defaults, inherited, configured } = layers;
  const kindNamed = (name: string | undefined) => {
    const named = name === undefined ? undefined : catalog.find(name)?.base;
    return named && catalog.kindOf(named);
  };
  const forKind = (layer: ModelLayer, meantFor: string | undefined) => ({ ...pick(layer, MODEL_KEYS), meantFor });
  const forThisAgent = (layer: ModelLayer) => forKind(layer, catalog.kindOf(base));
  const asWritten = (layer: CallOptions) => forKind(layer, kindNamed(layer.agent));

  const ownCalls = callsForThisAgent(layers);
  // A library caller's model object has no name that could be inherited.
  const inheritsModel = inherited && inherited.functions?.model === undefined;
  const inheritedLayers = inheritsModel ? [forKind(inherited.agent, catalog.kindOf(inherited.agent))] : [];
  // An agent that carries over from another task keeps its model, whatever the settings say by now.
  const configuredLayers = (from && inheritsModel ? [] : configured).map((layer, index) => ({
    ...asWritten(layer),
    wouldReach: kindNamed(firstOf(configured.slice(index), 'agent')),
  }));
  return [
    ...ownCalls.map(forThisAgent),
    ...calls.slice(ownCalls.length).map(asWritten),
    asWritten(defaults),
    ...entries.map(forThisAgent),
    ...inheritedLayers,
    ...configuredLayers,
  ];
}

/**
 * Includes the fallbacks of each fallback. None of them gets the call's model, which was chosen for the first agent.
 */
async function fallbacksOf(first: Candidate, given: AgentSearch): Promise<Pick<AgentChoice, 'fallbacks' | 'warnings'>> {
  const search = { ...given, layers: { ...given.layers, calls: [], inherited: undefined } };
  const fallbacks: ReadyAgent[] = first.from?.fallbacks.map((agent) => ({ agent, entries: [] })) ?? [];
  const warnings: string[] = [];
  const names = new Set([first.name, ...(firstOf(first.entries, 'fallback') ?? [])].map(foldName));
  // The loop also visits the names that it adds to the set.
  for (const name of names) {
    const [candidate] = name === foldName(first.name) ? [] : candidatesNamed(name, search);
    if (!candidate) continue;
    const ready = await unlessUnavailable(prepare(candidate, search));
    if (ready instanceof ErrandError) warnings.push(`The fallback ${cannotStart(candidate, ready, search.planning)}`);
    else fallbacks.push({ ...ready, agent: namedBy(candidate.file, ready.agent) });
    for (const next of firstOf(candidate.entries, 'fallback') ?? []) names.add(foldName(next));
  }
  return { fallbacks, warnings };
}

/** A fallback works under the first agent's settings, but never with more access than its own entry gives it. */
function withAccessOf(fallback: ReadyAgent, { entries }: Candidate): AgentSettings[] {
  const own = firstOf(fallback.entries, 'access');
  const hasLess = own === 'read' || (own === 'write' && firstOf(entries, 'access') === 'full');
  return hasLess ? [{ access: own }, ...entries] : entries;
}

/** Returns the error, rather than throwing it, if the agent cannot start. */
function unlessUnavailable(preparing: Promise<ReadyAgent>): Promise<ReadyAgent | ErrandError> {
  return preparing.catch((error: unknown) => {
    if (hasCode(error, 'agent_unavailable')) return error;
    throw error;
  });
}

function hasCode<Code extends ErrorCode>(error: unknown, code: Code): error is ErrandError & { code: Code } {
  return error instanceof ErrandError && error.code === code;
}
