import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { isWithin } from '../../../core/paths.ts';
import type { Environment } from '../../../core/settings.ts';
import { resolveLinks } from '../../../processes/folders.ts';
import { findProgram } from '../../../processes/programs.ts';
import { isVirtualenv, statOf } from '../../files.ts';
import { absoluteSearchPath, type Git } from '../../git/open.ts';
import { HOME_WORD, relocateText } from '../relocate.ts';

// An editable install writes the checkout's path into a Python installation, which then imports the user's files
// wherever it is run. This file finds such installations, and decides which to copy and which to redirect.

/** What a worktree needs so that Python runs its code and not the checkout's. */
export interface PythonPlan {
  /** Whether the project has any Python. */
  isUsed: boolean;
  /** Further folders to copy, relative to the checkout's top folder. */
  inside: string[];
  /** Virtualenvs outside the checkout that have the project installed, and so are copied too. */
  outside: string[];
  /** The virtualenv to activate, because the project's tool would not find it from a worktree. */
  activate?: string;
  /** Whether an installation that is not copied has an editable install of the checkout. */
  isShared: boolean;
  warnings: string[];
}

interface PythonPlanOptions {
  /** What `usesPython` says. */
  isUsed: boolean;
  /** The task's folder in the checkout. */
  project: string;
  /** The folders that are copied in any case. */
  chosen: string[];
  /** Whether errand may choose further folders to copy. */
  isAuto: boolean;
  check: string | undefined;
  env: Environment;
}

/** What one Python installation has installed from the checkout. */
interface CheckoutInstalls {
  /** The paths that editable installs import from, relative to the checkout's top folder. */
  editable: string[];
  /** Packages that were built from the checkout and copied in, so that they follow no later edit. */
  frozen: string[];
}

const PROBE = 'import site; print("\\n".join(site.getsitepackages() + [site.getusersitepackages()]))';
const PROBE_TIMEOUT_MS = 10_000;
/** Matches a path in a command, up to its `/bin/`. */
const ABOVE_BIN = new RegExp(`(${HOME_WORD.source})?(/[^\\s"';:=]*)(?=/bin/)`, 'g');
/** Stands for the checkout while paths are picked out of a text. */
const CHECKOUT_MARK = '\0';

export async function usesPython(git: Git): Promise<boolean> {
  return (await git.text(['ls-files', '-c', '-o', '--exclude-standard', '--', '*.py'])) !== '';
}

export async function planPython(
  git: Git,
  { isUsed, project, chosen, isAuto, check, env }: PythonPlanOptions,
): Promise<PythonPlan> {
  const { top } = git.repository;
  const plan: PythonPlan = { isUsed, inside: [], outside: [], isShared: false, warnings: [] };
  const inUse = virtualenvsInUse(env, check);
  const copied = chosen.map((path) => resolveLinks(join(top, path))).filter(isVirtualenv);
  if (!isUsed) return plan;

  const poetryEnv = isAuto ? poetryVirtualenv(top, project, env) : undefined;
  plan.activate = poetryEnv;
  const shared = await otherPythons(project, env);
  for (const virtualenv of new Set([...copied, ...inUse, ...(poetryEnv ? [poetryEnv] : [])])) {
    const sites = siteFoldersOf(virtualenv);
    const { editable, frozen } = installsFrom(top, sites);
    plan.warnings.push(...frozen.map(frozenWarning));
    // An editable install may import from an ignored build folder, such as `build/__editable__.name`.
    if (isAuto) plan.inside.push(...editable.filter((path) => /^build\//.test(path) && existsSync(join(top, path))));
    if (copied.includes(virtualenv)) continue;
    if (!isAuto || isWithin(virtualenv, top)) shared.push([virtualenv, sites]);
    else if (isWithin(top, virtualenv)) plan.inside.push(relative(top, virtualenv));
    else if (editable.length + frozen.length > 0) plan.outside.push(virtualenv);
  }
  for (const [python, sites] of shared) {
    const { editable, frozen } = installsFrom(top, sites);
    plan.warnings.push(...frozen.map(frozenWarning), ...(editable.length > 0 ? [sharedWarning(python)] : []));
    plan.isShared ||= editable.length > 0;
  }
  return plan;
}

function frozenWarning(name: string): string {
  return `Python has a copy of ${name} that was installed from your checkout, so a check may run that and not the worktree's code; install it with \`pip install -e\`, or have the check install it`;
}

function sharedWarning(python: string): string {
  return `${python} has an editable install of your checkout and was not copied, so errand sends its imports to the worktree through PYTHONPATH; a command that drops that variable runs your checkout's code`;
}

/** The real paths of the virtualenvs that the user has activated, or that the check names. */
function virtualenvsInUse(env: Environment, check = ''): string[] {
  const named = [...check.matchAll(ABOVE_BIN)].map(([, home, path]) => `${home ? env.HOME : ''}${path}`);
  const onPath = (env.PATH ?? '').split(delimiter).map((folder) => dirname(folder));
  const candidates = [env.VIRTUAL_ENV ?? '', env.UV_PROJECT_ENVIRONMENT ?? '', ...onPath, ...named];
  return [...new Set(candidates.filter((path) => isAbsolute(path) && isVirtualenv(path)).map(resolveLinks))];
}

/**
 * Finds the virtualenv that Poetry keeps for the project. Poetry names it after the project's path, so from a worktree
 * Poetry would make a new, empty virtualenv.
 */
function poetryVirtualenv(top: string, project: string, env: Environment): string | undefined {
  if (env.VIRTUAL_ENV || !existsSync(join(project, 'poetry.lock')) || existsSync(join(project, '.venv')))
    return undefined;
  const home = env.HOME || homedir();
  const caches =
    process.platform === 'darwin' ? join(home, 'Library/Caches') : env.XDG_CACHE_HOME || join(home, '.cache');
  const folder = env.POETRY_VIRTUALENVS_PATH || join(env.POETRY_CACHE_DIR || join(caches, 'pypoetry'), 'virtualenvs');
  const isOfProject = (path: string) =>
    installsFrom(top, siteFoldersOf(path)).editable.some((source) => isWithin(project, join(top, source)));
  const newest = pathsIn(folder)
    .filter(isOfProject)
    .sort((a, b) => (statOf(b)?.mtimeMs ?? 0) - (statOf(a)?.mtimeMs ?? 0))[0];
  return newest && resolveLinks(newest);
}

function siteFoldersOf(virtualenv: string): string[] {
  return pathsIn(join(virtualenv, 'lib')).map((folder) => join(folder, 'site-packages'));
}

/** The Pythons on the PATH that are not virtualenvs, such as the system's or conda's, with their package folders. */
async function otherPythons(cwd: string, env: Environment): Promise<[program: string, sites: string[]][]> {
  const where = { cwd, env: { ...env, PATH: absoluteSearchPath(env) } };
  const programs = ['python3', 'python']
    .flatMap((name) => findProgram(name, where) ?? [])
    .filter((program, at, all) => all.findIndex((other) => dirname(other) === dirname(program)) === at)
    .filter((program) => !isVirtualenv(dirname(dirname(program))));
  return Promise.all(
    programs.map(async (program) => {
      // With `-I -S`, Python runs nothing that was installed into it, and nothing from the current folder.
      const probing = promisify(execFile)(program, ['-I', '-S', '-c', PROBE], { ...where, timeout: PROBE_TIMEOUT_MS });
      const { stdout } = await probing.catch(() => ({ stdout: '' }));
      return [program, stdout.split('\n').filter(isAbsolute)];
    }),
  );
}

function installsFrom(top: string, siteFolders: string[]): CheckoutInstalls {
  const installs: CheckoutInstalls = { editable: [], frozen: [] };
  for (const site of siteFolders) {
    for (const path of pathsIn(site)) {
      const name = relative(site, path);
      if (/\.(pth|egg-link)$|editable.*\.py$/.test(name)) installs.editable.push(...pathsNamed(top, textOf(path)));
      const origin = name.endsWith('.dist-info') ? textOf(join(path, 'direct_url.json')) : '';
      const isFrozen = origin.includes('"dir_info"') && !/"editable": ?true/.test(origin);
      if (isFrozen && pathsNamed(top, origin.replaceAll('%20', ' ')).length > 0)
        installs.frozen.push(name.replace(/-.*/, ''));
    }
  }
  return installs;
}

function pathsNamed(top: string, text: string): string[] {
  const marked = relocateText(text, [[top, CHECKOUT_MARK]]).split(CHECKOUT_MARK);
  return marked.slice(1).map((rest) => /^\/([^\r\n"']*)/.exec(rest)?.[1] ?? '');
}

function pathsIn(folder: string): string[] {
  return existsSync(`${folder}/.`) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

function textOf(file: string): string {
  return statOf(resolveLinks(file))?.isFile() ? readFileSync(file, 'utf8') : '';
}
