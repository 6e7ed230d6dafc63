// What the drivers share when they hand a conversation to a person.

import type { AttachContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { looksSecret } from '../../core/secrets.ts';
import type { Environment } from '../../core/settings.ts';
import { pick } from '../../processes/environment.ts';
import { at } from './fields.ts';
import { NO_KEY } from './launch-settings.ts';

/** The variables that say where a program keeps its conversations. */
const HOME_VARIABLE = /^(CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|XDG_DATA_HOME|OPENCODE_DB)$/;

/** Stored with a session, because the person's shell may not have the variables that the task's caller had. */
export function homeVariables(env: Environment): Record<string, string> {
  return pick(env, (name) => HOME_VARIABLE.test(name));
}

/**
 * The values that the variables `names` had for the task, and its context with those values. A session of an earlier
 * release has none stored, so the person's own hold.
 */
export function inTasksHome(task: AttachContext, names: string[]): { context: AttachContext; home: Environment } {
  const stored = at(task.session, 'home');
  const asText = (value: unknown) => (typeof value === 'string' ? value : undefined);
  const home = Object.fromEntries(isRecord(stored) ? names.map((name) => [name, asText(stored[name])]) : []);
  return { context: { ...task, env: { ...task.env, ...home } }, home };
}

export function secretsAmong(variables: Environment): string[] {
  return Object.keys(pick(variables, (name, value) => value !== NO_KEY && looksSecret(name, value)));
}
