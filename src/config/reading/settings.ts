// A reader for each type of the settings table, and from those a reader for each place where settings are written.

import { posix } from 'node:path';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { DESKTOP } from '../../core/notification.ts';
import type { Setting } from '../../core/settings/entry.ts';
import { byName, type NamedSetting, settingsAt } from '../../core/settings/lists.ts';
import type { AgentSettings, McpServerEntry, Price, WrittenValues } from '../../core/settings.ts';
import { clusterSettings } from '../cluster.ts';
import { type Fields, isOmitted, namedMap, record, type Spelling } from './records.ts';
import { commandLine, commandWords, serverUrl, urlTemplate, variableName, variables } from './secrets.ts';
import {
  bytes,
  count,
  dollars,
  duration,
  durationOrZero,
  embeddedJson,
  flag,
  jsonObject,
  listOf,
  oneOf,
  plainJson,
  type Reader,
  text,
  word,
  words,
} from './values.ts';

/** Reads an object whose keys are these settings and the `other` fields. `T` is the type that they make up. */
export function settingsRecord<T>(
  settings: NamedSetting[],
  { other = {}, ...spelling }: { other?: Partial<Fields<T>> } & Pick<Spelling, 'ignored' | 'misplaced'> = {},
): Reader<Partial<T>> {
  const namesWith = (mark: keyof Setting) => settings.filter((setting) => setting[mark]).map(({ name }) => name);
  return record({ ...other, ...byName(settings, readerOf) } as Fields<T>, {
    ...spelling,
    aliases: Object.fromEntries(settings.flatMap(({ name, aliases = [] }) => aliases.map((alias) => [alias, name]))),
    mayBeEmpty: namesWith('mayBeEmpty'),
    zeroMeansUnset: namesWith('zeroMeansUnset'),
  });
}

export function readerOf(setting: Setting): Reader<unknown> {
  if (setting.type === 'count') return count(setting.min);
  if (setting.type === 'duration') return setting.min === 0 ? durationOrZero : duration;
  if (setting.type === 'choice') return oneOf(setting.choices);
  return READERS[setting.type];
}

/** A goal, a context or a message. Models often send these as a list or an object. */
export const prose: Reader<string> = (value, position) => {
  if (!position.origin.fromModel || typeof value !== 'object') return text(value, position);
  const isLines = Array.isArray(value) && value.every((line) => typeof line === 'string');
  return isLines ? value.join('\n') : JSON.stringify(plainJson(value, position));
};

/** The name of a project or of an agent. */
export const addressPart: Reader<string> = (value, position) => {
  const name = word(value, position);
  return /^[^/,]{1,100}$/.test(name) ? name : position.expected('a short name without "/" or ","', name);
};

/** A relative path is refused, because it would mean a different folder for each caller. */
const fullPath: Reader<string> = (value, position) => {
  const path = word(value, position);
  return /^(\/|~(\/|$))/.test(path) ? path : position.expected('a path that starts with / or ~/', path);
};

/** `true` is refused, because it would run the command of that name, which is a check that cannot fail. */
const check: Reader<string | false> = (value, position) => {
  if (value === true) return position.expected('a shell command, such as "npm test"', value);
  return value === false ? false : text(value, position);
};

/** Run as a command, `true` or `off` would tell nobody anything, so each is read as the switch that it looks like. */
const notifier: Reader<string | false> = (value, position) => {
  const command = text(value, position).trim();
  if (/^(true|yes|on|desktop)$/i.test(command)) return DESKTOP;
  return /^(false|no|off|none|)$/i.test(command) ? false : command;
};

const positiveDollars: Reader<number> = (value, position) =>
  dollars(value, position) || position.expected('more than zero', value);

/** Names that may hold a comma, so they are never split. Models often send the list as JSON text. */
const wholeNames: Reader<string[]> = (value, position) => {
  const isJson = typeof value === 'string' && value.startsWith('["');
  return listOf(word)(isJson ? embeddedJson(value, position) : value, position);
};

const dependencyFolders: Reader<string[]> = (value, position) => {
  if (typeof value === 'boolean') return value ? ['auto'] : [];
  const names = words(value, position);
  if (names.length === 1 && /^(none|false|off)$/i.test(names[0] ?? '')) return [];
  return names.map((name) => {
    const folder = /^(auto|true)$/i.test(name) ? 'auto' : posix.normalize(name).replace(/(?<=.)\/$/, '');
    const isOutside = /^(\/|~(\/|$)|\.\.?(\/|$))/.test(folder);
    if (isOutside) position.expected('auto, none, or folders inside the repository, named from its top', name);
    return folder;
  });
};

const hosts: Reader<boolean | string[]> = (value, position) => {
  const isFlag = typeof value !== 'object' && /^(true|false|yes|no|on|off|0|1)$/i.test(String(value));
  return isFlag ? flag(value, position) : words(value, position);
};

/** A schema object of zod or of the AI SDK is refused, because as JSON it looks like a schema that anything matches. */
const jsonSchema: Reader<JsonObject> = (value, position) => {
  const isZod = typeof Object(value).safeParse === 'function';
  const isWrapped = isRecord(value) && Object.hasOwn(value, 'jsonSchema');
  if (!isZod && !isWrapped) return jsonObject(value, position);
  return position.fail(`${position.name} must be a plain JSON Schema. For zod, pass z.toJSONSchema(schema).`);
};

const priceFields = record<Price>({ input: dollars, output: dollars, cached_input: dollars });

const price: Reader<Price> = (value, position) => {
  const { input, output, ...rest } = priceFields(value, position);
  if (input !== undefined && output !== undefined) return { input, output, ...rest };
  return position.fail(`${position.name} needs both input and output, in US dollars for a million tokens.`);
};

const prices: Reader<Record<string, Price>> = (value, position) =>
  namedMap(price)(typeof value === 'string' ? jsonObject(value, position) : value, position);

const serverFields = record(
  { command: commandLine, args: commandWords, env: variables, url: urlTemplate, headers: variables },
  { ignored: ['type'] },
);

/** Also reads the `command` and `args` form that other MCP hosts use, so that an entry can be pasted. */
const mcpServer: Reader<McpServerEntry> = (value, position) => {
  const { command, args, env, url, headers } = serverFields(value, position);
  if (command && !url && !headers) return { command: [...command, ...(args ?? [])], ...(env && { env }) };
  if (url && !command && !args && !env) return { url, ...(headers && { headers }) };
  return position.fail(`${position.name} needs either a command (with any env) or a url (with any headers).`);
};

const agents: Reader<Record<string, AgentSettings>> = (value, position) => {
  const entries = namedMap((entry, at) => (isOmitted(entry) ? {} : agentEntry(entry, at)))(value, position);
  for (const name of Object.keys(entries)) addressPart(name, position.at(name));
  return entries;
};

/** The readers of the types that take no parameter from their entry. */
const READERS: Fields<Omit<WrittenValues, 'count' | 'duration' | 'choice'>> = {
  name: word,
  text,
  prose,
  url: serverUrl,
  variable: variableName,
  path: fullPath,
  'address part': addressPart,
  check,
  notifier,
  boolean: flag,
  dollars: positiveDollars,
  names: words,
  command: commandLine,
  list: listOf(word),
  folders: dependencyFolders,
  files: wholeNames,
  'task names': wholeNames,
  hosts,
  schema: jsonSchema,
  prices,
  servers: namedMap(mcpServer),
  agents,
  cluster: clusterSettings,
  retention: record({ age: duration, size: bytes }),
};

const agentEntry = settingsRecord<AgentSettings>(settingsAt('entry'));
