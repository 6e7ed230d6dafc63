// What an entry of the settings table says. `table.ts` holds the entries.

/**
 * One setting or task field. `needsTrust`, `agentMaySet` and `child` have no default, so the compiler asks for them.
 */
export type Setting = Description & TypeAndInheritance;

interface Description {
  /** The name that users write, where that differs from the entry's key. */
  name?: string;
  /** Other names, which also work as flags and as environment variables. */
  aliases?: readonly string[];
  /** As a user would write it, or as a multiple of a setting that comes earlier in the table. */
  default?: string | number | boolean | readonly string[] | Record<string, never> | { times: number; of: string };
  /** An empty list means "none". For other settings it means "not set". */
  mayBeEmpty?: true;
  /** Models set this limit to 0 when they mean no limit, so in a tool call 0 means "not set". */
  zeroMeansUnset?: true;

  /** The heading that it stands under in `--help` and in the manual. */
  group: SettingGroup;
  /** One line, for `--help`. */
  help: string;
  /** Markdown for the manual and for the library's doc comments, where `help` does not say enough on its own. */
  doc?: string;
  /** What the manual gives as the default, where errand works the default out. */
  defaultDoc?: string;

  where: readonly SettingPlace[];
  /** Such as `--cwd <dir>`. Without this, the flag follows from the name and the type. */
  flag?: string;
  /** The order in which `--help` lists the choices, where that differs from `choices`. */
  flagChoices?: readonly string[];
  /**
   * Lists the setting in the schema of `delegate_task`, and perhaps in those of `ask_agent` and of a batch's task. A
   * tool accepts unlisted settings too, but every listed one takes up room in each model's context.
   */
  tool?: { description?: string; alsoIn?: readonly ('ask' | 'task')[] };

  /**
   * Whether the user must accept this key before a project's file may set it. `if wider` asks only for a value that is
   * wider than the user's own, and needs a narrowing rule. `own rule` is checked by the code that uses the setting.
   */
  needsTrust: boolean | 'if wider' | 'own rule';
  /** False for anything that sends data elsewhere or grants rights: only a person or a program may ask for that. */
  agentMaySet: boolean;
  /** A copied value describes one repository, so it does not reach a task in another repository. */
  perRepository?: true;
  /**
   * Whether a request to a worker carries the setting. By default it does if an agent may set it in a call and it is
   * stored in `settings`. A worker ignores a setting that its release does not know, and the outcome then says so.
   */
  travels?: boolean;
  /**
   * Where a task's spec keeps the value. The default is `settings`, which needs no further code. `agent` is the spec's
   * agent. `elsewhere` means that the planner has code of its own for this setting.
   */
  storedIn?: 'settings' | 'agent' | 'elsewhere';
}

/** The type says how a value is read, and limits the ways in which two values can be compared. */
type TypeAndInheritance =
  | { type: 'count' | 'duration'; min: 0 | 1; child: Inheritance<'lower'> }
  | { type: 'dollars'; child: Inheritance<'lower'> }
  | { type: 'choice'; choices: readonly string[]; child: Inheritance<'earlier' | 'later'> }
  | { type: 'boolean' | 'names' | 'list' | 'hosts'; child: Inheritance<'subset'> }
  | { type: IncomparableType; child: Inheritance<never> };

/** `config/reading/settings.ts` has the reader of each type. */
type IncomparableType =
  | 'name'
  | 'text'
  | 'prose'
  | 'url'
  | 'variable'
  | 'path'
  | 'check'
  | 'notifier'
  | 'folders'
  | 'files'
  | 'schema'
  | 'task names'
  | 'address part'
  | 'command'
  | 'prices'
  | 'servers'
  | 'agents'
  | 'cluster'
  | 'retention';

/**
 * How a setting passes from a task to its children.
 *
 * - `narrow`: the child starts from its parent's value, and never ends up with a wider one.
 * - `copy`: the child gets what the parent's call chose, and may choose otherwise.
 * - `drop`: the child gets nothing from its parent.
 *
 * A resume keeps the task's value under all three rules, except for a dropped setting that no call can set.
 */
type Inheritance<Compared extends Comparison> = Narrowing<Compared | 'same'> | 'copy' | 'drop';

export interface Narrowing<Compared extends Comparison = Comparison> {
  narrow: Compared;
  /**
   * What holds for an agent that the task asks in another project. With `own`, that project's settings decide. With
   * `capped` they decide too, up to the asker's value. With `inherited`, the asker's value is also the default.
   */
  ask: 'own' | 'capped' | 'inherited';
}

/**
 * Which of two values is the narrower: the `lower` number, the choice that is `earlier` or `later` in `choices`, or the
 * `subset` of a list, where `true` stands for everything and `false` for nothing. `same` allows only the parent's
 * value. A setting with no value is unlimited.
 */
type Comparison = 'lower' | 'earlier' | 'later' | 'subset' | 'same';

export type SettingGroup = 'work' | 'who' | 'rights' | 'worktree' | 'checks' | 'limits' | 'person' | 'agent' | 'file';

export type SettingPlace =
  /** It says what the work is, so it stands in a task or beside `tasks`, and is never a default of a caller. */
  | 'work'
  /** One task of a batch. */
  | 'task'
  /** A whole request: a flag, a tool's argument, an HTTP body or an option of the library. */
  | 'call'
  /** An agent's entry under `agents`. */
  | 'entry'
  /** The variable `ERRAND_<NAME>`. */
  | 'env'
  /** A project's `errand.yaml`. */
  | 'project'
  /** `config.yaml` in errand's home. */
  | 'user';
