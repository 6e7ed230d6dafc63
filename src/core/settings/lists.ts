// The settings table as the rest of the code reads it: which entries belong together, and what JSON each accepts.

import type { Narrowing, Setting, SettingPlace } from './entry.ts';
import { SETTINGS } from './table.ts';

/** An entry of the table, with the name that users write. */
export type NamedSetting = Setting & { name: string };

export const ALL_SETTINGS: NamedSetting[] = Object.entries<Setting>(SETTINGS).map(([key, entry]) => ({
  ...entry,
  name: entry.name ?? key,
}));

export const CALL_SETTINGS = settingsAt('call');

/** The settings of a call that only a person or a program may set. */
export const USER_ONLY = CALL_SETTINGS.filter((setting) => !setting.agentMaySet);

/** The fields of `Settings`. */
export const STORED = ALL_SETTINGS.filter(isStoredInSettings);

/** The settings in which a child never has more than its parent. */
export const NARROWED = STORED.filter((setting) => narrowingOf(setting));

/**
 * The narrowed settings that an agent may ask for. An agent that asks for too much is held to the limit and warned.
 * `access` is not among them, because a request for too much access is refused.
 */
export const LIMITS = NARROWED.filter(({ name, agentMaySet }) => agentMaySet && name !== 'access');

/** These hold for a whole tree of tasks, so they follow an ask into another project. */
export const TREE_LIMITS = NARROWED.filter((setting) => narrowingOf(setting)?.ask === 'inherited');

/** The settings that a child takes over from its parent's call. */
export const COPIED = CALL_SETTINGS.filter((setting) => setting.child === 'copy');

/** The settings that belong to one piece of work, such as its check. A resume keeps them, and a child does not. */
export const DROPPED = CALL_SETTINGS.filter((setting) => setting.child === 'drop');

/** The only settings that a request to a worker carries, and that a worker accepts. */
const TRAVELLING = CALL_SETTINGS.filter(
  (setting) => setting.travels ?? (setting.agentMaySet && isStoredInSettings(setting)),
);

/** The `limits` of a request to a worker. */
export const TRAVELLING_LIMITS = TRAVELLING.filter((setting) => narrowingOf(setting));

/** The `checks` of a request to a worker, which hold all travelling settings that are not limits. */
export const TRAVELLING_CHECKS = TRAVELLING.filter((setting) => !narrowingOf(setting));

export function settingsAt(place: SettingPlace): NamedSetting[] {
  return ALL_SETTINGS.filter(({ where }) => where.includes(place));
}

export function narrowingOf({ child }: Setting): Narrowing | undefined {
  return typeof child === 'object' ? child : undefined;
}

export function choicesOf(setting: Setting): readonly string[] {
  return setting.type === 'choice' ? setting.choices : [];
}

function isStoredInSettings({ storedIn = 'settings' }: Setting): boolean {
  return storedIn === 'settings';
}

/** The JSON that a call gives for a setting. Flags, schemas and the library's types need to know no more than this. */
export type JsonForm =
  'string' | 'strings' | 'string or strings' | 'choice' | 'boolean' | 'integer' | 'number' | 'duration' | 'object';

const JSON_FORMS: Record<Setting['type'], JsonForm> = {
  name: 'string',
  text: 'string',
  prose: 'string',
  url: 'string',
  variable: 'string',
  path: 'string',
  check: 'string',
  notifier: 'string',
  'address part': 'string',
  names: 'strings',
  hosts: 'strings',
  command: 'strings',
  list: 'string or strings',
  folders: 'string or strings',
  files: 'string or strings',
  'task names': 'string or strings',
  choice: 'choice',
  boolean: 'boolean',
  count: 'integer',
  dollars: 'number',
  duration: 'duration',
  schema: 'object',
  prices: 'object',
  servers: 'object',
  agents: 'object',
  cluster: 'object',
  retention: 'object',
};

export function jsonFormOf({ type }: Setting): JsonForm {
  return JSON_FORMS[type];
}

/** An object with one property for each of these settings, such as its reader or its schema. */
export function byName<Value>(settings: NamedSetting[], make: (setting: NamedSetting) => Value): Record<string, Value> {
  return Object.fromEntries(settings.map((setting) => [setting.name, make(setting)]));
}

/** The value that the first of these layers gives the setting. */
export function valueIn(layers: object[], { name }: NamedSetting): unknown {
  return layers.map((layer): unknown => Reflect.get(layer, name)).find((value) => value !== undefined);
}

/** The values that a layer gives these settings. */
export function only<Layer extends object>(layer: Layer, settings: NamedSetting[]): Partial<Layer> {
  const present = settings.filter((setting) => valueIn([layer], setting) !== undefined);
  return byName(present, (setting) => valueIn([layer], setting)) as Partial<Layer>;
}

/** A copy of a layer that says nothing about these settings. */
export function without<Layer extends object>(layer: Layer, settings: NamedSetting[]): Partial<Layer> {
  const rest = { ...layer };
  for (const { name } of settings) Reflect.deleteProperty(rest, name);
  return rest;
}
