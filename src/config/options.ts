import { posix } from 'node:path';
import { ACCESS_LEVELS } from '../core/access.ts';
import { isRecord, type JsonObject } from '../core/json.ts';
import type { CallOptions, TaskOptions } from '../core/requests.ts';
import type { Price, Settings } from '../core/settings.ts';
import { type Fields, namedMap, record } from './reading/records.ts';
import { serverUrl, variableName } from './reading/secrets.ts';
import type { Reader } from './reading/values.ts';
import { count, dollars, duration, flag, jsonObject, listOf, oneOf, text, word, words } from './reading/values.ts';

// The tables of keys. A new setting is one line here and one in its type; files, variables and calls then all read it.

/** What only a settings file or the environment may set. */
type StandingOptions = Partial<Pick<Settings, 'web_allow_private' | 'search_url' | 'prices'>>;

/** What one layer of settings says: a call, an agent's entry, the environment or a file. */
export type Options = CallOptions & StandingOptions;

/** Hermes Agent's names for the same settings. */
export const ALIASES = { max_concurrent_children: 'concurrency', max_spawn_depth: 'max_depth' };

/** These send data elsewhere or grant rights, so no agent's call may set them. */
export const USER_ONLY = [
  'base_url',
  'api_key_env',
  'sandbox',
  'env_allow',
  'worktree_setup',
  'worktree_root',
] as const;

/** The settings that say what a worktree holds when its task starts. */
export const WORKTREE_CONTENTS = ['worktree_dependencies', 'worktree_include', 'worktree_setup'] as const;

/** From the loosest to the strictest. */
export const SANDBOX_MODES = ['off', 'auto', 'required'] as const;

/** `true` would be the command of that name, a check that cannot fail. */
const check: Reader<string | false> = (value, place) => {
  if (typeof value !== 'boolean') return text(value, place);
  return value && place.expected('a shell command, such as "npm test"', value);
};

/** As JSON, a zod schema and its like look like a JSON Schema that anything matches. */
const jsonSchema: Reader<JsonObject> = (value, place) =>
  typeof Object(value).safeParse === 'function' || (isRecord(value) && Object.hasOwn(value, 'jsonSchema'))
    ? place.fail(`${place.name} must be a plain JSON Schema. For zod, pass z.toJSONSchema(schema).`)
    : jsonObject(value, place);

const dependencyFolders: Reader<string[]> = (value, place) => {
  if (typeof value === 'boolean') return value ? ['auto'] : [];
  const names = words(value, place);
  if (names.length === 1 && /^(none|false|off)$/i.test(names[0] ?? '')) return [];
  return names.map((name) => {
    const folder = /^(auto|true)$/i.test(name) ? 'auto' : posix.normalize(name).replace(/(?<=.)\/$/, '');
    const isOutside = /^(\/|~(\/|$)|\.\.?(\/|$))/.test(folder);
    return isOutside
      ? place.expected('auto, none, or folders inside the repository, named from its top', name)
      : folder;
  });
};

/** A relative path would mean another folder for each caller. */
const fullPath: Reader<string> = (value, place) => {
  const path = word(value, place);
  return /^(\/|~(\/|$))/.test(path) ? path : place.expected('a path that starts with / or ~/', path);
};

export const TASK_OPTIONS: Fields<TaskOptions> = {
  agent: word,
  model: word,
  base_url: serverUrl,
  api_key_env: variableName,
  cwd: word,
  access: oneOf(ACCESS_LEVELS),
  worktree: flag,
  worktree_dependencies: dependencyFolders,
  worktree_include: listOf(word),
  worktree_setup: text,
  worktree_root: fullPath,
  verify: check,
  verify_rounds: count(0),
  output_schema: jsonSchema,
  inactivity: duration,
  tool_inactivity: duration,
  ceiling: duration,
  startup: duration,
  max_iterations: count(1),
  max_tokens: count(1),
  max_cost_usd: (value, place) => dollars(value, place) || place.expected('more than zero', value),
};

export const BATCH_OPTIONS: Fields<Omit<CallOptions, keyof TaskOptions>> = {
  concurrency: count(1),
  subagent: word,
  max_depth: count(0),
  max_hops: count(0),
  max_tree_tasks: count(0),
  sandbox: oneOf(SANDBOX_MODES),
  env_allow: words,
};

export const CALL_OPTIONS: Fields<CallOptions> = { ...TASK_OPTIONS, ...BATCH_OPTIONS };

const priceFields = record<Price>({ input: dollars, output: dollars, cached_input: dollars });

const price: Reader<Price> = (value, place) => {
  const { input, output, ...rest } = priceFields(value, place);
  if (input !== undefined && output !== undefined) return { input, output, ...rest };
  return place.fail(`${place.name} needs both input and output, in US dollars for a million tokens.`);
};

export const STANDING_OPTIONS: Fields<StandingOptions> = {
  web_allow_private: (value, place) =>
    typeof value !== 'object' && /^(true|false|yes|no|on|off|0|1)$/i.test(String(value))
      ? flag(value, place)
      : words(value, place),
  search_url: serverUrl,
  prices: (value, place) => namedMap(price)(typeof value === 'string' ? jsonObject(value, place) : value, place),
};
