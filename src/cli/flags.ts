import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../core/duration.ts';
import type { CallOptions } from '../core/requests.ts';
import type { SettingGroup } from '../core/settings/entry.ts';
import { CALL_SETTINGS, choicesOf, jsonFormOf, type NamedSetting } from '../core/settings/lists.ts';
import { SETTINGS } from '../core/settings/table.ts';

/** What every command that starts work takes. The settings are named as in a request, so they pass straight on. */
export interface SubmitFlags extends Omit<CallOptions, 'output_schema'> {
  output_schema?: string;
  detach?: boolean;
  /** In milliseconds. */
  wait?: number;
  trust?: boolean;
  id?: string;
}

export interface ContextFlags {
  context?: string;
  context_file?: string;
}

const HEADINGS: Partial<Record<SettingGroup, string>> = {
  who: 'Who works:',
  rights: 'Where, and with what rights:',
  worktree: 'Worktree:',
  checks: 'Checks:',
  limits: 'Limits:',
  person: 'Reaching you:',
};

/** What `--help` calls the value of a flag, unless the setting's entry spells its flag out. */
const VALUE_NAMES: Partial<Record<NamedSetting['type'], string>> = {
  count: 'n',
  dollars: 'amount',
  variable: 'name',
  path: 'dir',
  check: 'command',
  notifier: 'command',
};

/** A flag whose value is kept under the name of a request's field, such as `max_tokens` for `--max-tokens`. */
class RequestFlag extends Option {
  #field = this.name().replaceAll('-', '_');

  override attributeName(): string {
    return this.#field;
  }

  keptUnder(field: string): this {
    this.#field = field;
    return this;
  }
}

export function addSubmitFlags(command: Command, { except = [] }: { except?: string[] } = {}): Command {
  const flags = [...commandFlags(), ...CALL_SETTINGS.flatMap(settingFlags), machineSettingFlag()];
  for (const flag of flags) if (!except.includes(flag.name())) command.addOption(flag);
  return command;
}

export function addContextFlags(command: Command): Command {
  return command
    .addOption(new RequestFlag('--context <text>', SETTINGS.context.help))
    .addOption(new RequestFlag('--context-file <file>', 'the same, from a file; - is stdin').conflicts('context'));
}

export function waitFlag(): Option {
  return new Option('--wait <duration>', 'give up waiting after this long; the work goes on').argParser(
    toMilliseconds('--wait'),
  );
}

export function toMilliseconds(flag: string): (value: string) => number {
  return (value) => parseDuration(value, flag);
}

function toNumber(value: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(value)) throw new InvalidArgumentError('Expected a number.');
  return Number(value);
}

export function toCount(value: string): number {
  if (!/^0*[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(value);
}

function commandFlags(): Option[] {
  return [
    new RequestFlag('--detach', 'return at once, with the ids').conflicts('wait'),
    waitFlag(),
    new RequestFlag('--id <key>', 'a second call with this key starts nothing, and gets the same tasks'),
    new RequestFlag('--trust', "trust the folder and its project file's sensitive keys, this once"),
  ].map((flag) => flag.helpGroup('This command:'));
}

/** A setting's own flag, and a hidden flag for each alias. */
function settingFlags(setting: NamedSetting): Option[] {
  const { name, type, aliases = [], help, group } = setting;
  const value = type === 'boolean' ? '' : ` <${VALUE_NAMES[type] ?? type}>`;
  const spell = (words: string) => `--${words.replaceAll('_', '-')}${value}`;
  const flags = [
    new RequestFlag(setting.flag ?? spell(name), help),
    ...aliases.map((alias) => new RequestFlag(spell(alias)).hideHelp()),
    ...(setting.default === true ? [new RequestFlag(spell(`no_${name}`), 'switch that off')] : []),
  ];
  return flags.map((flag) => withParser(flag.keptUnder(name), setting).helpGroup(HEADINGS[group] ?? 'Options:'));
}

/** A flag only turns its text into the setting's JSON. The planner checks the value, as it does for every caller. */
function withParser(flag: RequestFlag, setting: NamedSetting): RequestFlag {
  if (setting.type === 'path') return flag.argParser(toFullPath);
  if (setting.type === 'files') return flag.argParser(toFullPaths);
  switch (jsonFormOf(setting)) {
    case 'integer':
    case 'number':
      return flag.argParser(toNumber);
    case 'strings':
    case 'string or strings':
      return flag.argParser(toList);
    case 'choice':
      return flag.choices(setting.flagChoices ?? choicesOf(setting));
    default:
      return flag;
  }
}

/** People expect this flag, so it exists only to say where the setting belongs. */
function machineSettingFlag(): Option {
  return new RequestFlag('--max-processes <n>').hideHelp().argParser(() => {
    throw new InvalidArgumentError(
      "It holds for the whole machine: set max_processes in config.yaml, in errand's home.",
    );
  });
}

export function toList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').flatMap((item) => item.trim() || [])];
}

function toFullPaths(value: string, earlier: string[] = []): string[] {
  return [...earlier, toFullPath(value)];
}

function toFullPath(value: string): string {
  return value.startsWith('~') ? value : resolve(value);
}
