import { looksSecret } from '../core/secrets.ts';
import type { Environment } from '../core/settings.ts';
import { MARKER } from './marks.ts';
import { socketOf } from './scratch.ts';

const TASK_VARIABLES = ['ERRAND_TASK_ID', 'ERRAND_SOCKET', MARKER];

export function taskVariables(taskId: string, marker: string): Record<string, string> {
  return { ERRAND_TASK_ID: taskId, ERRAND_SOCKET: socketOf(taskId), [MARKER]: marker };
}

export function withoutTaskVariables(env: Environment): Record<string, string> {
  return pick(env, (name) => !TASK_VARIABLES.includes(name));
}

/** A trailing `*` in an allowed name matches any ending. `alsoSecret` lists secrets that have ordinary names. */
export function withoutSecrets(
  env: Environment,
  allowed: string[],
  alsoSecret: readonly string[] = [],
): Record<string, string> {
  const isAllowed = (name: string) =>
    allowed.some((pattern) => (pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern));
  return pick(env, (name, value) => !(looksSecret(name, value) || alsoSecret.includes(name)) || isAllowed(name));
}

export function pick(env: Environment, keep: (name: string, value: string) => boolean): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (value !== undefined && keep(name, value)) kept[name] = value;
  }
  return kept;
}
