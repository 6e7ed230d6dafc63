import { sameName, suggest } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import type { AgentSettings } from '../../config/settings-keys.ts';
import type { Driver } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import type { AgentEntry } from '../../core/settings.ts';
import type { Layers } from '../layers.ts';
import { REMOTE } from '../remote/destination.ts';

/** What a name means. With no `base`, it is the default agent with these entries on top. */
export interface Definition {
  name: string;
  base: AgentEntry | undefined;
  /** The most specific first: its own entry, then what the settings say about the agent that it is based on. */
  entries: AgentSettings[];
}

/** The agents that can be named in one place: those of the settings files, and those that always exist. */
export class Roster {
  readonly #drivers: Driver[];
  readonly #presets: AgentEntry[];
  readonly #entries: [name: string, entry: AgentSettings][];

  constructor(standing: Layers['standing'], drivers: Driver[]) {
    this.#drivers = drivers;
    this.#presets = drivers.flatMap((driver) => driver.presets);
    this.#entries = standing.flatMap((layer) => Object.entries(layer.agents ?? {}));
  }

  find(name: string): Definition | undefined {
    const [spelled, entry] = this.#entries.find(([each]) => sameName(each, name)) ?? [];
    const preset = this.#preset(name);
    if (spelled === undefined || entry === undefined) {
      if (preset) return { name: preset.name, base: preset, entries: [] };
      return sameName(name, MAIN) ? { name: MAIN, base: undefined, entries: [] } : undefined;
    }
    const driver = entry.driver ?? (entry.pool && REMOTE) ?? preset?.name ?? (entry.command && 'command');
    if (driver === undefined) return { name: spelled, base: undefined, entries: [entry] };
    const inherited = this.#entries
      .filter(([each, other]) => other !== entry && sameName(each, driver) && sameName(other.driver ?? each, driver))
      .map(([, other]) => other);
    return { name: spelled, base: this.#base(spelled, driver), entries: [entry, ...inherited] };
  }

  require(name: string): Definition {
    const found = this.find(name);
    if (found) return found;
    const known = new Set([...this.#entries.map(([each]) => each), ...this.#presets.map((preset) => preset.name)]);
    const advice = name.includes('/')
      ? 'An agent of another project is reached with an ask.'
      : `${suggest(name, [...known])} Or leave \`agent\` out, for the default.`;
    throw new ErrandError('unknown_agent', `There is no agent named "${name}". ${advice}`);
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
