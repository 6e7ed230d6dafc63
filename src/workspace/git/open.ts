import { delimiter, isAbsolute } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import type { Repository } from './repository.ts';
import { type GitOutput, type RunOptions, runGit } from './run.ts';

/** git, tied to one checkout, and unable to run a program that the repository names. */
export interface Git {
  repository: Repository;
  run(args: string[], options?: RunOptions): Promise<GitOutput>;
  /** The output without its last line break. */
  text(args: string[], options?: RunOptions): Promise<string>;
  /** The fields of `-z` output. */
  fields(args: string[], options?: RunOptions): Promise<string[]>;
  /** The same checkout, seen through another index file. */
  withIndex(file: string): Git;
}

type Setting = [key: string, value: string];

const SETTINGS: Setting[] = [
  ['core.fsmonitor', ''],
  ['core.hooksPath', '/dev/null'],
  ['core.bare', 'false'],
  ['core.ignoreStat', 'false'],
  ['core.quotePath', 'false'],
  ['core.safecrlf', 'false'],
  ['core.sparseCheckout', 'false'],
  ['core.splitIndex', 'false'],
  ['core.logAllRefUpdates', 'true'],
  ['submodule.recurse', 'false'],
];

const VARIABLES = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  // A partial clone fetches what it lacks, through whatever transport its settings name.
  GIT_ALLOW_PROTOCOL: 'none',
  GIT_AUTHOR_NAME: 'errand',
  GIT_AUTHOR_EMAIL: 'errand@localhost',
  GIT_COMMITTER_NAME: 'errand',
  GIT_COMMITTER_EMAIL: 'errand@localhost',
};

/** The only inherited git variables that count: they say where the user's own settings are. */
const KEPT_VARIABLE = /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH)$/;

/**
 * These calls run outside any sandbox, on files that an agent may have written.
 * `userFilters` lets filters from the user's global settings run, such as Git LFS. A repository's own never do.
 */
export async function openGit(repository: Repository, env: Environment, { userFilters = false } = {}): Promise<Git> {
  const pinned = {
    ...withoutGitVariables(env),
    ...VARIABLES,
    GIT_DIR: repository.gitDir,
    GIT_COMMON_DIR: repository.commonDir,
    GIT_WORK_TREE: repository.top,
  };
  const listing = await bind(repository, pinned).fields(['config', '-z', '--list', '--name-only', '--show-scope']);
  const overrides = listing.flatMap((key, at) => {
    const trusted = userFilters && ['global', 'system'].includes(listing[at - 1] ?? '');
    return disarm(key, trusted);
  });
  return bind(repository, { ...pinned, ...asVariables([...SETTINGS, ...overrides]) });
}

function bind(repository: Repository, env: Environment): Git {
  const run: Git['run'] = (args, options) => runGit(args, { ...options, cwd: repository.top, env });
  return {
    repository,
    run,
    text: async (args, options) => (await run(args, options)).stdout.toString().replace(/\n$/, ''),
    fields: async (args, options) => (await run(args, options)).stdout.toString().split('\0').slice(0, -1),
    withIndex: (file) => bind(repository, { ...env, GIT_INDEX_FILE: file }),
  };
}

function withoutGitVariables(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !name.startsWith('GIT_') || KEPT_VARIABLE.test(name));
  // A relative entry would find a `git` inside the checkout.
  return { ...Object.fromEntries(kept), PATH: env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter) };
}

/** The settings that switch off the program that `key` configures, if it configures one. */
function disarm(key: string, trustFilter: boolean): Setting[] {
  if (/^merge\..*\.driver$/s.test(key)) return [[key, 'git merge-file %A %O %B']];
  if (/^hook\..*\.command$/s.test(key)) return [[key, 'true']];
  const filter = /^(filter\..*)\.(clean|smudge|process)$/s.exec(key)?.[1];
  if (!filter || trustFilter) return [];
  return [
    [key, ''],
    [`${filter}.required`, 'false'],
  ];
}

/** Unlike `-c`, variables can carry a key with `=` in it. */
function asVariables(settings: Setting[]): Environment {
  const pairs = settings.flatMap(([key, value], at) => [
    [`GIT_CONFIG_KEY_${at}`, key],
    [`GIT_CONFIG_VALUE_${at}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(settings.length) };
}
