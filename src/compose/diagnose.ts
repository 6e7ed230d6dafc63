import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { errandHome } from '../config/home.ts';
import { readMachineSettings } from '../config/machine.ts';
import type { Driver, DriverContext } from '../core/driver.ts';
import { messageOf } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { DESKTOP } from '../core/notification.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller, TaskSpec } from '../core/task.ts';
import { formatDuration } from '../core/text.ts';
import { type Machine, openPlanningContext } from '../planner/context.ts';
import { createPlanner } from '../planner/index.ts';
import { findDesktopNotifier, NO_DESKTOP_NOTIFIER } from '../processes/desktop-notifier.ts';
import { type Availability, findSandbox } from '../processes/sandbox/os-sandbox.ts';
import type { StepResult } from '../processes/sandbox/self-test.ts';
import { makeScratch, removeScratch } from '../processes/scratch.ts';
import { createTaskProcesses } from '../processes/task-processes.ts';
import { DRIVERS } from './drivers.ts';
import { lastFailure } from './notify/last-failure.ts';
import { openErrand } from './open-errand.ts';

// What `errand doctor` finds out about this machine.

const OLDEST_NODE = '20.19';
/**
 * How long an agent program may take to start. This is far less than a task's `startup`, because a person is waiting,
 * but enough for the slowest known program on a quiet machine.
 */
const AGENT_START_TIMEOUT_MS = 30_000;

export interface Diagnosis {
  /** Whether `errand delegate` can start a task here. */
  ok: boolean;
  checks: Finding[];
  agents: AgentFinding[];
}

export interface Finding {
  name: string;
  /** With a `problem`, every task fails. With a `warning`, some tasks fail or run with less protection. */
  state: 'ok' | 'warning' | 'problem';
  /** What was found and, unless the state is `ok`, how to fix it. */
  detail: string;
  /** Only for a sandbox that starts: each step of its self-test. */
  self_test?: StepResult[];
}

export interface AgentFinding extends StartResult {
  name: string;
  /** `null` when the program was not found. */
  path: string | null;
  can_start: boolean;
}

interface StartResult {
  version: string | null;
  /** Why the program did not start. */
  problem: string | null;
}

interface DiagnoseOptions {
  env: Environment;
  cwd: string;
}

interface StartOptions {
  env: Environment;
  home: string;
  signal: AbortSignal;
}

/** Finds out what works on this machine. Agent programs are started, but get no prompt and so cost nothing. */
export async function diagnose(options: DiagnoseOptions, signal: AbortSignal): Promise<Diagnosis> {
  const { env, cwd } = options;
  const home = errandHome(env);
  const machine = { home, env, drivers: DRIVERS };
  const caller: Caller = { id: 'doctor', kind: 'user', cwd };

  async function planTask(agent?: string): Promise<TaskSpec> {
    const planner = createPlanner({ ...machine, withoutFallbacks: agent !== undefined });
    const [spec] = (await planner.run({ goal: 'Start, and do nothing.', agent }, caller)).tasks;
    if (!spec) throw new Error('Nothing was planned.');
    return spec;
  }

  /** An agent that has no program of its own gives no finding. */
  async function probeAgent(name: string): Promise<AgentFinding[]> {
    try {
      const spec = await planTask(name);
      const [path] = spec.agent.command ?? [];
      const driver = DRIVERS.find((each) => each.name === spec.agent.driver);
      if (!path || !driver) return [];
      const result = await tryToStart(driver, spec, { env, home, signal });
      return [{ name, path, can_start: result.problem === null, ...result }];
    } catch (error) {
      return [{ name, path: null, can_start: false, version: null, problem: messageOf(error) }];
    }
  }

  // The agent programs are started afterwards, so that they run as the new verdict says, and do not slow the test.
  const sandbox = sandboxFinding(await findSandbox(env, { home, retest: true }));
  const agents = agentNames(machine, caller).then(async (names) => (await Promise.all(names.map(probeAgent))).flat());
  const checks = await Promise.all([
    runProbe('node', 'problem', probeNode),
    runProbe('store', 'problem', () => probeStore(options, home)).then((found) => withSizeWarning(found, home)),
    runProbe('git', 'warning', () => probeGit(env)),
    sandbox,
    runProbe('agent', 'problem', async () => probeDefaultAgent(await planTask(), await agents)),
  ]);
  const notify = await planTask().then(
    ({ settings }) => settings.notify,
    () => undefined,
  );
  if (notify || lastFailure(home))
    checks.push(await runProbe('notify', 'warning', () => probeNotify(notify, env, home)));
  return { ok: checks.every(({ state }) => state !== 'problem'), checks, agents: await agents };
}

/**
 * The agent programs that errand knows, followed by the agents that the settings files define. An error in those files
 * is ignored here, because the finding about the default agent reports it.
 */
async function agentNames(machine: Machine, caller: Caller): Promise<string[]> {
  const presets = machine.drivers.flatMap((driver) => (driver.name === 'builtin' ? [] : driver.presets));
  const files = await openPlanningContext(machine, caller)
    .then(async (scope) => [scope.user, await scope.projectSettings(caller.cwd)])
    .catch(() => []);
  const configuredNames = files.flatMap(({ agents = {} }) => Object.keys(agents));
  return [...new Set([...presets.map(({ name }) => name), ...configuredNames])];
}

/** A probe returns what it found, or throws an error that says what is wrong. */
async function runProbe(
  name: string,
  stateOnFailure: Finding['state'],
  probe: () => Promise<string> | string,
): Promise<Finding> {
  try {
    return { name, state: 'ok', detail: await probe() };
  } catch (error) {
    return { name, state: stateOnFailure, detail: messageOf(error) };
  }
}

function probeNode(): string {
  const { node } = process.versions;
  if (node.localeCompare(OLDEST_NODE, 'en', { numeric: true }) >= 0) return `${node} on ${process.platform}`;
  throw new Error(`${node} is too old. Install Node ${OLDEST_NODE} or later.`);
}

async function probeStore({ env, cwd }: DiagnoseOptions, home: string): Promise<string> {
  const errand = await openErrand({ env });
  try {
    await errand.delegationFor({ kind: 'user', cwd }).list();
    if (errand.taskId) return `reached through the runner of task ${errand.taskId}`;
    accessSync(home, constants.W_OK);
    return home;
  } finally {
    await errand.close();
  }
}

/** Pruning is mostly automatic, so nobody else would say that it cannot reach its size. */
async function withSizeWarning(store: Finding, home: string): Promise<Finding> {
  if (store.state !== 'ok') return store;
  const settings = await readMachineSettings({ home }).catch(() => undefined);
  // Inside a task the home is hidden, and an error in the settings is reported with the default agent.
  const size = settings && statSync(join(home, 'store.db'), { throwIfNoEntry: false })?.size;
  if (!size || size <= settings.retention.maxBytes) return store;
  const advice = 'The store is over its `retention` size. `errand gc` prunes it, or says what keeps it there.';
  return { ...store, state: 'warning', detail: `${store.detail}\n${advice}` };
}

async function probeGit(env: Environment): Promise<string> {
  const { stdout } = await promisify(execFile)('git', ['--version'], { env, timeout: 10_000 }).catch(() => {
    throw new Error('Not found. Install git to use worktrees.');
  });
  return stdout.replace('git version ', '').trim();
}

function probeNotify(notify: TaskSpec['settings']['notify'], env: Environment, home: string): string {
  if (notify === DESKTOP && !findDesktopNotifier(env)) throw new Error(NO_DESKTOP_NOTIFIER);
  const failure = lastFailure(home);
  if (failure) throw new Error(`The last notification failed. ${failure}`);
  return notify || 'off';
}

function sandboxFinding({ sandbox, detail, remedy, selfTest }: Availability): Finding {
  const name = 'sandbox';
  if (!selfTest) {
    return {
      name,
      state: 'warning',
      detail: [`Shells are not confined: ${detail}`, ...(remedy ? [remedy] : [])].join('\n'),
    };
  }
  const stepsThat = (state: StepResult['state']) => selfTest.filter((step) => step.state === state);
  const passed = stepsThat('passed').map((step) => step.name);
  const lines = [
    sandbox ? detail : `Shells are not confined: ${detail}`,
    ...(passed.length > 0 ? [`Self-test passed: ${passed.join(', ')}`] : []),
    ...[...stepsThat('skipped'), ...stepsThat('unknown')].map((step) => `Not tested: ${step.name} (${step.detail})`),
    ...(!sandbox && passed.includes('refused write')
      ? ['It does refuse writes, so `sandbox: required` uses it anyway.']
      : []),
  ];
  const state = sandbox && stepsThat('unknown').length === 0 ? 'ok' : 'warning';
  return { name, state, detail: lines.join('\n'), self_test: selfTest };
}

/** Names the agent that would run a task: the default agent, or the first of its fallbacks that can start. */
function probeDefaultAgent({ agent: first, fallbacks }: TaskSpec, findings: AgentFinding[]): string {
  const failed = findings.filter(({ can_start }) => !can_start).map(({ name }) => name);
  const agent = [first, ...fallbacks].find(({ name }) => !failed.includes(name));
  if (!agent) {
    throw new Error(`The default, ${first.name}, cannot start. Mend it as said below, or choose another with --agent.`);
  }
  const server = agent.base_url ? ` at ${agent.base_url}` : '';
  return `${agent.name}, with ${agent.model ?? 'its own model'}${server}`;
}

/** Starts an agent program just as a task would, and ends the program as soon as it is ready for a prompt. */
async function tryToStart(driver: Driver, spec: TaskSpec, options: StartOptions): Promise<StartResult> {
  const timeoutMs = Math.min(AGENT_START_TIMEOUT_MS, spec.settings.startup);
  const timeoutMessage = `It was not ready within ${formatDuration(timeoutMs)}. Run it by hand to see what it waits for.`;
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, timeoutMs);
  const aborted = once(controller.signal, 'abort');
  options.signal.addEventListener('abort', abort);
  if (options.signal.aborted) abort();
  const context = stubDriverContext(spec, { ...options, signal: controller.signal });
  try {
    const [version, problem] = await Promise.all([
      Promise.race([readVersion(context).catch(() => null), aborted.then(() => null)]),
      Promise.race([aborted.then(() => timeoutMessage), openAndClose(driver, context).then(() => null, messageOf)]),
    ]);
    return { version, problem };
  } finally {
    clearTimeout(timer);
    await context.processes.endAll();
    await removeScratch(context.taskId);
  }
}

/** The context that a driver needs, for a task that is never stored and never gets a prompt. */
function stubDriverContext(spec: TaskSpec, options: StartOptions): DriverContext {
  const taskId = newId();
  const doNothing = async () => {};
  const shared = { ...options, taskId, folder: spec.cwd };
  return {
    ...shared,
    spec,
    agent: spec.agent,
    scratch: () => makeScratch(taskId),
    processes: createTaskProcesses({
      ...shared,
      ancestors: [],
      settings: spec.settings,
      beforeSpawn: doNothing,
      record: doNothing,
      warn: doNothing,
    }),
    instructions: '',
    session: undefined,
    recovering: false,
    journal: { read: () => [], append: doNothing },
    delegation: new Proxy({} as DriverContext['delegation'], {
      get() {
        throw new Error('An agent that is only tried cannot delegate.');
      },
    }),
    errandServer: undefined,
    emit: doNothing,
    askPerson: async () => ({ type: 'unattended' }),
    beforeChanges: doNothing,
  };
}

async function readVersion({ agent, processes }: DriverContext): Promise<string | null> {
  // A program that errand does not know might take `--version` for a task, and start working on it.
  if (!agent.preset && !['claude', 'codex'].includes(agent.driver)) return null;
  const [program = ''] = agent.command ?? [];
  const child = await processes.spawn({ command: [program, '--version'], role: 'agent', confine: false });
  child.stdin.end();
  child.stderr.resume();
  return /\d+\.\d+([\w.+-]*\w)?/.exec(await text(child.stdout))?.[0] ?? null;
}

async function openAndClose(driver: Driver, context: DriverContext): Promise<void> {
  if (!('open' in driver)) return;
  const session = await driver.open(context);
  await session.close();
}
