import { expandHome } from '../config/home.ts';
import { priceOf } from '../config/models.ts';
import { requireValidSchema } from '../config/output-schema.ts';
import { digestsOf } from '../config/projects/trust.ts';
import { resolveCheck } from '../config/test-command.ts';
import { type Access, allows, narrower } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import { DESKTOP } from '../core/notification.ts';
import { isWithin } from '../core/paths.ts';
import type { CallOptions } from '../core/requests.ts';
import { COPIED, DROPPED, only, without } from '../core/settings/lists.ts';
import { asLayer, ownWorkLayer } from '../core/settings/values.ts';
import type { Agent, Options, Settings } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import { findDesktopNotifier, NO_DESKTOP_NOTIFIER } from '../processes/desktop-notifier.ts';
import { resolveLinks } from '../processes/folders.ts';
import { chooseAgent, type ReadyAgent } from './agent/choose.ts';
import { withOwnEfforts } from './agent/effort.ts';
import type { PlanningContext } from './context.ts';
import { withImages } from './images.ts';
import { BUDGETS, firstOf, type Layers, layersOf, type TaskInput } from './layers.ts';
import { refuseUserOnlyKeys, settingsWithinRights } from './rights.ts';
import { triesOf } from './tries.ts';

/** The part of a spec that follows from the settings. The tasks of a batch that set the same things share one. */
export type TaskConfig = Omit<TaskSpec, 'goal' | 'context' | 'name' | 'lineage' | 'after' | 'ask'>;

const PER_REPOSITORY = COPIED.filter((setting) => setting.perRepository);

/**
 * Chooses a task's agent and applies every layer of settings. Refuses a task whose settings could not be enforced.
 * `agentAccess` is the access that the settings give the agent when no caller narrows it.
 */
export async function resolveTaskConfig(
  input: TaskInput,
  planning: PlanningContext,
): Promise<{ config: TaskConfig; agentAccess: Access }> {
  const { kind, cwd, previous } = input;
  refuseUserOnlyKeys(input.calls, planning);
  const layers = await layersOf(input, planning);
  const { calls, defaults, inherited, configured } = layers;
  const { agent, entries, readOnlyAgent, ...choice } = await chooseAgent(input, layers, planning);

  const inheritedChoices = inherited ? choicesThatFit(cwd, inherited, planning) : {};
  const lower = layersBelowTheCall(layers, { entries, inheritedChoices, previous });
  // An entry point inside a task was started by the agent, so its defaults count as the agent's request.
  const asked = planning.parent ? [...calls, defaults] : calls;
  const granted = planning.parent ? lower : [defaults, ...lower];
  const written = [defaults, ...entries, ...configured];
  const { settings, warnings } = settingsWithinRights({ kind, asked, granted, written, readOnlyAgent }, planning);
  // A resume may hand the task to another agent, whose entry may allow less access than the task had.
  if (previous && firstOf(calls, 'access') === undefined) {
    settings.access = narrower(settings.access, firstOf(entries, 'access') ?? 'full');
  }
  // No task can spend more than its batch, and its children must know that a budget holds.
  for (const key of BUDGETS) {
    const cap = input.budgets?.[key];
    if (cap !== undefined) settings[key] = Math.min(cap, settings[key] ?? cap);
  }

  const all = [...asked, ...granted];
  const check = firstOf(all, 'verify') || undefined;
  settings.tries = triesOf(input, all, agent.remote !== undefined, planning);
  const config: TaskConfig = {
    kind,
    cwd,
    project: agent.remote?.project ?? planning.locate(cwd).project?.name,
    projects: planning.parent?.projects,
    agent,
    readOnlyAgent,
    fallbacks: [],
    settings,
    chosen: mergeChoices([...calls, defaults, { subagent: firstOf(entries, 'subagent') }, inheritedChoices]),
    ...(await trustOf(cwd, planning)),
    worktree: settings.tries > 1 || (firstOf(all, 'worktree') ?? false),
    // The worker knows the project of a remote task, so it finds the command for `auto` itself.
    verify: agent.remote ? check : resolveCheck(check, cwd),
    outputSchema: firstOf(all, 'output_schema'),
    functions: choice.functions,
    warnings: [...choice.warnings, ...warnings, ...notifyWarnings(settings, planning)],
  };

  if (!agent.remote && settings.verify_hidden) settings.verify_hidden = resolveCheck(settings.verify_hidden, cwd);
  settings.worktree_root = checkedWorktreeRoot(config, planning);
  if (config.outputSchema) await requireValidSchema(config.outputSchema);
  // The planner of the worker checks what a remote task needs from that machine.
  if (!agent.remote) await requireFeasible(config, planning);
  const usable = await usableFallbacks(withOwnEfforts(choice.fallbacks, [...calls, defaults]), config, planning);
  const unsent = remoteApprovalWarnings([agent, ...usable.agents], settings, calls);
  const planned = {
    ...config,
    fallbacks: usable.agents,
    warnings: [...config.warnings, ...usable.warnings, ...unsent],
  };
  return {
    config: await withImages(planned, { calls: [...calls, defaults], earlier: previous?.images }, planning),
    agentAccess: firstOf([...entries, ...configured], 'access') ?? 'write',
  };
}

/** Settings such as `worktree_setup` describe one repository, so they are not passed to a task in another repository. */
function choicesThatFit(cwd: string, earlier: TaskSpec, { locate }: PlanningContext): CallOptions {
  const isSameRepository = locate(cwd).repository === locate(earlier.cwd).repository;
  return isSameRepository ? earlier.chosen : without(earlier.chosen, PER_REPOSITORY);
}

/** Orders the agent's entries, what carries over from another task, the environment and the files. */
function layersBelowTheCall(
  { inherited, configured }: Layers,
  { entries, inheritedChoices, previous }: { entries: Options[]; inheritedChoices: CallOptions; previous?: TaskSpec },
): Options[] {
  const carried = inherited ? [asLayer(inherited.settings), only(inheritedChoices, COPIED)] : [];
  if (!previous) return [...entries, ...carried, ...configured];
  // A resume keeps the limits that the task had, whichever agent continues it. It also keeps the task's checks, and
  // gets none that the settings have gained since.
  const current = [...entries, ...configured].map((layer) => without(layer, DROPPED));
  return [ownWorkLayer(previous), ...carried, ...current];
}

/** Said at the start, because a person who relies on a notification will not be looking when it fails. */
function notifyWarnings({ notify }: Settings, { parent, env }: PlanningContext): string[] {
  return notify === DESKTOP && !parent && !findDesktopNotifier(env) ? [NO_DESKTOP_NOTIFIER] : [];
}

/** Merges what calls chose into one layer for the task's children. The first layer wins. */
function mergeChoices(layers: CallOptions[]): CallOptions {
  const set = layers.toReversed().flatMap((layer) => Object.entries(layer).filter(([, value]) => value !== undefined));
  return without<CallOptions>(Object.fromEntries(set), DROPPED);
}

/** What `--trust` accepts. A child has what its parent has, and a resume only what its own command gives. */
async function trustOf(cwd: string, planning: PlanningContext): Promise<Pick<TaskSpec, 'trusted' | 'trustedFolder'>> {
  const { parent, caller } = planning;
  if (parent || !caller.trust) return { trusted: parent?.trusted, trustedFolder: parent?.trustedFolder };
  return { trusted: digestsOf(await planning.projectSettings(cwd)), trustedFolder: planning.locate(cwd).top ?? cwd };
}

/**
 * Refuses a root inside the checkout. Node and other tools search parent folders, and would find the checkout's files.
 */
function checkedWorktreeRoot(
  { worktree, cwd, settings }: TaskConfig,
  { env, locate }: PlanningContext,
): string | undefined {
  if (settings.worktree_root === undefined) return undefined;
  const root = resolveLinks(expandHome(settings.worktree_root, env.HOME));
  const { repository } = locate(cwd);
  if (!worktree || repository === undefined || !isWithin(repository, root)) return root;
  throw new ErrandError(
    'invalid_settings',
    `worktree_root ${root} is inside the checkout, whose files a task would then run. Choose a folder outside ${repository}.`,
  );
}

/** Refuses a task whose worktree could not be made, or whose sandbox or budget could not be enforced. */
async function requireFeasible(config: TaskConfig, planning: PlanningContext): Promise<void> {
  const { agent, settings, verify, worktree, cwd } = config;
  if (worktree) await planning.requireRepository(cwd);
  let problem: string | undefined;
  if (settings.sandbox === 'required') problem = await missingSandbox('sandbox is set to required', settings, planning);
  if (verify !== undefined || settings.verify_hidden)
    problem ??= await unenforcedReadAccess('its verify command', settings, planning);
  problem ??= await problemWithAgent(agent, settings, planning);
  if (problem) throw new ErrandError('unsupported', problem);
}

/** The fallbacks that could take this task over with the same settings. The others are left out with a warning. */
async function usableFallbacks(
  fallbacks: ReadyAgent[],
  { settings }: { settings: Settings },
  planning: PlanningContext,
): Promise<{ agents: Agent[]; warnings: string[] }> {
  const agents: Agent[] = [];
  const warnings: string[] = [];
  for (const { agent, entries } of fallbacks) {
    const problem =
      problemAsFallback({ agent, entries }, settings) ?? (await problemWithAgent(agent, settings, planning));
    if (problem) warnings.push(`The fallback ${agent.name} cannot take this task over. ${problem}`);
    else agents.push(agent);
  }
  return { agents, warnings };
}

function problemAsFallback({ agent, entries }: ReadyAgent, { access, tries }: Settings): string | undefined {
  const most = firstOf(entries, 'access') ?? 'full';
  if (!allows(most, access)) return `It has ${most} access, and this task has ${access}.`;
  return agent.remote && tries > 1 ? "It is on another machine, and all of a task's tries run on one." : undefined;
}

async function problemWithAgent(
  agent: Agent,
  settings: Settings,
  planning: PlanningContext,
): Promise<string | undefined> {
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
  return agent.driver === 'command'
    ? unenforcedReadAccess(`the program of ${agent.name}`, settings, planning)
    : undefined;
}

async function unenforcedReadAccess(
  what: string,
  settings: Settings,
  planning: PlanningContext,
): Promise<string | undefined> {
  if (settings.access !== 'read') return undefined;
  const need = `A read task needs a sandbox to keep ${what} from writing (access: write needs none)`;
  return settings.sandbox === 'off' ? `${need}, but sandbox is off.` : missingSandbox(need, settings, planning);
}

async function missingSandbox(
  need: string,
  settings: Settings,
  planning: PlanningContext,
): Promise<string | undefined> {
  const { available, detail } = await planning.sandbox(settings.sandbox);
  return available ? undefined : `${need}, but this machine has no sandbox: ${detail}`;
}

/** A call that asks for no wait is warned too, since the worker's setting may make the task wait all the same. */
function remoteApprovalWarnings(agents: Agent[], { approval_wait }: Settings, calls: Options[]): string[] {
  const isSet = approval_wait > 0 || firstOf(calls, 'approval_wait') !== undefined;
  if (!isSet || !agents.some((agent) => agent.remote)) return [];
  return ["approval_wait does not reach another machine. The worker's own setting holds, and its own inbox asks."];
}
