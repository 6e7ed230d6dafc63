// A goal often names a repository by its path while the call gives no `cwd`. This file finds such paths and acts on
// them.

import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ancestorsOf } from '../config/folders.ts';
import { expandHome } from '../config/home.ts';
import { memoize } from '../config/objects.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { PlanningContext } from './context.ts';
import type { TaskConfig } from './task-config.ts';

/** Stack traces are full of these paths, and some package managers keep their folders in git, like a project. */
const INSTALLED_SOFTWARE = /\/(node_modules|site-packages|[Hh]omebrew)(\/|$)|^\/(proc|sys|dev)\//;
const MANIFESTS = ['package.json', 'pyproject.toml', 'setup.py', 'Cargo.toml', 'go.mod', 'pom.xml', 'Gemfile'];

const QUOTED_OR_BARE_PATH =
  /(["'`]|\*\*)(~?\/[^\n"'`*]{1,1024})\1|(?:(?<=file:\/\/)|(?<![\w/.~)\]}<*-]))~?\/(?!\/)[^\s"'`<>()[\]{},;:|，。、）]{1,1024}/g;
const WORDS_AFTER = /^(?: [^\s"'`,;:]+){1,4}/;
const MOST_PATHS = 500;

/** Returns a function that finds the repositories and projects that a text names by path, apart from the caller's. */
export function createFolderFinder(planning: PlanningContext): (text: string) => string[] {
  const otherTop = memoize((path: string) => {
    const top = topAround(path, planning);
    return top !== undefined && isAnotherProject(top, planning) ? [top] : [];
  });
  return memoize((text: string) => [...new Set(pathsIn(text, planning.env.HOME).flatMap(otherTop))]);
}

/**
 * Places a task that has no `cwd`, so that the wrong repository is never edited. If the text names exactly one other
 * folder, a caller that is in no project has its task moved there, and a caller in a project must give a `cwd` to
 * write.
 */
export async function placeByNamedFolder(
  named: string[],
  planning: PlanningContext,
  configIn: (folder: string | undefined) => Promise<TaskConfig>,
): Promise<TaskConfig> {
  const [folder, ...others] = new Set(named);
  if (folder === undefined || others.length > 0) return configIn(undefined);
  if (topAround(planning.own.folder, planning) === undefined) return movedTo(folder, configIn);
  const config = await configIn(undefined);
  if (config.settings.access === 'read') return config;
  throw new ErrandError(
    'cwd_required',
    `The text names ${folder}, but the call comes from ${planning.own.folder}, and the task may write. ` +
      'Set cwd to the one that it should work in.',
  );
}

async function movedTo(
  folder: string,
  configIn: (folder: string | undefined) => Promise<TaskConfig>,
): Promise<TaskConfig> {
  try {
    const config = await configIn(folder);
    return {
      ...config,
      warnings: [`No cwd was given, so it ran in ${folder}, which the text names.`, ...config.warnings],
    };
  } catch (error) {
    // An agent that may not work in that folder can still have a task read the folder from the agent's own.
    if (error instanceof ErrandError && error.code === 'access_denied') {
      const here = await configIn(undefined);
      if (here.settings.access === 'read') return here;
    }
    throw error;
  }
}

/**
 * The top of the repository or project that a path lies in. The path itself may be a file that is yet to be written.
 */
function topAround(path: string, planning: PlanningContext): string | undefined {
  const existing = ancestorsOf(path).find(existsSync);
  if (existing === undefined) return undefined;
  const real = realpathSync.native(existing);
  const { top, project } = planning.locate(real);
  const hasManifest = existing === path && MANIFESTS.some((name) => existsSync(join(real, name)));
  return top ?? project?.folder ?? (hasManifest ? real : undefined);
}

function isAnotherProject(top: string, planning: PlanningContext): boolean {
  const { folder } = planning.own;
  if (isWithin(top, folder) || INSTALLED_SOFTWARE.test(top) || basename(top).startsWith('.')) return false;
  const own = planning.locate(folder);
  const named = planning.locate(top);
  const isSameRepository = own.repository !== undefined && own.repository === named.repository;
  if (isSameRepository && own.project === named.project) return false;
  const ownTop = topAround(folder, planning);
  return ownTop === undefined || !isWithin(ownTop, top);
}

/** The absolute paths that a text mentions, each once. They need not exist. */
function pathsIn(text: string, home: string | undefined): string[] {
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
