// Reads a host's settings files as far as they can be read, and words what is found in them.

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SETTINGS_FILE } from '../../../config/limits.ts';
import { isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import type { Format } from '../formats/format.ts';
import type { HostRegistration } from '../registrations.ts';

/** The tools without which a host cannot hand work over and get its result. */
export const NEEDED_TOOLS = ['delegate_task', 'ask_agent', 'wait_task'];

/** What is known of the machine on which a host will start errand. */
export interface HostMachine {
  env: Environment;
  /** The folder in which setup runs. */
  cwd: string;
  /** The folders from the top of its checkout down to `cwd`, whose project settings may apply. */
  projectFolders: string[];
  /** The folder under which administrators' files are found. It is `/` outside tests. */
  systemRoot: string;
  registration: HostRegistration;
  /** The command that errand's entry starts. */
  command: string[];
  /** Whether the host's idle sessions are to be woken. */
  wake: boolean;
}

/** One settings file. A file that is missing or broken sets nothing. */
export class HostSettings {
  readonly path: string;
  readonly #value: unknown;

  constructor(path: string, format: Format) {
    this.path = path;
    try {
      // Claude Code's list of projects can be many times the size of other settings. A named pipe would never end.
      const stats = statSync(path);
      const isReadable = stats.isFile() && stats.size <= 64 * SETTINGS_FILE.bytes;
      this.#value = isReadable ? format.parse(readFileSync(path, 'utf8').replace(/^\uFEFF/, '')) : undefined;
    } catch {
      this.#value = undefined;
    }
  }

  at(...keys: string[]): unknown {
    return valueAt(this.#value, ...keys);
  }

  /** Undefined if the setting is no list, which often differs in meaning from an empty one. */
  list(...keys: string[]): unknown[] | undefined {
    const value = this.at(...keys);
    return Array.isArray(value) ? value : undefined;
  }

  entries(...keys: string[]): [string, unknown][] {
    const value = this.at(...keys);
    return isRecord(value) ? Object.entries(value) : [];
  }

  /** Says that `setting` keeps errand from loading, if `applies`. */
  blocks(applies: unknown, setting: string, advice: string): string[] {
    return applies ? [`${setting} in ${this.path} keeps errand from loading. ${advice}`] : [];
  }

  /** Says that `setting` keeps errand from waking the host, if `applies`. */
  preventsWaking(applies: unknown, setting: string): string[] {
    const effect = 'keeps errand from waking an idle session, so agents are told to wait for their work';
    return applies ? [`${setting} in ${this.path} ${effect}.`] : [];
  }

  /** Says that `setting` hides these of errand's tools, if there are any. */
  hides(tools: string[], setting: string): string[] {
    return tools.length > 0 ? [`${setting} in ${this.path} switches off errand's ${tools.join(', ')}.`] : [];
  }

  /** Checks the two lists by which an entry picks some of its server's tools. */
  filteredTools(entry: string[], only: string, except: string): string[] {
    const [kept, dropped] = [this.list(...entry, only), this.list(...entry, except)];
    const missing = NEEDED_TOOLS.filter((tool) => kept && !kept.includes(tool));
    const excluded = NEEDED_TOOLS.filter((tool) => dropped?.includes(tool));
    return [...this.hides(missing, [...entry, only].join('.')), ...this.hides(excluded, [...entry, except].join('.'))];
  }
}

export function valueAt(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);
}

/** The files in a folder whose names end so, in the order of their names. */
export function filesIn(folder: string, ending: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => name.endsWith(ending))
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** The folder of an administrator's settings, which differs between Linux and macOS. */
export function systemFolder({ systemRoot }: HostMachine, names: { linux: string; darwin: string }): string {
  return process.platform === 'darwin'
    ? join(systemRoot, 'Library/Application Support', names.darwin)
    : join(systemRoot, 'etc', names.linux);
}

/** Matches a name against a pattern in which `*` stands for any text. */
export function matchesWildcard(pattern: unknown, name: string): boolean {
  if (typeof pattern !== 'string') return false;
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return name === first;
  let position = first.length;
  for (const part of rest) {
    const found = name.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return name.startsWith(first) && name.slice(position).endsWith(last);
}
