import { spawn } from 'node:child_process';
import { delimiter, isAbsolute } from 'node:path';
import { codeOf, ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { filterOverrides, type GitFilters } from './filters.ts';
import type { Repository } from './repository.ts';

/** Runs git in one checkout. Of the programs that a repository's settings name, only the given filters ever run. */
export interface Git {
  repository: Repository;
  /** The user's settings when the checkout was opened. Section and variable names are in lower case. */
  settings: ReadonlyMap<string, string>;
  run(args: string[], options?: RunOptions): Promise<GitOutput>;
  /** Runs git and returns its output without the last line break. */
  text(args: string[], options?: RunOptions): Promise<string>;
  /** Runs a `-z` command and returns the fields of its output. */
  fields(args: string[], options?: RunOptions): Promise<string[]>;
  /** Returns a `Git` for the same checkout, with some options replaced. */
  with(options: GitOptions): Git;
}

export interface GitOptions {
  /** The filters that may run. All others are switched off. */
  filters?: GitFilters;
  /** Takes the place of the user's global attributes file. */
  attributesFile?: string;
  /** An index file to use instead of the checkout's. */
  index?: string;
  /** A folder in which to read and write files, instead of the checkout's top folder. */
  files?: string;
  /** A folder in which to store new objects, instead of the repository's. */
  objects?: string;
  /** Applies the patterns of a sparse checkout. */
  sparse?: boolean;
  signal?: AbortSignal;
}

export interface RunOptions {
  input?: Buffer | string;
  /** Exit codes besides 0 that do not count as a failure. */
  allow?: number[];
  /** These replace errand's own variables, such as its name as the author. `undefined` unsets one. */
  variables?: Environment;
  /**
   * Keeps a signal to errand's process group from reaching git. This is for a short call that would leave the user's
   * repository locked or unreadable if it were killed half way.
   */
  detached?: boolean;
}

interface GitOutput {
  code: number;
  stdout: Buffer;
}

type GitSetting = [key: string, value: string];

/** The author of the commits that errand makes for itself. */
export const ERRAND_EMAIL = 'errand@localhost';

const FIXED_SETTINGS: GitSetting[] = [
  ['core.fsmonitor', ''],
  ['core.hooksPath', '/dev/null'],
  ['core.bare', 'false'],
  ['core.ignoreStat', 'false'],
  ['core.quotePath', 'false'],
  ['core.safecrlf', 'false'],
  ['core.splitIndex', 'false'],
  ['core.logAllRefUpdates', 'true'],
  ['i18n.commitEncoding', 'UTF-8'],
  ['index.sparse', 'false'],
  ['log.showSignature', 'false'],
  ['merge.conflictStyle', 'diff3'],
  ['submodule.recurse', 'false'],
];

const FIXED_VARIABLES = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  // Otherwise a partial clone would fetch missing objects, through whatever transport its settings name.
  GIT_ALLOW_PROTOCOL: 'none',
  // A large file that cannot be downloaded stays a pointer, as it is in the user's checkout.
  GIT_LFS_SKIP_DOWNLOAD_ERRORS: '1',
  GIT_AUTHOR_NAME: 'errand',
  GIT_AUTHOR_EMAIL: ERRAND_EMAIL,
  GIT_COMMITTER_NAME: 'errand',
  GIT_COMMITTER_EMAIL: ERRAND_EMAIL,
};

/** The only git variables that are inherited. They say where the user's settings are, or configure Git LFS. */
const KEPT_VARIABLE = /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|LFS_\w+)$/;

/** Without a limit, git would wait for ever on a named pipe that has replaced a file that it reads. */
const TIME_LIMIT_MS = 10 * 60_000;

/**
 * Opens a checkout for errand's own git calls. These run outside any sandbox, on files that an agent may have written,
 * so hooks, merge drivers and every other setting that names a program are overridden.
 */
export async function openGit(repository: Repository, env: Environment, options: GitOptions = {}): Promise<Git> {
  const pinned = {
    ...withoutGitVariables(env),
    ...FIXED_VARIABLES,
    GIT_DIR: repository.gitDir,
    GIT_COMMON_DIR: repository.commonDir,
    GIT_WORK_TREE: repository.top,
  };
  const { stdout } = await runGit(['config', '-z', '--list'], { cwd: repository.top, env: pinned });
  const entries = stdout.toString().split('\0').slice(0, -1);
  return createGit({ repository, settings: new Map(entries.map(readSetting)) }, pinned, options);
}

function createGit(basis: Pick<Git, 'repository' | 'settings'>, pinned: Environment, options: GitOptions): Git {
  const { files: cwd = basis.repository.top, index, objects, signal } = options;
  const env = {
    ...pinned,
    ...asVariables(overridesFor(basis.settings, options)),
    GIT_WORK_TREE: cwd,
    GIT_INDEX_FILE: index,
    GIT_OBJECT_DIRECTORY: objects,
  };
  const run: Git['run'] = (args, more) => runGit(args, { ...more, cwd, env: { ...env, ...more?.variables }, signal });
  return {
    ...basis,
    run,
    text: async (args, more) => (await run(args, more)).stdout.toString().replace(/\n$/, ''),
    fields: async (args, more) => (await run(args, more)).stdout.toString().split('\0').slice(0, -1),
    with: (changed) => createGit(basis, pinned, { ...options, ...changed }),
  };
}

function overridesFor(
  settings: Git['settings'],
  { filters, attributesFile, sparse = false }: GitOptions,
): GitSetting[] {
  const overrides: GitSetting[] = [...FIXED_SETTINGS, ['core.sparseCheckout', String(sparse)]];
  // Writing the files takes most of a large worktree's time, and git uses only one core for it unless it is told otherwise.
  if (!settings.has('checkout.workers')) overrides.push(['checkout.workers', '0']);
  if (attributesFile) overrides.push(['core.attributesFile', attributesFile]);
  for (const key of settings.keys()) {
    if (/^merge\..*\.driver$/s.test(key)) overrides.push([key, 'git merge-file --diff3 %A %O %B']);
    if (/^hook\..*\.command$/s.test(key)) overrides.push([key, 'true']);
  }
  return [...overrides, ...filterOverrides(settings, filters)];
}

/** Parses one entry of `git config -z --list`. A key without a value means true. */
function readSetting(entry: string): GitSetting {
  const end = entry.indexOf('\n');
  return end < 0 ? [entry, 'true'] : [entry.slice(0, end), entry.slice(end + 1)];
}

function withoutGitVariables(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !name.startsWith('GIT_') || KEPT_VARIABLE.test(name));
  return { ...Object.fromEntries(kept), PATH: absoluteSearchPath(env) };
}

/** PATH without its relative entries, which would find a program inside the checkout. */
export function absoluteSearchPath(env: Environment): string | undefined {
  return env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter);
}

/** Passes settings as environment variables, which unlike `-c` can carry a key that contains `=`. */
function asVariables(settings: GitSetting[]): Environment {
  const pairs = settings.flatMap(([key, value], at) => [
    [`GIT_CONFIG_KEY_${at}`, key],
    [`GIT_CONFIG_VALUE_${at}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(settings.length) };
}

/** Runs git with exactly this environment, and adds no protection of its own. */
function runGit(
  args: string[],
  {
    cwd,
    env,
    signal: stop,
    input,
    allow = [],
    detached,
  }: RunOptions & { cwd: string; env: Environment; signal?: AbortSignal },
): Promise<GitOutput> {
  return new Promise((resolve, reject) => {
    stop?.throwIfAborted();
    const child = spawn('git', args, { cwd, env, signal: stop, detached });
    const limit = setTimeout(() => child.kill('SIGKILL'), TIME_LIMIT_MS);
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    const fail = (reason: string) => reject(new ErrandError('git_failed', `git ${args[0]} failed: ${reason}`));

    child.on('error', (error) => {
      // A git that was stopped may write until it has exited, so its exit is awaited.
      if (stop?.aborted && child.pid !== undefined) return;
      clearTimeout(limit);
      fail(codeOf(error) === 'ENOENT' ? `git is not on the PATH, or ${cwd} is gone` : error.message);
    });
    child.on('spawn', () => {
      child.stdout.on('data', (chunk: Buffer) => stdout.push(chunk));
      child.stderr.on('data', (chunk: Buffer) => stderr.push(chunk));
      // A git that stops reading says why through its exit code.
      child.stdin.on('error', () => {}).end(input);
    });
    child.on('close', (code, signal) => {
      clearTimeout(limit);
      if (code !== null && (code === 0 || allow.includes(code))) resolve({ code, stdout: Buffer.concat(stdout) });
      else fail(Buffer.concat(stderr).toString().trim() || `it ended with ${signal ?? code}`);
    });
  });
}
