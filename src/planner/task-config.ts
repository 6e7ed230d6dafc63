import { expandHome } from '../config/home.ts';
import { omit, pick } from '../config/objects.ts';
import { type Options, WORKTREE_CONTENTS } from '../config/options.ts';
import { requireValidSchema } from '../config/output-schema.ts';
import { priceOf } from '../config/prices.ts';
import { digestsOf } from '../config/projects/trust.ts';
import { type Access, allows, narrower } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { CallOptions } from '../core/requests.ts';
import type { Agent, Settings } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import { resolveLinks } from '../disk/folders.ts';
import { chooseAgent, type ReadyAgent } from './agent/choose.ts';
import type { PlanningContext } from './context.ts';
import { BUDGETS, firstOf, layersOf, type TaskInput } from './layers.ts';
import { refuseUserOnlyKeys, settingsWithinRights } from './rights.ts';
import { layerOf } from './settings.ts';

/** The part of a spec that follows from the settings, and that the like tasks of a batch share. */
export type TaskConfig = Omit<TaskSpec, 'goal' | 'context' | 'name' | 'lineage' | 'after' | 'ask'>;

const WORKTREE_CHOICES = [...WORKTREE_CONTENTS, 'worktree_root'] as const;

/** Applies every layer to an order, and refuses what could not be kept. */
export async function resolveTaskConfig(
  order: TaskInput,
  scope: PlanningContext,
): Promise<{ terms: TaskConfig; agentAccess: Access }> {
  const { kind, cwd, previous } = order;
  refuseUserOnlyKeys(order.calls, scope);
  const layers = await layersOf(order, scope);
  const { calls, defaults, inherited, standing } = layers;
  const staff = await chooseAgent(order, layers, scope);

  // A resume keeps the limits that the task had, whoever goes on with it. A child's own entry comes first.
  const inheritedChoices = inherited ? choicesFor(cwd, inherited, scope) : {};
  const carried = inherited ? [layerOf(inherited.settings), pick(inheritedChoices, WORKTREE_CHOICES)] : [];
  const below: Options[] = previous ? [...carried, ...staff.entries] : [...staff.entries, ...carried];
  const asked = scope.parent ? [...calls, defaults] : calls;
  const granted = [...(scope.parent ? [] : [defaults]), ...below, ...standing];
  const configured = [defaults, ...staff.entries, ...standing];
  const { settings, warnings } = settingsWithinRights({ kind, asked, granted, configured }, scope);
  if (previous && firstOf(calls, 'access') === undefined) {
    settings.access = narrower(settings.access, firstOf(staff.entries, 'access') ?? 'full');
  }
  // No task can spend more than its batch, and its children must know that a budget holds.
  for (const key of BUDGETS) {
    const cap = order.budgets?.[key];
    if (cap !== undefined) settings[key] = Math.min(cap, settings[key] ?? cap);
  }

  // A check belongs to one piece of work: it carries over to a resume, never to a child.
  const work: Options[] = previous ? [...calls, workOf(previous)] : [...asked, ...granted];
  const terms: TaskConfig = {
    kind,
    cwd,
    project: staff.agent.remote?.project ?? scope.locate(cwd).project?.name,
    projects: scope.parent?.projects,
    agent: staff.agent,
    fallbacks: [],
    settings,
    chosen: choicesOf([...calls, defaults, { subagent: firstOf(staff.entries, 'subagent') }, inheritedChoices]),
    trusted: await trustOf(cwd, scope),
    ...checksOf(work),
    functions: staff.functions,
    warnings: [...staff.warnings, ...warnings],
  };

  settings.worktree_root = checkedRoot(terms, scope);
  if (terms.outputSchema) await requireValidSchema(terms.outputSchema);
  // What a remote task needs of its machine is for that machine's planner to say.
  if (!terms.agent.remote) {
    if (terms.worktree) await scope.requireRepository(cwd);
    await requireFeasible(terms, scope);
  }
  const usable = await usableFallbacks(staff.fallbacks, terms, scope);
  return {
    terms: { ...terms, fallbacks: usable.agents, warnings: [...terms.warnings, ...usable.warnings] },
    agentAccess: firstOf([...staff.entries, ...standing], 'access') ?? 'write',
  };
}

/** What a call chose for the contents of one repository's worktrees does not fit another repository. */
function choicesFor(cwd: string, { chosen, cwd: earlier }: TaskSpec, { locate }: PlanningContext): CallOptions {
  return locate(cwd).repository === locate(earlier).repository ? chosen : omit(chosen, WORKTREE_CONTENTS);
}

/** Node and many other tools search the folders above a project, and would find the checkout's own files there. */
function checkedRoot({ worktree, cwd, settings }: TaskConfig, { env, locate }: PlanningContext): string | undefined {
  if (settings.worktree_root === undefined) return undefined;
  const root = resolveLinks(expandHome(settings.worktree_root, env.HOME));
  const { repository } = locate(cwd);
  if (!worktree || repository === undefined || !isWithin(repository, root)) return root;
  throw new ErrandError(
    'invalid_settings',
    `worktree_root ${root} is inside the checkout, whose files a task would then run. Choose a folder outside ${repository}.`,
  );
}

function checksOf(layers: Options[]): Pick<TaskSpec, 'worktree' | 'verify' | 'outputSchema'> {
  return {
    worktree: firstOf(layers, 'worktree') ?? false,
    verify: firstOf(layers, 'verify') || undefined,
    outputSchema: firstOf(layers, 'output_schema'),
  };
}

function workOf({ worktree, verify, outputSchema }: TaskSpec): Options {
  return { worktree, verify, output_schema: outputSchema };
}

async function trustOf(
  cwd: string,
  { caller, parent, projectSettings }: PlanningContext,
): Promise<TaskSpec['trusted']> {
  if (parent) return parent.trusted;
  return caller.trust ? digestsOf(await projectSettings(cwd)) : undefined;
}

function choicesOf(layers: CallOptions[]): CallOptions {
  const set = layers.toReversed().flatMap((layer) => Object.entries(layer).filter(([, value]) => value !== undefined));
  const all: CallOptions = Object.fromEntries(set);
  return omit(all, ['cwd', 'worktree', 'verify', 'output_schema']);
}

/** Refuses a task whose sandbox or budget could not be enforced. */
export async function requireFeasible(
  task: { agent: Agent; settings: Settings; verify?: string },
  scope: PlanningContext,
): Promise<void> {
  const { agent, settings, verify } = task;
  const problem =
    (settings.sandbox === 'required' && (await lackOfSandbox('sandbox is set to required', scope))) ||
    (verify !== undefined && (await unconfinedReading('its verify command', settings, scope))) ||
    (await obstacleTo(agent, settings, scope));
  if (problem) throw new ErrandError('unsupported', problem);
}

/** The fallbacks that could take this task over on the same terms. The others are left out with a warning. */
export async function usableFallbacks(
  fallbacks: ReadyAgent[],
  { settings }: { settings: Settings },
  scope: PlanningContext,
): Promise<{ agents: Agent[]; warnings: string[] }> {
  const agents: Agent[] = [];
  const warnings: string[] = [];
  for (const { agent, entries } of fallbacks) {
    const most = firstOf(entries, 'access') ?? 'full';
    const problem = allows(most, settings.access)
      ? await obstacleTo(agent, settings, scope)
      : `It has ${most} access, and this task has ${settings.access}.`;
    if (problem) warnings.push(`The fallback ${agent.name} cannot take this task over. ${problem}`);
    else agents.push(agent);
  }
  return { agents, warnings };
}

async function obstacleTo(agent: Agent, settings: Settings, scope: PlanningContext): Promise<string | undefined> {
  if (agent.remote) return undefined;
  const { max_tokens, max_cost_usd, prices } = settings;
  if (agent.opaque && (max_tokens ?? max_cost_usd) !== undefined) {
    const budget = max_tokens === undefined ? 'max_cost_usd' : 'max_tokens';
    return `${agent.name} reports no usage, so ${budget} could not be enforced. Bound it with ceiling instead.`;
  }
  if (max_cost_usd !== undefined && !agent.reportsCost && !(await priceOf(agent, agent.model, prices))) {
    return agent.model === undefined
      ? `max_cost_usd needs a known price, and ${agent.name} was given no model. Set model, or use max_tokens.`
      : `max_cost_usd needs a known price, and ${agent.model} has none. Add it under prices, or use max_tokens.`;
  }
  return agent.driver === 'command' ? unconfinedReading(`the program of ${agent.name}`, settings, scope) : undefined;
}

async function unconfinedReading(
  what: string,
  settings: Settings,
  scope: PlanningContext,
): Promise<string | undefined> {
  if (settings.access !== 'read') return undefined;
  const need = `A read task needs a sandbox to keep ${what} from writing (access: write needs none)`;
  return settings.sandbox === 'off' ? `${need}, but sandbox is off.` : lackOfSandbox(need, scope);
}

async function lackOfSandbox(need: string, scope: PlanningContext): Promise<string | undefined> {
  const { available, detail } = await scope.sandbox();
  return available ? undefined : `${need}, but this machine has no sandbox: ${detail}`;
}
