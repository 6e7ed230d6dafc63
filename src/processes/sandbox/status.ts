import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { findProgram } from '../programs.ts';
import { bubblewrap } from './bubblewrap.ts';
import { seatbelt } from './seatbelt.ts';
import type { Sandbox } from './types.ts';

/** The sandbox if it works here, and either its name or what is wrong. */
export interface Availability {
  sandbox?: Sandbox;
  detail: string;
}

const PROBE_TIMEOUT_MS = 30_000;
const SYSTEM_FOLDER = /^\/(usr\/(local\/)?)?bin$/;

const probes = new Map<string, Promise<Availability>>();

export async function sandboxStatus(env: Environment): Promise<{ available: boolean; detail: string }> {
  const { sandbox, detail } = await findSandbox(env);
  return { available: sandbox !== undefined, detail };
}

/** An installed sandbox may still be unusable, so it is tried, once in each process. */
export async function findSandbox(env: Environment): Promise<Availability> {
  const isMac = process.platform === 'darwin';
  const program = isMac ? '/usr/bin/sandbox-exec' : findBubblewrap(env);
  if (!program) return { detail: 'bubblewrap is not installed (no bwrap on the PATH)' };
  const probe = probes.get(program) ?? tryOut(program, isMac ? seatbelt(program) : bubblewrap(program));
  probes.set(program, probe);
  return probe;
}

/** The system's own comes first: a PATH often starts with a project's folders, where a task could plant one. */
function findBubblewrap(env: Environment): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter((folder) => folder.startsWith('/'));
  const ordered = [...folders.filter((folder) => SYSTEM_FOLDER.test(folder)), ...folders];
  return findProgram('bwrap', { env: { PATH: ordered.join(delimiter) }, cwd: '/' });
}

function tryOut(program: string, sandbox: Sandbox): Promise<Availability> {
  const trial = { command: ['/bin/sh', '-c', ':'], cwd: '/', env: {} };
  const { command, env } = sandbox.wrap(trial);
  return new Promise((resolve) => {
    execFile(program, command.slice(1), { cwd: '/', env, timeout: PROBE_TIMEOUT_MS }, (error, _, stderr) => {
      if (!error) return resolve({ sandbox, detail: sandbox.name });
      // A failure with no word from the sandbox is the machine's, and may pass.
      if (!stderr) probes.delete(program);
      const cause = oneLine(stderr, 200) || (error.signal ?? error.code);
      resolve({ detail: `${sandbox.name} is installed but cannot start a sandbox here (${cause})` });
    });
  });
}
