// Finds the operating system's sandbox, and decides whether tasks can use it.
import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import type { Environment, Settings } from '../../core/settings.ts';
import { findProgram } from '../programs.ts';
import { bubblewrap } from './bubblewrap.ts';
import { seatbelt } from './seatbelt.ts';
import type { StepResult } from './self-test.ts';
import { runTrial, type Trial } from './trial.ts';
import type { Sandbox } from './types.ts';
import { hasStartedBefore, selfTestResults } from './verdicts.ts';

export interface Availability {
  /** Undefined if tasks get no sandbox. */
  sandbox?: Sandbox;
  /** The sandbox's name, or what is wrong. */
  detail: string;
  /** What the user can do about a sandbox that does not start, if errand knows. */
  remedy?: string;
  /** Undefined if there is no sandbox that starts. */
  selfTest?: StepResult[];
}

interface SandboxQuery {
  /** errand's home, where the self-test's verdict is kept. Without it, only this process remembers. */
  home?: string;
  /** The setting `sandbox`. */
  mode?: Settings['sandbox'];
  /** Runs the self-test even if its verdict is known. */
  retest?: boolean;
}

const START_TIMEOUT_MS = 30_000;
const SYSTEM_FOLDER = /^\/(usr\/(local\/)?)?bin$/;
const APPARMOR_SWITCH = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';
const APPARMOR_REMEDY = `AppArmor restricts user namespaces on this machine. To allow them for bubblewrap, run:
sudo apt install apparmor-profiles
sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`;

const starts = new Map<string, Promise<Trial>>();

export async function sandboxStatus(
  env: Environment,
  query?: SandboxQuery,
): Promise<{ available: boolean; detail: string }> {
  const { sandbox, detail } = await findSandbox(env, query);
  return { available: sandbox !== undefined, detail };
}

/**
 * A sandbox is given up only for a fault of its own, and never because the machine is busy. One that fails its
 * self-test is not used, except under `required` if it still refuses writes: that setting puts confinement first.
 */
export async function findSandbox(env: Environment, { home, mode, retest }: SandboxQuery = {}): Promise<Availability> {
  const sandbox = installedSandbox(env);
  if (!sandbox) return { detail: 'bubblewrap is not installed (no bwrap on the PATH)' };

  const start = await tryToStart(sandbox);
  // The error is the same whether the machine allows no namespaces, or running tasks have used them up for now.
  const allowsNoNamespaces = /ENOSPC|no space left/i.test(start.cause) && !hasStartedBefore(sandbox, home);
  if (start.result === 'failed' || allowsNoNamespaces) {
    const detail = `${sandbox.name} is installed but cannot start a sandbox here (${start.cause})`;
    return { detail, ...(isRestrictedByAppArmor() && { remedy: APPARMOR_REMEDY }) };
  }

  const selfTest = await selfTestResults(sandbox, home, retest);
  const failed = selfTest.filter(({ state }) => state === 'failed');
  if (failed.length === 0) return { sandbox, detail: sandbox.name, selfTest };
  const causes = failed.map(({ name, detail }) => `${name} (${detail})`).join('; ');
  const refusesWrites = failed.every(({ name }) => name !== 'refused write');
  return {
    ...(mode === 'required' && refusesWrites && { sandbox }),
    detail: `${sandbox.name} failed errand's self-test at ${causes}`,
    selfTest,
  };
}

/** System folders are searched first, because a PATH often starts with project folders where a task could put a fake. */
function installedSandbox(env: Environment): Sandbox | undefined {
  if (process.platform === 'darwin') return seatbelt('/usr/bin/sandbox-exec');
  const folders = (env.PATH ?? '').split(delimiter).filter((folder) => folder.startsWith('/'));
  const ordered = [...folders.filter((folder) => SYSTEM_FOLDER.test(folder)), ...folders];
  const program = findProgram('bwrap', { env: { PATH: ordered.join(delimiter) }, cwd: '/' });
  return program === undefined ? undefined : bubblewrap(program);
}

/** Whether a sandbox can start depends on where errand runs, such as in a container, so each process tries once. */
async function tryToStart(sandbox: Sandbox): Promise<Trial> {
  const nothing = { command: ['/bin/sh', '-c', ':'], cwd: '/', env: {} };
  const start = starts.get(sandbox.program) ?? runTrial(sandbox.wrap(nothing), START_TIMEOUT_MS);
  starts.set(sandbox.program, start);
  return start;
}

function isRestrictedByAppArmor(): boolean {
  try {
    return readFileSync(APPARMOR_SWITCH, 'utf8').trim() === '1';
  } catch {
    return false;
  }
}
