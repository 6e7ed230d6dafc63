import { execFile } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { promisify } from 'node:util';
import { errandHome } from '../config/home.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller, TaskSpec } from '../core/task.ts';
import { createPlanner } from '../planner/index.ts';
import { type Machine, openScope } from '../planner/scope.ts';
import { sandboxStatus } from '../processes/sandbox/status.ts';
import { DRIVERS } from './drivers.ts';
import { enter } from './enter.ts';
import { type Trial, tryAgent } from './try-agent.ts';

export interface Check {
  name: string;
  /** With a `problem`, work fails; with a `warning`, some of it does, or runs with less protection. */
  state: 'ok' | 'warning' | 'problem';
  /** What was found and, if that is not well, the way to mend it. */
  detail: string;
}

export interface AgentCheck extends Trial {
  name: string;
  /** `null` when the program was not found. */
  path: string | null;
  can_start: boolean;
}

export interface Diagnosis {
  /** Whether `errand delegate` can start a task here. */
  ok: boolean;
  checks: Check[];
  agents: AgentCheck[];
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

  const checkAgent = async (name: string): Promise<AgentCheck[]> => {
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

async function check(name: string, onFailure: Check['state'], probe: () => Promise<string> | string): Promise<Check> {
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
  const entrance = await enter({ env });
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
function checkDefault({ agent: first, fallbacks }: TaskSpec, trials: AgentCheck[]): string {
  const failed = trials.filter(({ can_start }) => !can_start).map(({ name }) => name);
  const agent = [first, ...fallbacks].find(({ name }) => !failed.includes(name));
  if (!agent) {
    throw new Error(`The default, ${first.name}, cannot start. Mend it as said below, or choose another with --agent.`);
  }
  const server = agent.base_url ? ` at ${agent.base_url}` : '';
  return `${agent.name}, with ${agent.model ?? 'its own model'}${server}`;
}
