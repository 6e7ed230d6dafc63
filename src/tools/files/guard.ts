import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { expandHome } from '../../config/home.ts';
import type { DriverContext } from '../../core/driver.ts';
import { codeOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import type { Settings } from '../../core/settings.ts';
import { scratchOf, tempOf } from '../../processes/scratch.ts';
import {
  rootOf,
  subagentsFolder,
  supportFolderOf,
  worktreeAround,
  worktreePlaces,
} from '../../processes/worktree-roots.ts';
import { AccessDeniedError } from '../denial.ts';
import { statOf } from './disk.ts';

const MAX_LINKS = 40;
const PROCESS_STATE = /^\/proc\/(\d+|kcore)(\/|$)/;
const PROJECT_SETTINGS = /(^|\/)errand\.ya?ml$/i;

// All of .git is protected, because a file such as `commondir` can point git at other hooks and settings.
const GIT_CONTROL = /(^|\/)(\.git|\.gitconfig|\.config\/git)(\/|$)/i;

export const PATH_PARAMETER = {
  type: 'string' as const,
  description: 'Relative to your folder, or absolute',
  required: true as const,
  aliases: ['file_path', 'file', 'file_name', 'absolute_path', 'target_file'],
};

/** As much of a task as decides which files it may touch. */
type GuardedTask = Pick<DriverContext, 'taskId' | 'folder' | 'worktree' | 'subagentLeads' | 'home' | 'env'> & {
  spec: { cwd: string; settings: Pick<Settings, 'access' | 'worktree_root'> };
};

interface GuardedFolders {
  /** What the task may write: its folder, or all of its own worktree. */
  folder: string;
  /** The worktree that the task is in, and that worktree's support folder. */
  visible: string[];
  /** Where the worktrees of the task's subagents are, which it may only read. */
  subagents: string[];
  home: string;
  /** Where the worktrees of all tasks are. */
  worktrees: string[];
  scratch: string;
  /** What a sandboxed shell has in place of /tmp. */
  temp: string;
}

/** Enforces the task's access for the file tools, which run in errand's own process where no sandbox confines them. */
export class PathGuard {
  readonly #context: GuardedTask;
  #folders: Promise<GuardedFolders> | undefined;

  constructor(context: GuardedTask) {
    this.#context = context;
  }

  /** Returns the real path, or throws an `AccessDeniedError` if the task may not read there. */
  async readable(path: string): Promise<string> {
    const real = await mapSandboxTemp(await this.#resolve(path), await this.#guardedFolders());
    const hidden = (await this.hiding())(real);
    if (hidden) throw new AccessDeniedError(`Cannot read ${path}: ${hidden}`, 'access: full');
    return real;
  }

  /** Returns the real path, or throws an `AccessDeniedError` if the task may not write there. */
  async writable(path: string): Promise<string> {
    const real = await this.#resolve(path);
    const { access } = this.#context.spec.settings;
    if (access === 'full') return real;
    const folders = await this.#guardedFolders();
    const reason = whyHidden(real, folders) ?? whyProtected(real, basename(path), folders);
    if (reason) throw new AccessDeniedError(`Cannot write ${path}: ${reason}`, 'access: full');
    if (access === 'read')
      throw new AccessDeniedError(`Cannot write ${path}: this task may only read`, 'access: write');
    return real;
  }

  /** Returns a function that gives the reason why the task may not see a real path, or undefined if the task may. */
  async hiding(): Promise<(real: string) => string | undefined> {
    if (this.#context.spec.settings.access === 'full') return () => undefined;
    const folders = await this.#guardedFolders();
    return (real) => whyHidden(real, folders);
  }

  #resolve(path: string): Promise<string> {
    const { folder, env } = this.#context;
    return realPathOf(joinKeepingDots(folder, expandHome(path, env.HOME)));
  }

  #guardedFolders(): Promise<GuardedFolders> {
    this.#folders ??= findGuardedFolders(this.#context);
    return this.#folders;
  }
}

async function findGuardedFolders(context: GuardedTask): Promise<GuardedFolders> {
  const named = scratchOf(context.taskId);
  const [folder, home, scratches] = await Promise.all([
    // `cwd` was a real path when the task was submitted. It is not resolved again, so that another task cannot redirect
    // this task's access by replacing the folder with a link.
    context.worktree?.path ?? (context.folder === context.spec.cwd ? context.folder : realPathOf(context.folder)),
    realPathOf(context.home),
    realPathOf(dirname(named)),
  ]);
  const around = worktreeAround(folder, context);
  const { subagentLeads, spec } = context;
  return {
    folder,
    subagents: subagentLeads ? [subagentsFolder(rootOf(spec.settings.worktree_root, context), subagentLeads)] : [],
    visible: around ? [around, supportFolderOf(around)] : [],
    home,
    worktrees: worktreePlaces(context),
    scratch: join(scratches, basename(named)),
    temp: join(scratches, basename(tempOf(context.taskId))),
  };
}

/**
 * Maps a path under /tmp to the sandbox's private /tmp. After `make > /tmp/log`, the model expects to read /tmp/log.
 */
async function mapSandboxTemp(path: string, { folder, temp }: GuardedFolders): Promise<string> {
  if (!isWithin('/tmp', path) || isWithin(folder, path) || isWithin(dirname(temp), path)) return path;
  const own = await realPathOf(join(temp, relative('/tmp', path)));
  const stats = await statOf(own);
  // A folder or an empty file in the private /tmp may be only a mount point for the same path in the machine's /tmp.
  const isOwn = stats && ((stats.isFile() && stats.size > 0) || !(await statOf(path)));
  return isOwn ? own : path;
}

function whyHidden(
  path: string,
  { folder, visible, subagents, home, worktrees, scratch, temp }: GuardedFolders,
): string | undefined {
  if (PROCESS_STATE.test(path)) return "a process's memory and environment may hold keys";
  if ([scratch, temp, ...visible, ...subagents].some((area) => isWithin(area, path))) return undefined;
  // The task's own folder stays visible inside a hidden folder, as when a subagent works in its parent's scratch
  // folder.
  const hides = (area: string) => {
    const isExempt = isWithin(folder, path) && !isWithin(folder, area);
    return isWithin(area, path) && !isExempt;
  };
  if (hides(home)) return "it is in errand's own folder";
  if (worktrees.some(hides)) return "it is in another task's worktree";
  return hides(dirname(scratch)) ? "it is in another task's scratch folder" : undefined;
}

function whyProtected(path: string, givenName: string, { folder, subagents }: GuardedFolders): string | undefined {
  if (subagents.some((area) => isWithin(area, path))) return "it is in a subagent's worktree. Merge that work first";
  if (!isWithin(folder, path)) return `it is outside the task's folder, ${folder}`;
  const names = [relative(folder, path), givenName];
  if (names.some((name) => PROJECT_SETTINGS.test(name))) return "it holds errand's settings for the project";
  if (names.some((name) => GIT_CONTROL.test(name))) return "git's hooks and settings run outside the sandbox";
  return undefined;
}

/** Follows every link in an absolute path, even if the path or a link's target does not exist yet. */
async function realPathOf(path: string, links = 0): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || links > MAX_LINKS) throw error;
  }
  const parent = await realPathOf(dirname(path), links);
  const entry = join(parent, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  return target === undefined ? entry : realPathOf(joinKeepingDots(parent, target), links + 1);
}

/** Unlike `resolve`, this keeps `..`, because after a link only the file system knows where `..` leads. */
function joinKeepingDots(folder: string, path: string): string {
  return isAbsolute(path) ? path : folder + sep + path;
}
