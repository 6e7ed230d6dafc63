import { readFile } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { CACHE_FOLDERS, statOf, writeWhole } from '../files.ts';
import { openGit } from '../git/open.ts';
import { ABSENT_CONTENT, createStateReader, type FileState, isSameState } from './file-state.ts';
import { isIgnored, readCommitted } from './git-status.ts';
import type { FolderState } from './scan.ts';
import { sharedScan } from './scan.ts';

/** One file's change, made at some moment between `from` and `to`. */
interface ObservedChange {
  path: string;
  before: FileState;
  after: FileState;
  from: number;
  to: number;
}

/** What is saved in the task's scratch folder, so that the history survives a crash of the runner. */
interface SavedHistory {
  scan: Omit<FolderState, 'files'>;
  files: [string, ObservedChange['after']][];
  changes: ObservedChange[];
}

const FILE_NAME = 'changes.json';
/** After a scan that took longer than this, optional scans are skipped for `REST_FACTOR` times its duration. */
const SLOW_SCAN_MS = 200;
const REST_FACTOR = 5;

/** File times come from a clock that lags by up to one kernel tick. Some file systems count in whole seconds. */
const CLOCK_TICK_MS = 10;
const COARSE_CLOCK_TICK_MS = 2000;

/** Records which files of a folder changed and when, whoever changed them. Failures become warnings, not rejections. */
export class FolderHistory {
  readonly warnings = new Set<string>();
  readonly #folder: string;
  readonly #env: Environment;
  readonly #scratch: () => Promise<string>;
  readonly #slowScanMs: number;
  #latest: FolderState | undefined;
  #changes: ObservedChange[] = [];
  #lastScanDone: Promise<void> = Promise.resolve();
  #scanIsQueued = false;

  constructor(folder: string, env: Environment, scratch: () => Promise<string>, slowScanMs = SLOW_SCAN_MS) {
    this.#folder = folder;
    this.#env = env;
    this.#scratch = scratch;
    this.#slowScanMs = slowScanMs;
  }

  /** Loads the history that was saved before a crash. Returns false if there is none. */
  async restore(): Promise<boolean> {
    try {
      const saved: SavedHistory = JSON.parse(await readFile(join(await this.#scratch(), FILE_NAME), 'utf8'));
      this.#changes = [...saved.changes];
      this.#latest = { ...saved.scan, files: new Map(saved.files) };
      return true;
    } catch {
      return false;
    }
  }

  /**
   * An optional scan, which only narrows down the times of changes. It is skipped if the last scan is younger than
   * `freshMs`, or was slow and ended recently.
   */
  checkpoint(freshMs = 0): Promise<void> {
    const { from, to } = this.#latest ?? { from: 0, to: 0 };
    const restMs = to - from > this.#slowScanMs ? (to - from) * REST_FACTOR : freshMs;
    return Date.now() - to < restMs ? Promise.resolve() : this.scan();
  }

  scan(): Promise<void> {
    if (this.#scanIsQueued) return this.#lastScanDone;
    this.#scanIsQueued = true;
    this.#lastScanDone = this.#lastScanDone
      .then(() => this.#scanAndCompare())
      .catch((error) => void this.warnings.add(`files_modified may be incomplete: ${messageOf(error)}`));
    return this.#lastScanDone;
  }

  /** Each file's changes, oldest first. A file that ended as it began is left out. */
  netChanges(): ObservedChange[][] {
    const byPath = new Map<string, ObservedChange[]>();
    for (const change of this.#changes) byPath.set(change.path, [...(byPath.get(change.path) ?? []), change]);
    return [...byPath.values()].filter((changes) => {
      const first = changes[0];
      const last = changes.at(-1);
      return first && last && !isSameState(first.before, last.after);
    });
  }

  /** Whether the scans would miss a change to this file. */
  async wouldMiss(path: string): Promise<boolean> {
    return !this.#latest || isUnwatched(path, this.#latest, this.#env).catch(() => true);
  }

  async #scanAndCompare(): Promise<void> {
    // A tool's start and the request for a baseline arrive together. Waiting one turn lets them share a scan.
    await nextTurn();
    this.#scanIsQueued = false;
    const earlier = this.#latest;
    const later = await sharedScan(this.#folder, this.#env, earlier?.checkouts);
    const changes = earlier ? await compareScans(earlier, later, this.#env) : [];
    this.#latest = later;
    this.#changes = this.#changes.concat(changes);
    for (const warning of later.warnings) this.warnings.add(warning);
    if (!earlier || changes.length > 0) await this.#save(later);
  }

  async #save({ files, ...scan }: FolderState): Promise<void> {
    const saved: SavedHistory = { scan, files: [...files], changes: this.#changes };
    await writeWhole(join(await this.#scratch(), FILE_NAME), JSON.stringify(saved));
  }
}

async function compareScans(earlier: FolderState, later: FolderState, env: Environment): Promise<ObservedChange[]> {
  const before = new Map<string, FileState>();
  for (const [path, { committed }] of later.files) before.set(path, committed ?? { content: ABSENT_CONTENT });
  for (const [path, state] of await changedByCommits(earlier, later, env)) before.set(path, state);
  for (const [path, state] of earlier.files) before.set(path, state);

  const stateOf = createStateReader();
  const changes: ObservedChange[] = [];
  for (const [path, was] of before) {
    // A file that the later scan does not list may still exist, since it may have been committed or ignored.
    const after = later.files.get(path) ?? stateOf(path);
    if (isSameState(was, after)) continue;
    const time = timeOfChange(path, earlier, later);
    if (time) changes.push({ path, before: was, after, ...time });
  }
  return changes;
}

async function changedByCommits(
  earlier: FolderState,
  later: FolderState,
  env: Environment,
): Promise<[string, FileState][]> {
  const moves = later.checkouts.map(async ({ folder, repository, head }) => {
    const previous = earlier.checkouts.find((checkout) => checkout.folder === folder)?.head;
    if (previous === head) return [];
    return [...(await readCommitted(await openGit(repository, env), folder, [previous, head]))];
  });
  return (await Promise.all(moves)).flat();
}

/** When a file changed. Undefined if the file has merely become visible, as when git stops ignoring it. */
function timeOfChange(
  path: string,
  earlier: FolderState,
  later: FolderState,
): { from: number; to: number } | undefined {
  const since = earlier.from + 1;
  const own = changeTimeSince(path, earlier.from);
  if (own && own.from > later.to) return { from: since, to: later.to };
  if (own) return { ...own, to: Math.min(own.to, later.to) };

  // A file that was deleted, or that moved with its folder, has no new change time of its own. The change time of a
  // folder above it is then the latest moment at which that can have happened.
  const exists = statOf(path) !== undefined;
  for (let folder = dirname(path); folder !== later.folder || !exists; folder = dirname(folder)) {
    const latest = changeTimeSince(folder, earlier.from);
    if (latest) return { from: since, to: Math.max(since, Math.min(latest.to, later.to)) };
    if (folder === later.folder || !isWithin(later.folder, folder)) break;
  }
  // A file that the earlier scan listed and that differs now has changed, whatever a file server's clock says.
  return exists && !earlier.files.has(path) ? undefined : { from: since, to: later.to };
}

/**
 * The span in which a path last changed, unless that was before `since`. This uses the change time because, unlike the
 * modification time, a program cannot set it.
 */
function changeTimeSince(path: string, since: number): { from: number; to: number } | undefined {
  const stamped = statOf(path)?.ctimeMs;
  if (stamped === undefined) return undefined;
  const from = Math.floor(stamped);
  const to = from + (stamped % 1000 === 0 ? COARSE_CLOCK_TICK_MS : CLOCK_TICK_MS);
  return to >= since ? { from: Math.max(from, since), to } : undefined;
}

/** Whether scans skip `path`, because it is outside the folder, ignored by git, or in a cache folder. */
async function isUnwatched(path: string, { folder, checkouts }: FolderState, env: Environment): Promise<boolean> {
  if (!isWithin(folder, path)) return true;
  const checkout = checkouts.findLast((each) => isWithin(each.folder, path));
  if (checkout) return isIgnored(await openGit(checkout.repository, env), path);
  return relative(folder, path)
    .split(sep)
    .some((name) => CACHE_FOLDERS.has(name));
}
