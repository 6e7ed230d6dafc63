import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { homedir } from 'node:os';
import { DESKTOP, type Notification } from '../../core/notification.ts';
import { safeJson } from '../../core/safe-text.ts';
import type { Environment } from '../../core/settings.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import { waitAtMost } from '../../processes/run-shell.ts';
import { desktopCommand } from './desktop.ts';

const TIME_LIMIT_MS = 30_000;
const KEPT_ERROR_LENGTH = 1000;
/** How long a failed command's last output may take to arrive. */
const DRAIN_MS = 200;

/** Runs the value of `notify` for one notification. Rejects with the cause if it fails or takes too long. */
export async function send(
  notify: string,
  notification: Notification,
  env: Environment,
  timeLimitMs = TIME_LIMIT_MS,
): Promise<void> {
  const [program = '', ...args] = notify === DESKTOP ? desktopCommand(notification, env) : ['/bin/sh', '-c', notify];
  // The command has no sandbox. In a task's folder, it could come to run a script that an agent has rewritten.
  const cwd = env.HOME || homedir();
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ['pipe', 'ignore', 'pipe'] });
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    errors = (errors + text).slice(-KEPT_ERROR_LENGTH);
  });
  // A command need not read its input.
  child.stdin.on('error', () => {}).end(`${safeJson(notification)}\n`);

  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // It has only just exited. A throw here would end the notifier, and leave its other commands with no time limit.
    }
  }, timeLimitMs);
  const [code, signal] = await once(child, 'exit').finally(() => clearTimeout(timer));
  if (code === 0) return;
  if (!child.stderr.closed) await waitAtMost(DRAIN_MS, once(child.stderr, 'close'));
  const ending = isLate
    ? `was ended after ${formatDuration(timeLimitMs)}`
    : `ended with ${signal ?? `exit code ${code}`}`;
  throw new Error(`\`${oneLine(notify, 200)}\` ${ending}. ${errors}`.trim());
}
