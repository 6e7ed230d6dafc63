import { homedir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { isWithin } from '../../core/paths.ts';
import { supportFolderOf, worktreeAround, worktreePlaces } from '../../disk/worktree-roots.ts';
import { scratchOf, tempOf } from '../../processes/scratch.ts';
import { Refusal } from '../refusal.ts';
import { statOf } from './disk.ts';
import { from, realPathOf } from './real-path.ts';

const PROCESS_STATE = /^\/proc\/(\d+|kcore)(\/|$)/;
const PROJECT_SETTINGS = /(^|\/)errand\.ya?ml$/i;
// All of .git, because a file such as `commondir` can point git at other hooks and settings.
const GIT_CONTROL = /(^|\/)(\.git|\.gitconfig|\.config\/git)(\/|$)/i;

interface Places {
  /** What the task may write: its folder, or all of its own worktree. */
  folder: string;
  /** The worktree that the task is in, and that worktree's support folder. */
  visible: string[];
  home: string;
  /** Where the worktrees of all tasks are. */
  worktrees: string[];
  scratch: string;
  /** What a sandboxed shell has in place of /tmp. */
  temp: string;
}

/** Holds the file tools to the task's access. They run in errand's own process, which no sandbox confines. */
export class PathGuard {
  readonly #context: DriverContext;
  #places: Promise<Places> | undefined;

  constructor(context: DriverContext) {
    this.#context = context;
  }

  /** The real path, or a `Refusal`. */
  async readable(path: string): Promise<string> {
    const real = await asTheShellSeesIt(await this.#resolve(path), await this.#realPlaces());
    const hidden = (await this.hiding())(real);
    if (hidden) throw new Refusal(`Cannot read ${path}: ${hidden}`, 'access: full');
    return real;
  }

  /** The real path, or a `Refusal`. */
  async writable(path: string): Promise<string> {
    const real = await this.#resolve(path);
    const { access } = this.#context.spec.settings;
    if (access === 'full') return real;
    const places = await this.#realPlaces();
    const reason = whyHidden(real, places) ?? whyProtected(real, basename(path), places);
    if (reason) throw new Refusal(`Cannot write ${path}: ${reason}`, 'access: full');
    if (access === 'read') throw new Refusal(`Cannot write ${path}: this task may only read`, 'access: write');
    return real;
  }

  /** A function that says why the task may not see a real path, if it may not. */
  async hiding(): Promise<(real: string) => string | undefined> {
    if (this.#context.spec.settings.access === 'full') return () => undefined;
    const places = await this.#realPlaces();
    return (real) => whyHidden(real, places);
  }

  #resolve(path: string): Promise<string> {
    const { folder, env } = this.#context;
    return realPathOf(
      from(
        folder,
        path.replace(/^~(?=\/|$)/, () => env.HOME || homedir()),
      ),
    );
  }

  #realPlaces(): Promise<Places> {
    this.#places ??= findPlaces(this.#context);
    return this.#places;
  }
}

async function findPlaces(context: DriverContext): Promise<Places> {
  const named = scratchOf(context.taskId);
  const [folder, home, scratches] = await Promise.all([
    // `cwd` was real at submission. If another task has made it a link since, the access must not follow.
    context.worktree?.path ?? (context.folder === context.spec.cwd ? context.folder : realPathOf(context.folder)),
    realPathOf(context.home),
    realPathOf(dirname(named)),
  ]);
  const around = worktreeAround(folder, context);
  return {
    folder,
    visible: around ? [around, supportFolderOf(around)] : [],
    home,
    worktrees: worktreePlaces(context),
    scratch: join(scratches, basename(named)),
    temp: join(scratches, basename(tempOf(context.taskId))),
  };
}

/** After `make > /tmp/log` in a sandbox, the model expects to read /tmp/log. */
async function asTheShellSeesIt(path: string, { folder, temp }: Places): Promise<string> {
  if (!isWithin('/tmp', path) || isWithin(folder, path) || isWithin(dirname(temp), path)) return path;
  const own = await realPathOf(join(temp, relative('/tmp', path)));
  const stats = await statOf(own);
  // A folder or an empty file may be only the mount point of the machine's own.
  const isOwn = stats && ((stats.isFile() && stats.size > 0) || !(await statOf(path)));
  return isOwn ? own : path;
}

function whyHidden(path: string, { folder, visible, home, worktrees, scratch, temp }: Places): string | undefined {
  if (PROCESS_STATE.test(path)) return "a process's memory and environment may hold keys";
  if ([scratch, temp, ...visible].some((area) => isWithin(area, path))) return undefined;
  // The task's folder may lie in a hidden one, as when a subagent is sent to its parent's scratch folder.
  const hides = (area: string) => isWithin(area, path) && !(isWithin(folder, path) && !isWithin(folder, area));
  if (hides(home)) return "it is in errand's own folder";
  if (worktrees.some(hides)) return "it is in another task's worktree";
  return hides(dirname(scratch)) ? "it is in another task's scratch folder" : undefined;
}

function whyProtected(path: string, givenName: string, { folder }: Places): string | undefined {
  if (!isWithin(folder, path)) return `it is outside the task's folder, ${folder}`;
  const names = [relative(folder, path), givenName];
  if (names.some((name) => PROJECT_SETTINGS.test(name))) return "it holds errand's settings for the project";
  if (names.some((name) => GIT_CONTROL.test(name))) return "git's hooks and settings run outside the sandbox";
  return undefined;
}
