import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants } from 'node:fs';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { errandHome } from '../config/home.ts';
import type { Driver, DriverContext } from '../core/driver.ts';
import { messageOf } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller, TaskSpec } from '../core/task.ts';
import { formatDuration } from '../core/text.ts';
import { createPlanner } from '../planner/index.ts';
import { type Machine, openScope } from '../planner/scope.ts';
import { sandboxStatus } from '../processes/sandbox/status.ts';
import { makeScratch, removeScratch } from '../processes/scratch.ts';
import { createTaskProcesses } from '../processes/task-processes.ts';
import { DRIVERS } from './drivers.ts';
import { openErrand } from './open-errand.ts';

export interface Finding {
  name: string;
  /** With a `problem`, work fails; with a `warning`, some of it does, or runs with less protection. */
  state: 'ok' | 'warning' | 'problem';
  /** What was found and, if that is not well, the way to mend it. */
  detail: string;
}

export interface AgentFinding extends Trial {
  name: string;
  /** `null` when the program was not found. */
  path: string | null;
  can_start: boolean;
}

export interface Diagnosis {
  /** Whether `errand delegate` can start a task here. */
  ok: boolean;
  checks: Finding[];
  agents: AgentFinding[];
}

interface Place {
  env: Environment;
  cwd: string;
}

const OLDEST_NODE = '20.19';

/** Finds out what works on this machine. It starts agent programs, but sends no prompt and so spends nothing. */
export async function diagnose(place: Place, signal: AbortSignal): Promise<Diagnosis> {
  const { env, cwd } = place;
  const home = errandHome(env);
  const machine = { home, env, drivers: DRIVERS };
  const caller: Caller = { id: 'doctor', kind: 'user', cwd };
  const plan = async (agent?: string) => {
    const planner = createPlanner({ ...machine, withoutStandIns: agent !== undefined });
    const [spec] = (await planner.run({ goal: 'Start, and do nothing.', agent }, caller)).tasks;
    if (!spec) throw new Error('Nothing was planned.');
    return spec;
  };

  const checkAgent = async (name: string): Promise<AgentFinding[]> => {
    try {
      const spec = await plan(name);
      const [path] = spec.agent.command ?? [];
      const driver = DRIVERS.find((one) => one.name === spec.agent.driver);
      if (!path || !driver) return [];
      const trial = await tryAgent(driver, spec, { env, home, signal });
      return [{ name, path, can_start: trial.problem === null, ...trial }];
    } catch (error) {
      return [{ name, path: null, can_start: false, version: null, problem: messageOf(error) }];
    }
  };

  const trials = agentNames(machine, caller).then(async (names) => (await Promise.all(names.map(checkAgent))).flat());
  const checks = await Promise.all([
    check('node', 'problem', checkNode),
    check('store', 'problem', () => checkStore(place, home)),
    check('git', 'warning', () => checkGit(env)),
    check('sandbox', 'warning', () => checkSandbox(env)),
    check('agent', 'problem', async () => checkDefault(await plan(), await trials)),
  ]);
  return { ok: checks.every(({ state }) => state !== 'problem'), checks, agents: await trials };
}

/** The programs that errand knows, then the agents of the settings. A fault in those shows in the check of the default. */
async function agentNames(machine: Machine, caller: Caller): Promise<string[]> {
  const known = machine.drivers.flatMap(({ name, presets }) => (name === 'builtin' ? [] : presets));
  const files = await openScope(machine, caller)
    .then(async (scope) => [scope.user, await scope.projectSettings(caller.cwd)])
    .catch(() => []);
  return [...new Set([...known.map(({ name }) => name), ...files.flatMap(({ agents = {} }) => Object.keys(agents))])];
}

async function check(
  name: string,
  onFailure: Finding['state'],
  probe: () => Promise<string> | string,
): Promise<Finding> {
  try {
    return { name, state: 'ok', detail: await probe() };
  } catch (error) {
    return { name, state: onFailure, detail: messageOf(error) };
  }
}

function checkNode(): string {
  const { node } = process.versions;
  if (node.localeCompare(OLDEST_NODE, 'en', { numeric: true }) >= 0) return `${node} on ${process.platform}`;
  throw new Error(`${node} is too old. Install Node ${OLDEST_NODE} or later.`);
}

async function checkStore({ env, cwd }: Place, home: string): Promise<string> {
  const entrance = await openErrand({ env });
  try {
    await entrance.as({ kind: 'user', cwd }).list();
    if (entrance.taskId) return `reached through the runner of task ${entrance.taskId}`;
    accessSync(home, constants.W_OK);
    return home;
  } finally {
    await entrance.close();
  }
}

async function checkGit(env: Environment): Promise<string> {
  const { stdout } = await promisify(execFile)('git', ['--version'], { env, timeout: 10_000 }).catch(() => {
    throw new Error('Not found. Install git to use worktrees.');
  });
  return stdout.replace('git version ', '').trim();
}

async function checkSandbox(env: Environment): Promise<string> {
  const { available, detail } = await sandboxStatus(env);
  if (!available) throw new Error(`Shells are not confined: ${detail}`);
  return detail;
}

/** Names the agent that would do the work, which may be the default's fallback. */
function checkDefault({ agent: first, fallbacks }: TaskSpec, trials: AgentFinding[]): string {
  const failed = trials.filter(({ can_start }) => !can_start).map(({ name }) => name);
  const agent = [first, ...fallbacks].find(({ name }) => !failed.includes(name));
  if (!agent) {
    throw new Error(`The default, ${first.name}, cannot start. Mend it as said below, or choose another with --agent.`);
  }
  const server = agent.base_url ? ` at ${agent.base_url}` : '';
  return `${agent.name}, with ${agent.model ?? 'its own model'}${server}`;
}

export interface Trial {
  version: string | null;
  /** Why it did not start. */
  problem: string | null;
}

/** Far less than a task's `startup`, since a person is waiting; enough for the slowest known program on a quiet machine. */
const PATIENCE_MS = 30_000;

/** Starts an agent program just as a task would, up to the point where it wants a prompt, and ends it again. */
export async function tryAgent(
  driver: Driver,
  spec: TaskSpec,
  where: { env: Environment; home: string; signal: AbortSignal },
): Promise<Trial> {
  const patience = Math.min(PATIENCE_MS, spec.settings.startup);
  const ending = new AbortController();
  const end = () => ending.abort();
  const timer = setTimeout(end, patience);
  const overdue = once(ending.signal, 'abort');
  where.signal.addEventListener('abort', end);
  if (where.signal.aborted) end();
  const context = contextOf(spec, { ...where, signal: ending.signal });
  try {
    const [version, problem] = await Promise.all([
      Promise.race([versionOf(context).catch(() => null), overdue.then(() => null)]),
      Promise.race([
        overdue.then(
          () => `It was not ready within ${formatDuration(patience)}. Run it by hand to see what it waits for.`,
        ),
        startAndClose(driver, context).then(() => null, messageOf),
      ]),
    ]);
    return { version, problem };
  } finally {
    clearTimeout(timer);
    await context.processes.endAll();
    await removeScratch(context.taskId);
  }
}

async function startAndClose(driver: Driver, context: DriverContext): Promise<void> {
  if (!('open' in driver)) return;
  const session = await driver.open(context);
  await session.close();
}

async function versionOf({ agent, processes }: DriverContext): Promise<string | null> {
  // Any other program might take the flag for a task.
  if (!agent.preset && !['claude', 'codex'].includes(agent.driver)) return null;
  const [program = ''] = agent.command ?? [];
  const child = await processes.spawn({ command: [program, '--version'], role: 'agent', confine: false });
  child.stdin.end();
  child.stderr.resume();
  return /\d+\.\d+[\w.+-]*/.exec(await text(child.stdout))?.[0] ?? null;
}

/** What a driver needs of a task, for a task that is never stored and never gets a prompt. */
function contextOf(spec: TaskSpec, where: { env: Environment; home: string; signal: AbortSignal }): DriverContext {
  const taskId = newId();
  const nothing = async () => {};
  const shared = { ...where, taskId, folder: spec.cwd };
  return {
    ...shared,
    spec,
    agent: spec.agent,
    scratch: () => makeScratch(taskId),
    processes: createTaskProcesses({
      ...shared,
      ancestors: [],
      settings: spec.settings,
      beforeSpawn: nothing,
      record: nothing,
      warn: nothing,
    }),
    instructions: '',
    session: undefined,
    recovering: false,
    journal: { read: () => [], append: nothing },
    get delegation(): never {
      throw new Error('An agent that is only tried cannot delegate.');
    },
    errandServer: undefined,
    emit: nothing,
    beforeChanges: nothing,
  };
}

// FORWARD

export type { AgentFinding as AgentCheck }; // FORWARD

// FORWARD

export type { Finding as Check }; // FORWARD
