import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { ProcessIdentity } from '../core/processes.ts';
import type { Environment } from '../core/settings.ts';
import { identify } from './identity.ts';

/** The terminal sends these to the program too, which decides what they mean. */
const FROM_KEYS = ['SIGINT', 'SIGQUIT'] as const;
/** These may have been sent to this process alone. */
const PASSED_ON = ['SIGTERM', 'SIGHUP'] as const;

interface ForegroundRequest {
  command: string[];
  cwd: string;
  env: Environment;
  /** The descriptor of this process that becomes the program's stdout. */
  stdout: number;
  onStart(program: ProcessIdentity): void;
}

/**
 * Gives the terminal to a program until it exits, and gives its exit code as a shell would. The program stays in this
 * process's group, so that Ctrl-Z suspends both and the shell's `fg` continues both.
 */
export async function runInForeground({ command, cwd, env, stdout, onStart }: ForegroundRequest): Promise<number> {
  const [program = '', ...args] = command;
  const ignore = () => {};
  const passOn = (signal: NodeJS.Signals) => child.kill(signal);
  for (const signal of FROM_KEYS) process.on(signal, ignore);
  for (const signal of PASSED_ON) process.on(signal, passOn);
  // Some programs take their folder from PWD.
  const child = spawn(program, args, { cwd, env: { ...env, PWD: cwd }, stdio: [0, stdout, 2] });
  const identity = child.pid === undefined ? undefined : identify(child.pid);
  if (identity) onStart(identity);
  // The handlers stay, so that a key that was meant for the program cannot cut short what the caller does next.
  await once(child, 'exit');
  return child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
}
