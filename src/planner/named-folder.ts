import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ancestorsOf } from '../config/folders.ts';
import { expandHome } from '../config/home.ts';
import { memoize } from '../config/objects.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { PlanningContext } from './context.ts';
import type { TaskConfig } from './task-config.ts';

/** Stack traces are full of these, and some package managers keep theirs in git. */
const INSTALLED_SOFTWARE = /\/(node_modules|site-packages|[Hh]omebrew)(\/|$)|^\/(proc|sys|dev)\//;
const MANIFESTS = ['package.json', 'pyproject.toml', 'setup.py', 'Cargo.toml', 'go.mod', 'pom.xml', 'Gemfile'];

/** Gives a function that finds the repositories and projects, other than the caller's, whose path a text holds. */
export function createFolderFinder(scope: PlanningContext): (text: string) => string[] {
  const otherTop = memoize((path: string) => {
    const top = topAround(path, scope);
    return top !== undefined && isOther(top, scope) ? [top] : [];
  });
  return memoize((text: string) => [...new Set(pathsIn(text, scope.env.HOME).flatMap(otherTop))]);
}

/** Places a task that has no `cwd`, so that the wrong repository is never edited. */
export async function namedFolderRule(
  named: string[],
  scope: PlanningContext,
  termsIn: (folder: string | undefined) => Promise<TaskConfig>,
): Promise<TaskConfig> {
  const [folder, ...others] = new Set(named);
  if (folder === undefined || others.length > 0) return termsIn(undefined);
  if (topAround(scope.own.folder, scope) === undefined) return movedTo(folder, termsIn);
  const terms = await termsIn(undefined);
  if (terms.settings.access === 'read') return terms;
  throw new ErrandError(
    'cwd_required',
    `The text names ${folder}, but the call comes from ${scope.own.folder}, and the task may write. ` +
      'Set cwd to the one that it should work in.',
  );
}

async function movedTo(
  folder: string,
  termsIn: (folder: string | undefined) => Promise<TaskConfig>,
): Promise<TaskConfig> {
  try {
    const terms = await termsIn(folder);
    return {
      ...terms,
      warnings: [`No cwd was given, so it ran in ${folder}, which the text names.`, ...terms.warnings],
    };
  } catch (error) {
    // An agent that may not work there can still have it read from where it is.
    const here = error instanceof ErrandError && error.code === 'access_denied' ? await termsIn(undefined) : undefined;
    if (here?.settings.access === 'read') return here;
    throw error;
  }
}

/** The top of the repository or project that a path lies in. The path itself may be a file that is yet to be written. */
function topAround(path: string, scope: PlanningContext): string | undefined {
  const existing = ancestorsOf(path).find(existsSync);
  if (existing === undefined) return undefined;
  const real = realpathSync.native(existing);
  const { top, project } = scope.locate(real);
  const hasManifest = existing === path && MANIFESTS.some((name) => existsSync(join(real, name)));
  return top ?? project?.folder ?? (hasManifest ? real : undefined);
}

function isOther(top: string, scope: PlanningContext): boolean {
  const { folder } = scope.own;
  if (isWithin(top, folder) || INSTALLED_SOFTWARE.test(top) || basename(top).startsWith('.')) return false;
  const [own, named] = [scope.locate(folder), scope.locate(top)];
  if (own.repository !== undefined && own.repository === named.repository && own.project === named.project)
    return false;
  const ownTop = topAround(folder, scope);
  return ownTop === undefined || !isWithin(ownTop, top);
}

const QUOTED_OR_BARE_PATH =
  /(["'`]|\*\*)(~?\/[^\n"'`*]{1,1024})\1|(?:(?<=file:\/\/)|(?<![\w/.~)\]}<*-]))~?\/(?!\/)[^\s"'`<>()[\]{},;:|，。、）]{1,1024}/g;
const WORDS_AFTER = /^(?: [^\s"'`,;:]+){1,4}/;
const MOST_PATHS = 500;

/** The absolute paths that a text mentions, each once. They need not exist. */
export function pathsIn(text: string, home: string | undefined): string[] {
  const paths = new Set<string>();
  for (const { 0: bare, 2: quoted, index } of text.matchAll(QUOTED_OR_BARE_PATH)) {
    if (paths.size === MOST_PATHS) break;
    const rest = text.slice(index + bare.length, index + bare.length + 200);
    const isUrl = text.endsWith('file://', index);
    const path = expandHome(quoted ?? (isUrl ? bare.replaceAll('%20', ' ') : bare), home);
    paths.add(quoted === undefined ? withItsSpaces(path, rest) : path);
  }
  return [...paths];
}

/** Without quotes, only the disk can tell where `/home/user/My Project is broken` ends. */
function withItsSpaces(start: string, rest: string): string {
  const words = WORDS_AFTER.exec(rest)?.[0].slice(1).split(' ') ?? [];
  const longer = words.map((_, count) => withoutPunctuation([start, ...words.slice(0, count + 1)].join(' ')));
  return longer.findLast(existsSync) ?? withoutPunctuation(start);
}

function withoutPunctuation(path: string): string {
  return path.replace(/[.!?*)]{1,9}$/, '');
}
