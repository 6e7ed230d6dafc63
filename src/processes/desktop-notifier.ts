import type { Environment } from '../core/settings.ts';
import { findProgram } from './programs.ts';

export const NO_DESKTOP_NOTIFIER =
  '`notify: desktop` needs notify-send, which is not on the PATH. Install libnotify, or set `notify` to a command.';

/** The program that shows notifications on this machine's desktop. */
export function findDesktopNotifier(env: Environment, platform = process.platform): string | undefined {
  return platform === 'darwin' ? '/usr/bin/osascript' : findProgram('notify-send', { env, cwd: '/' });
}
