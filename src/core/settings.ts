// The types of settings, as users write them and as a task holds them. They follow from `settings/table.ts`.

import type { Cluster, Destination } from './cluster/types.ts';
import type { JsonObject } from './json.ts';
import type { Duration } from './requests.ts';
import type { SettingPlace } from './settings/entry.ts';
import type { SETTINGS } from './settings/table.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The settings of one task, with every layer applied. Durations are in milliseconds. No setting holds a secret. */
export interface Settings extends WithDefault, WithoutDefault {
  max_processes: number;
}

/** What may be written in one place, such as an agent's entry or the user's file. */
export type OptionsAt<Place extends SettingPlace> = {
  -readonly [Key in keyof Table as Place extends Table[Key]['where'][number] ? NameOf<Key> : never]?: Written<Key>;
};

/** What one layer of settings says about a task. A layer is a call, an agent's entry, the environment or a file. */
export type Options = OptionsAt<'call' | 'env'>;

/** One entry under `agents`: what the agent is, and any settings for its tasks. */
export interface AgentSettings extends OptionsAt<'entry'> {}

/** An agent as the settings describe it. */
export interface AgentEntry extends StoredInAgent {
  name: string;
  driver: string;
  /** The agent that needs no configuration and that this agent is based on, such as `gemini`. */
  preset?: string;
}

/** An agent that its driver has found able to start, with its program and model decided. */
export interface Agent extends AgentEntry {
  can: { steer: boolean; resume: boolean };
  /** Whether the agent counts against `max_processes`. */
  isProcess: boolean;
  /** The agent reports no tool calls, so its whole turn counts as one tool call when files are measured. */
  opaque?: boolean;
  /** The agent reports its own cost, so a cost budget needs no price. */
  reportsCost?: boolean;
  /** Set when the agent works on another machine. */
  remote?: Destination;
  /** Set for a fallback whose own entry has an effort, which then replaces the task's. */
  effort?: Effort;
}

export type Effort = NonNullable<Settings['effort']>;

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cached_input?: number;
}

/** `${NAME}` in `env` and `headers` is read from the environment when the server starts, so no key is stored. */
export type McpServerEntry =
  { command: string[]; env?: Record<string, string> } | { url: string; headers?: Record<string, string> };

/** The `cluster` setting, as it is written. */
export type ClusterSettings = Pick<Cluster, 'address' | 'tls' | 'api_key_env'> & {
  namespace?: string;
  lost_after?: Duration;
};

/** What a value of each of the table's types looks like in a request or a file. */
export interface WrittenValues {
  name: string;
  text: string;
  prose: string;
  url: string;
  variable: string;
  path: string;
  'address part': string;
  choice: string;
  check: string | false;
  notifier: string | false;
  boolean: boolean;
  count: number;
  dollars: number;
  duration: Duration;
  names: string[];
  command: string[];
  list: string | string[];
  folders: string | string[];
  files: string | string[];
  'task names': string | string[];
  hosts: boolean | string[];
  schema: JsonObject;
  prices: Record<string, Price>;
  servers: Record<string, McpServerEntry>;
  agents: Record<string, AgentSettings>;
  cluster: ClusterSettings;
  retention: { age?: Duration; size?: number };
}

type Table = typeof SETTINGS;

type NameOf<Key extends keyof Table> = Table[Key] extends { name: infer Name extends string } ? Name : Key;

type Written<Key extends keyof Table> = Table[Key] extends { choices: readonly (infer Choice)[] }
  ? Choice
  : WrittenValues[Table[Key]['type']];

/** The types whose values a task holds in another form than they are written in. */
type StoredValues = { duration: number; list: string[]; folders: string[] };

type Stored<Key extends keyof Table> = Table[Key] extends { type: infer Type extends keyof StoredValues }
  ? StoredValues[Type]
  : Written<Key>;

/** The keys of the entries that have this shape. */
type KeysLike<Shape> = { [Key in keyof Table]: Table[Key] extends Shape ? Key : never }[keyof Table];

type InSettings = Exclude<keyof Table, KeysLike<{ storedIn: 'agent' | 'elsewhere' }>>;
type WithDefault = { [Key in Extract<InSettings, KeysLike<{ default: unknown }>>]: Stored<Key> };
type WithoutDefault = { [Key in Exclude<InSettings, KeysLike<{ default: unknown }>>]?: Stored<Key> };
type StoredInAgent = { [Key in KeysLike<{ storedIn: 'agent' }>]?: Written<Key> };
