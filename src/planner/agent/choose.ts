import { foldName } from '../../config/names.ts';
import { omit, pick } from '../../config/objects.ts';
import type { AgentSettings } from '../../config/settings-file.ts';
import { ErrandError } from '../../core/errors.ts';
import type { Agent, AgentEntry } from '../../core/settings.ts';
import type { CallerFunctions } from '../../core/task.ts';
import { destinationOf, REMOTE } from '../cluster/remote-agent.ts';
import type { PlanningContext } from '../context.ts';
import { firstOf, type Layers, type TaskInput } from '../layers.ts';
import { AgentCatalog, type AgentSearch, type Candidate, candidatesFor, candidatesNamed } from './candidates.ts';
import { BUILTIN, MODEL_KEYS, type ModelLayer, modelFor } from './model.ts';

const DESCRIBING = [
  'command',
  'context_window',
  'description',
  'instructions',
  'mcp_servers',
  'transcript',
  'pool',
  'project',
] as const;

/** An agent that can start, with what the settings say about its tasks. */
export interface ReadyAgent {
  agent: Agent;
  entries: AgentSettings[];
  functions?: CallerFunctions;
}

export interface AgentChoice extends ReadyAgent {
  fallbacks: ReadyAgent[];
  warnings: string[];
}

/** The agent for a task, and those that stand by to take over. */
export async function chooseAgent(order: TaskInput, layers: Layers, scope: PlanningContext): Promise<AgentChoice> {
  const situation = { order, layers, scope, roster: new AgentCatalog(layers.standing, scope.drivers) };
  let failure: unknown;
  for (const candidate of candidatesFor(situation)) {
    const worker = await unlessUnavailable(prepare(candidate, situation));
    const { fallbacks, warnings } = await fallbacksOf(candidate, situation);
    if (!(worker instanceof ErrandError)) return { ...worker, fallbacks, warnings };
    const [standIn, ...rest] = fallbacks;
    if (standIn && !scope.withoutStandIns) {
      warnings.push(`${standIn.agent.name} took over because ${candidate.name} cannot start: ${worker.message}`);
      return { ...standIn, entries: withAccessOf(standIn, candidate), fallbacks: rest, warnings };
    }
    failure = worker;
  }
  throw failure;
}

async function prepare(candidate: Candidate, situation: AgentSearch): Promise<ReadyAgent> {
  const { name, base, entries } = candidate;
  const described: Partial<AgentEntry> = Object.assign({}, ...entries.map((each) => pick(each, DESCRIBING)).reverse());
  const entry = { ...pick(base, ['driver', 'preset', ...DESCRIBING]), ...described, name };
  if (base.driver === REMOTE) return { agent: await prepareRemote(entry, situation), entries };
  const functions = functionsFor(candidate, situation);
  if (functions?.model !== undefined) {
    // The caller's own model object needs no key and no server, so there is nothing to find out.
    const agent = { ...entry, model: functions.model, can: { steer: true, resume: true }, isProcess: false };
    return { agent, entries, functions };
  }
  const model = modelFor(situation.roster.kindOf(base), modelLayers(candidate, situation));
  const agent = await situation.scope.prepare({ entry: { ...entry, ...model }, cwd: situation.order.cwd });
  return { agent, entries, functions };
}

async function prepareRemote(entry: AgentEntry, { order, layers, scope }: AgentSearch): Promise<Agent> {
  // A batch's model was not chosen for a task that names an agent of its own.
  const naming = layers.calls.findIndex((call) => call.agent !== undefined);
  const calls = naming === -1 ? layers.calls : layers.calls.slice(0, naming + 1);
  const key = MODEL_KEYS.find((each) => firstOf(calls, each) !== undefined);
  if (key) {
    const reason = `${entry.name} is on another machine, whose own settings choose its model and server`;
    throw new ErrandError('invalid_input', `${reason}. Leave ${key} out.`);
  }
  const remote = await destinationOf(entry, order, scope);
  return { ...(await scope.prepare({ entry, cwd: order.cwd })), remote };
}

function functionsFor(
  { base, entries }: Candidate,
  { order, layers, scope }: AgentSearch,
): CallerFunctions | undefined {
  const { previous } = order;
  const offered = scope.parent ? scope.parent.functions : scope.caller.functions;
  if (!offered || base.driver !== BUILTIN || order.kind === 'ask' || (previous && !previous.functions))
    return undefined;
  if (firstOf([...layers.calls, ...entries], 'model') === undefined) return offered;
  return offered.tools ? omit(offered, ['model']) : undefined;
}

function modelLayers({ base, entries, from }: Candidate, { layers, roster }: AgentSearch): ModelLayer[] {
  const { calls, defaults, inherited, standing } = layers;
  const kind = roster.kindOf(base);
  const kindNamed = (name: string | undefined) => {
    const named = name === undefined ? undefined : roster.find(name)?.base;
    return named && roster.kindOf(named);
  };
  const mine = (layer: ModelLayer) => ({ ...pick(layer, MODEL_KEYS), meantFor: kind });
  const asWritten = (layer: Layers['defaults']) => ({ ...pick(layer, MODEL_KEYS), meantFor: kindNamed(layer.agent) });
  // A batch's model was not chosen for a task that names an agent of its own.
  const naming = calls.findIndex((call) => call.agent !== undefined);
  const hasModel = inherited && inherited.functions?.model === undefined;
  return [
    ...calls.map((call, index) => (naming === -1 || index <= naming ? mine(call) : asWritten(call))),
    asWritten(defaults),
    ...entries.map(mine),
    ...(hasModel ? [{ ...pick(inherited.agent, MODEL_KEYS), meantFor: roster.kindOf(inherited.agent) }] : []),
    ...(from && hasModel ? [] : standing).map((layer, index) => ({
      ...asWritten(layer),
      wouldReach: kindNamed(firstOf(standing.slice(index), 'agent')),
    })),
  ];
}

/** Each fallback's own fallbacks follow it. The call's model was chosen for the first agent, so none of them gets it. */
async function fallbacksOf(first: Candidate, given: AgentSearch): Promise<Pick<AgentChoice, 'fallbacks' | 'warnings'>> {
  const situation = { ...given, layers: { ...given.layers, calls: [], inherited: undefined } };
  const fallbacks: ReadyAgent[] = first.from?.fallbacks.map((agent) => ({ agent, entries: [] })) ?? [];
  const warnings: string[] = [];
  const names = new Set([first.name, ...(firstOf(first.entries, 'fallback') ?? [])].map(foldName));
  for (const name of names) {
    const [candidate] = name === foldName(first.name) ? [] : candidatesNamed(name, situation);
    if (!candidate) continue;
    const worker = await unlessUnavailable(prepare(candidate, situation));
    if (worker instanceof ErrandError) warnings.push(`The fallback ${candidate.name} cannot start: ${worker.message}`);
    else fallbacks.push(worker);
    for (const next of firstOf(candidate.entries, 'fallback') ?? []) names.add(foldName(next));
  }
  return { fallbacks, warnings };
}

/** A stand-in works under the first agent's settings, but never with more access than its own entry gives it. */
function withAccessOf(standIn: ReadyAgent, { entries }: Candidate): AgentSettings[] {
  const [own, given] = [firstOf(standIn.entries, 'access'), firstOf(entries, 'access')];
  return own === 'read' || (own === 'write' && given === 'full') ? [{ access: own }, ...entries] : entries;
}

function unlessUnavailable(preparing: Promise<ReadyAgent>): Promise<ReadyAgent | ErrandError> {
  return preparing.catch((error: unknown) => {
    if (error instanceof ErrandError && error.code === 'agent_unavailable') return error;
    throw error;
  });
}
