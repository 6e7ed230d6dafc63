import { delimiter, isAbsolute } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { type Filters, filterOverrides } from './filters.ts';
import type { Repository } from './repository.ts';
import { type GitOutput, type RunOptions, runGit } from './run.ts';

/** git, tied to one checkout. Of the programs that a repository names, it runs only the filters that it was given. */
export interface Git {
  repository: Repository;
  /** The user's settings, as they were when this was opened. Section and variable names are in lower case. */
  settings: ReadonlyMap<string, string>;
  run(args: string[], options?: RunOptions): Promise<GitOutput>;
  /** The output without its last line break. */
  text(args: string[], options?: RunOptions): Promise<string>;
  /** The fields of `-z` output. */
  fields(args: string[], options?: RunOptions): Promise<string[]>;
  /** The same repository, with some options replaced. */
  with(options: GitOptions): Git;
}

export interface GitOptions {
  /** The filters that may run. All others are switched off. */
  filters?: Filters;
  /** Takes the place of the user's global attributes file. */
  attributesFile?: string;
  /** Another index file than the checkout's. */
  index?: string;
  /** Another folder than the checkout's top, in which to read and write files. */
  files?: string;
  /** Another folder than the repository's, in which to store new objects. */
  objects?: string;
  /** Applies the patterns of a sparse checkout. */
  sparse?: boolean;
  signal?: AbortSignal;
}

export type Setting = [key: string, value: string];

/** The author of the commits that errand makes for itself. */
export const OWN_EMAIL = 'errand@localhost';

const SETTINGS: Setting[] = [
  ['core.fsmonitor', ''],
  ['core.hooksPath', '/dev/null'],
  ['core.bare', 'false'],
  ['core.ignoreStat', 'false'],
  ['core.quotePath', 'false'],
  ['core.safecrlf', 'false'],
  ['core.splitIndex', 'false'],
  ['core.logAllRefUpdates', 'true'],
  ['index.sparse', 'false'],
  ['log.showSignature', 'false'],
  ['merge.conflictStyle', 'diff3'],
  ['submodule.recurse', 'false'],
];

const VARIABLES = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  // A partial clone fetches what it lacks, through whatever transport its settings name.
  GIT_ALLOW_PROTOCOL: 'none',
  // A large file that cannot be downloaded stays a pointer, as it is in the user's checkout.
  GIT_LFS_SKIP_DOWNLOAD_ERRORS: '1',
  GIT_AUTHOR_NAME: 'errand',
  GIT_AUTHOR_EMAIL: OWN_EMAIL,
  GIT_COMMITTER_NAME: 'errand',
  GIT_COMMITTER_EMAIL: OWN_EMAIL,
};

/** The only inherited git variables that count: they say where the user's settings are, or are settings of Git LFS. */
const KEPT_VARIABLE = /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|LFS_\w+)$/;

/** These calls run outside any sandbox, on files that an agent may have written. */
export async function openGit(repository: Repository, env: Environment, options: GitOptions = {}): Promise<Git> {
  const pinned = {
    ...withoutGitVariables(env),
    ...VARIABLES,
    GIT_DIR: repository.gitDir,
    GIT_COMMON_DIR: repository.commonDir,
    GIT_WORK_TREE: repository.top,
  };
  const { stdout } = await runGit(['config', '-z', '--list'], { cwd: repository.top, env: pinned });
  const entries = stdout.toString().split('\0').slice(0, -1);
  return bind({ repository, settings: new Map(entries.map(readSetting)) }, pinned, options);
}

function bind(basis: Pick<Git, 'repository' | 'settings'>, pinned: Environment, options: GitOptions): Git {
  const { files: cwd = basis.repository.top, index, objects, signal } = options;
  const env = {
    ...pinned,
    ...asVariables(overridesFor(basis.settings, options)),
    GIT_WORK_TREE: cwd,
    GIT_INDEX_FILE: index,
    GIT_OBJECT_DIRECTORY: objects,
  };
  const run: Git['run'] = (args, more) => runGit(args, { ...more, cwd, env, signal });
  return {
    ...basis,
    run,
    text: async (args, more) => (await run(args, more)).stdout.toString().replace(/\n$/, ''),
    fields: async (args, more) => (await run(args, more)).stdout.toString().split('\0').slice(0, -1),
    with: (changed) => bind(basis, pinned, { ...options, ...changed }),
  };
}

function overridesFor(settings: Git['settings'], { filters, attributesFile, sparse = false }: GitOptions): Setting[] {
  const overrides: Setting[] = [...SETTINGS, ['core.sparseCheckout', String(sparse)]];
  if (attributesFile) overrides.push(['core.attributesFile', attributesFile]);
  for (const key of settings.keys()) {
    if (/^merge\..*\.driver$/s.test(key)) overrides.push([key, 'git merge-file --diff3 %A %O %B']);
    if (/^hook\..*\.command$/s.test(key)) overrides.push([key, 'true']);
  }
  return [...overrides, ...filterOverrides(settings, filters)];
}

/** A key with no value is a switch that is on. */
function readSetting(entry: string): Setting {
  const end = entry.indexOf('\n');
  return end < 0 ? [entry, 'true'] : [entry.slice(0, end), entry.slice(end + 1)];
}

function withoutGitVariables(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !name.startsWith('GIT_') || KEPT_VARIABLE.test(name));
  return { ...Object.fromEntries(kept), PATH: absolutePath(env) };
}

/** PATH without its relative entries, which would find a program inside the checkout. */
export function absolutePath(env: Environment): string | undefined {
  return env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter);
}

/** Unlike `-c`, variables can carry a key with `=` in it. */
function asVariables(settings: Setting[]): Environment {
  const pairs = settings.flatMap(([key, value], at) => [
    [`GIT_CONFIG_KEY_${at}`, key],
    [`GIT_CONFIG_VALUE_${at}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(settings.length) };
}
