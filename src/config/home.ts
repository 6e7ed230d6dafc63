import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Environment } from '../core/settings.ts';

/** Where errand keeps the user's settings, the project list and the store. */
export function errandHome(env: Environment): string {
  return env.ERRAND_HOME ? resolve(env.ERRAND_HOME) : join(env.HOME || homedir(), '.errand');
}
