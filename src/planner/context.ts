import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { clusterOf } from '../config/cluster.ts';
import { defaultMaxProcesses } from '../config/machine.ts';
import { memoize, once } from '../config/objects.ts';
import { type Location, locate, PROJECT_FILE } from '../config/projects/locate.ts';
import { type Registration, readRegistry } from '../config/projects/registry.ts';
import { untrustedKeys } from '../config/projects/trust.ts';
import { InputPosition } from '../config/reading/values.ts';
import { readCallOptions } from '../config/requests.ts';
import {
  type ProjectSettings,
  readEnvironment,
  readProjectSettings,
  readUserSettings,
  type UserSettings,
} from '../config/settings-file.ts';
import type { Cluster, WorkerStatus } from '../core/cluster/types.ts';
import type { Driver } from '../core/driver.ts';
import { ErrandError } from '../core/errors.ts';
import type { CallOptions } from '../core/requests.ts';
import type { Agent, AgentEntry, Environment, Options, Settings } from '../core/settings.ts';
import type { Caller, TaskSpec } from '../core/task.ts';
import type { FileAgent, UnusableFile } from './agent/subagent-files.ts';
import { servedProjects } from './cluster/remote-caller.ts';

/** What the planner is given about the machine that it plans for. */
export interface Machine {
  home: string;
  env: Environment;
  drivers: Driver[];
  /** Refuse an agent that cannot start, even if one of its fallbacks could. */
  withoutFallbacks?: boolean;
  /** Asks a cluster who its workers are. */
  directory?(cluster: Cluster): Promise<WorkerStatus[]>;
}

/** What the planning of one request knows. Each look at the machine happens once, however many tasks need it. */
export interface PlanningContext extends Machine {
  caller: Caller;
  /** The caller's own spec, when it is a task. */
  parent: TaskSpec | undefined;
  isAgent: boolean;
  requester: Requester;
  /** The entry point's defaults. */
  defaults: CallOptions;
  /** The settings from `ERRAND_*` variables. */
  environment: Options;
  /** The settings from `config.yaml`. */
  user: UserSettings;
  maxProcesses: number;
  /** The registered projects that the caller can reach. */
  projects: Registration[];
  cluster: Cluster | undefined;
  /** Empty if no cluster is configured. Also empty for a task from another machine, which must not be sent on. */
  workers(): Promise<WorkerStatus[]>;
  /** The caller's folder as a real path, and its project. */
  own: { folder: string; project: string | undefined };
  locate(folder: string): Location;
  /** The `errand.yaml` that applies to a folder. Throws if the file has sensitive keys that are not trusted. */
  projectSettings(folder: string): Promise<ProjectSettings>;
  /** The agents that subagent files describe for a folder. */
  fileAgents(folder: string): Promise<(FileAgent | UnusableFile)[]>;
  /** Asks the agent's driver whether the agent can start. */
  prepare(where: { entry: AgentEntry; cwd: string }): Promise<Agent>;
  sandbox(mode: Settings['sandbox']): Promise<{ available: boolean; detail: string }>;
  requireRepository(cwd: string): Promise<void>;
}

/** Whose request this is. That is the caller itself, unless a worker submits it for someone on another machine. */
interface Requester {
  isAgent: boolean;
  /** Set only for another machine. */
  machine?: string;
  /** The words in which an asked agent is told who asks, if the other machine gave any. */
  from?: string;
}

export async function openPlanningContext(machine: Machine, caller: Caller): Promise<PlanningContext> {
  const { home, env, drivers } = machine;
  const parent = caller.task?.spec;
  const { remote } = caller;
  const isAgent = caller.kind === 'agent' || parent !== undefined;
  const served = servedProjects(caller);
  const projects = readRegistry(home).filter(({ name }) => served?.includes(name) ?? true);
  const user = await readUserSettings(home);
  const cluster = clusterOf(user.cluster, home, env);
  const locateOnce = memoize((folder: string) => locate(folder, projects));
  const folder = existsSync(caller.cwd) ? realpathSync.native(caller.cwd) : caller.cwd;
  // A task may work in a worktree, and a remote caller is elsewhere, so their folder does not tell their project.
  const origin = parent ?? remote;
  const readOnce = memoize(
    (location: Location) => trustedSettings(location, user, caller),
    (location) => location.settingsFolder,
  );

  return {
    ...machine,
    caller,
    parent,
    isAgent,
    requester: remote ?? { isAgent },
    defaults: readCallOptions(caller.defaults ?? {}, new InputPosition({ code: 'invalid_input' })),
    environment: readEnvironment(env),
    user,
    maxProcesses: user.max_processes ?? defaultMaxProcesses(),
    projects,
    cluster,
    workers: once(async () => (cluster && !remote && machine.directory ? machine.directory(cluster) : [])),
    own: { folder, project: origin ? origin.project : locateOnce(folder).project?.name },
    locate: locateOnce,
    projectSettings: (cwd) => readOnce(locateOnce(cwd)),
    fileAgents: memoize(async (cwd) =>
      (await import('./agent/subagent-files.ts')).fileAgentsIn({ cwd, location: locateOnce(cwd), caller, env }),
    ),
    prepare: memoize(
      ({ entry, cwd }) => driverOf(entry, drivers).prepare(entry, { cwd, env }),
      ({ entry }) => JSON.stringify(entry),
    ),
    sandbox: memoize(async (mode: Settings['sandbox']) =>
      (await import('../processes/sandbox/os-sandbox.ts')).sandboxStatus(env, { home, mode }),
    ),
    requireRepository: memoize(async (cwd) =>
      (await import('../workspace/worktree/index.ts')).requireRepository(cwd, env),
    ),
  };
}

async function trustedSettings(location: Location, user: UserSettings, caller: Caller): Promise<ProjectSettings> {
  const { project, settingsFolder } = location;
  if (settingsFolder === undefined) return {};
  const settings = await readProjectSettings(settingsFolder);
  // A task cannot grant trust, because it may have written the file. It has only the trust that it was started with.
  if (caller.trust && !caller.task) return settings;
  const keys = untrustedKeys(settings, [project?.trusted, caller.task?.spec.trusted], user);
  if (keys.length === 0) return settings;
  throw new ErrandError(
    'untrusted_project',
    `${join(settingsFolder, PROJECT_FILE)} has ${project ? 'new or changed ' : ''}keys that run programs, send data ` +
      `elsewhere or grant rights: ${keys.join(', ')}. Read them, then accept them with ` +
      `\`errand project add ${settingsFolder}\`, or with --trust for one command.`,
  );
}

function driverOf({ name, driver }: AgentEntry, drivers: Driver[]): Driver {
  const found = drivers.find((each) => each.name === driver);
  if (found) return found;
  throw new ErrandError('unknown_agent', `The agent ${name} needs the driver "${driver}", which this build lacks.`);
}
