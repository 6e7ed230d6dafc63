import { foldName, sameName, suggest } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import type { Driver } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import type { AgentEntry, AgentSettings } from '../../core/settings.ts';
import { REMOTE } from '../cluster/remote-agent.ts';
import type { Layers } from '../layers.ts';
import type { FileAgent, UnusableFile } from './subagent-files.ts';

/** What an agent's name means. Without a `base`, it means the default agent with these entries on top. */
export interface AgentDefinition {
  name: string;
  base: AgentEntry | undefined;
  /** The agent's own entry, followed by the entries of the agent that it is based on. */
  entries: AgentSettings[];
  /** Set if the name is that of a subagent file. */
  file?: FileAgent;
}

/** The agents that can be named in one place: those of the settings, those that always exist, and then `files`. */
export class AgentCatalog {
  readonly files: (FileAgent | UnusableFile)[];
  readonly #filesByName: Map<string, FileAgent | UnusableFile>;
  readonly #drivers: Driver[];
  readonly #presets: AgentEntry[];
  readonly #entries: [name: string, entry: AgentSettings][];

  constructor(configured: Layers['configured'], drivers: Driver[], files: AgentCatalog['files'] = []) {
    this.files = files;
    this.#filesByName = new Map(files.map((file) => [foldName(file.name), file]));
    this.#drivers = drivers;
    this.#presets = drivers.flatMap((driver) => driver.presets);
    this.#entries = configured.flatMap((layer) => Object.entries(layer.agents ?? {}));
  }

  find(name: string): AgentDefinition | undefined {
    const [spelled, entry] = this.#entries.find(([each]) => sameName(each, name)) ?? [];
    const preset = this.#preset(name);
    if (spelled === undefined || entry === undefined) {
      if (preset) return { name: preset.name, base: preset, entries: [] };
      if (sameName(name, MAIN)) return { name: MAIN, base: undefined, entries: [] };
      const file = this.fileNamed(name);
      return file && !('problem' in file) ? { name: file.name, base: undefined, entries: [], file } : undefined;
    }
    const driver = entry.driver ?? impliedDriver(entry, preset);
    if (driver === undefined) return { name: spelled, base: undefined, entries: [entry] };
    // For `driver: codex`, an entry named codex applies too, unless that entry gives the name to another driver.
    const inherited = this.#entries
      .filter(([each, other]) => other !== entry && sameName(each, driver))
      .filter(([each, other]) => sameName(other.driver ?? (isImpliedByName(each) ? each : ''), driver))
      .map(([, other]) => other);
    return { name: spelled, base: this.#base(spelled, driver), entries: [entry, ...inherited] };
  }

  require(name: string): AgentDefinition {
    const found = this.find(name);
    if (found) return found;
    const file = this.fileNamed(name);
    if (file && 'problem' in file) throw new ErrandError('agent_unavailable', cannotUse(file));
    const advice = name.includes('/')
      ? 'An agent of another project is reached with an ask.'
      : `${suggest(name, this.names())} Or leave \`agent\` out, for the default.`;
    throw new ErrandError('unknown_agent', `There is no agent named "${name}". ${advice}`);
  }

  /** The names that are worth offering. A stock subagent is only another name for the default agent. */
  names(): string[] {
    const files = this.files.filter((file) => file.source && !('problem' in file));
    const all = [...this.#entries.map(([name]) => name), ...[...this.#presets, ...files].map(({ name }) => name)];
    const folded = all.map(foldName);
    return all.filter((name, index) => folded.indexOf(foldName(name)) === index);
  }

  /** The subagent file that a name means. A file never replaces an agent of the settings, or one that always exists. */
  fileNamed(name: string): FileAgent | UnusableFile | undefined {
    const isTaken = sameName(name, MAIN) || this.#preset(name) || this.#entries.some(([each]) => sameName(each, name));
    return isTaken ? undefined : this.#filesByName.get(foldName(name));
  }

  /** Agents of one kind understand the same model names. */
  kindOf({ name, driver, preset }: AgentEntry): string {
    return preset ?? this.#preset(driver)?.name ?? name;
  }

  #base(name: string, driverName: string): AgentEntry {
    const preset = this.#preset(driverName);
    if (preset) return preset;
    const driver = this.#drivers.find((each) => sameName(each.name, driverName));
    if (driver) return { name, driver: driver.name };
    const known = new Set([...this.#presets, ...this.#drivers].map((each) => each.name));
    const advice = suggest(driverName, [...known]);
    throw new ErrandError('unknown_agent', `The agent ${name} has the unknown driver "${driverName}". ${advice}`);
  }

  #preset(name: string): AgentEntry | undefined {
    return this.#presets.find((preset) => sameName(preset.name, name));
  }
}

export function cannotUse({ name, problem }: UnusableFile): string {
  return `The agent "${name}" cannot be used: ${problem}`;
}

/** The driver of an entry that names none. */
function impliedDriver({ pool, command }: AgentSettings, preset: AgentEntry | undefined): string | undefined {
  if (pool) return REMOTE;
  if (preset && isImpliedByName(preset.name)) return preset.name;
  return command && 'command';
}

/**
 * People had entries with these names before errand had the presets, such as a `qwen` that only names a model. So an
 * entry means one of these presets only if its `driver` says so.
 */
function isImpliedByName(preset: string): boolean {
  return !['copilot', 'qwen'].some((name) => sameName(name, preset));
}
