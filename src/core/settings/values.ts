// What the settings table says about values: their defaults, their stored form, and which of two is the narrower.

import { parseDuration } from '../duration.ts';
import type { Options, Settings } from '../settings.ts';
import type { TaskSpec } from '../task.ts';
import {
  ALL_SETTINGS,
  byName,
  choicesOf,
  DROPPED,
  NARROWED,
  type NamedSetting,
  narrowingOf,
  STORED,
  valueIn,
} from './lists.ts';

/** Takes each setting from the first layer that has it, or else from its default. */
export function resolveSettings(layers: Options[], maxProcesses: number): Settings {
  const given = byName(STORED, (setting) => storedValue(setting, valueIn(layers, setting)));
  // Prices are the exception: every layer adds its models to those of the layers below.
  const prices = Object.assign({}, ...layers.map((layer) => layer.prices).reverse());
  return withDefaults({ ...given, prices, max_processes: maxProcesses });
}

/** A spec that an earlier release stored lacks every setting that was added later. This fills in their defaults. */
export function withDefaultSettings(spec: TaskSpec): TaskSpec {
  return { ...spec, settings: withDefaults(spec.settings) };
}

function withDefaults(given: Partial<Settings>): Settings {
  const settings: Record<string, unknown> = { ...given };
  for (const setting of STORED) settings[setting.name] ??= defaultOf(setting, settings);
  return settings as Partial<Settings> as Settings;
}

/** The default in its stored form. `others` are the settings that it may be a multiple of. */
function defaultOf(setting: NamedSetting, others: object = {}): unknown {
  const multiple = multipleOf(setting);
  if (multiple) return multiple.times * Reflect.get(others, multiple.of);
  // A list or an object is copied, so that no task can change the table.
  const value = typeof setting.default === 'object' ? structuredClone(setting.default) : setting.default;
  return storedValue(setting, value);
}

/** Set if the setting's default is a multiple of another setting. */
export function multipleOf({ default: value }: NamedSetting): { times: number; of: string } | undefined {
  return typeof value === 'object' && 'times' in value ? { times: value.times, of: value.of } : undefined;
}

function storedValue({ name, type }: NamedSetting, written: unknown): unknown {
  if (written === undefined) return undefined;
  if (type === 'duration') return parseDuration(written as string | number, name);
  return type === 'list' || type === 'folders' ? [written].flat() : written;
}

/** Whether a value from a layer says no more than the default does. */
export function isDefault(setting: NamedSetting, written: unknown): boolean {
  if (written === undefined) return true;
  return !multipleOf(setting) && isSame(storedValue(setting, written), defaultOf(setting));
}

/** Turns some of a task's settings back into a layer. By default, these are the limits and rights that it hands on. */
export function asLayer(settings: Settings, which = NARROWED): Options {
  return byName(which, (setting) => {
    const value = valueIn([settings], setting);
    // A value that only followed from another setting goes on following that setting.
    if (multipleOf(setting) && value === defaultOf(setting, settings)) return undefined;
    return setting.type === 'duration' && value !== undefined ? `${value}ms` : value;
  });
}

/** The settings that belong to a task's own piece of work, as a layer. */
export function ownWorkLayer({ settings, worktree, verify, outputSchema }: TaskSpec): Options {
  return { ...asLayer(settings, DROPPED), worktree, verify, output_schema: outputSchema };
}

/** Whether a stored value goes beyond a limit, by the setting's narrowing rule. */
export function exceeds(setting: NamedSetting, value: unknown, limit: unknown): boolean {
  return !isSame(narrowTo(setting, value, limit), value);
}

/** As much of a stored value as the limit allows. `undefined` stands for an unlimited value. */
export function narrowTo(setting: NamedSetting, value: unknown, limit: unknown): unknown {
  if (value === undefined || limit === undefined) return value ?? limit;
  const rank = (choice: unknown) => choicesOf(setting).indexOf(String(choice));
  switch (narrowingOf(setting)?.narrow ?? 'same') {
    case 'lower':
      return Math.min(Number(value), Number(limit));
    case 'earlier':
      return rank(value) < rank(limit) ? value : limit;
    case 'later':
      return rank(value) > rank(limit) ? value : limit;
    case 'subset':
      return intersection(value, limit);
    case 'same':
      return limit;
  }
}

/** Each side is a list, or `true` for everything, or `false` for nothing. */
function intersection(first: unknown, second: unknown): unknown {
  if (!Array.isArray(first)) return first && second;
  if (!Array.isArray(second)) return second && first;
  return first.filter((item) => second.includes(item));
}

/**
 * The keys in one section of a project's file that the user must accept. Without `user`, these are all the keys that
 * could need trust, whatever the user's own settings come to say.
 */
export function keysNeedingTrust(section: object, user?: Options): string[] {
  const needsTrust = (setting: NamedSetting): boolean => {
    const value = valueIn([section], setting);
    if (value === undefined) return false;
    if (setting.needsTrust === true) return Array.isArray(value) ? value.length > 0 : Boolean(value);
    if (setting.needsTrust !== 'if wider') return false;
    const allowed = user ? (valueIn([user], setting) ?? setting.default) : narrowestValue(setting);
    return exceeds(setting, storedValue(setting, value), storedValue(setting, allowed));
  };
  return ALL_SETTINGS.filter(needsTrust).map(({ name }) => name);
}

function narrowestValue(setting: NamedSetting): unknown {
  const comparison = narrowingOf(setting)?.narrow;
  if (comparison === 'earlier') return choicesOf(setting).at(0);
  if (comparison === 'later') return choicesOf(setting).at(-1);
  return comparison === 'lower' ? 0 : false;
}

function isSame(first: unknown, second: unknown): boolean {
  return JSON.stringify(first) === JSON.stringify(second);
}
