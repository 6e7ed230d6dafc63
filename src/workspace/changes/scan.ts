import { type Dirent, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errandHome } from '../../config/home.ts';
import { messageOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { SCRATCH_ROOT } from '../../processes/scratch.ts';
import { worktreePlaces } from '../../processes/worktree-roots.ts';
import { CACHE_FOLDERS } from '../files.ts';
import { openGit } from '../git/open.ts';
import { findRepository, type Repository, repositoryAt } from '../git/repository.ts';
import { createStateReader, type FileState } from './file-state.ts';
import { isIgnored, listSubmodules, readStatus } from './git-status.ts';

/**
 * The files of a folder, as a scan found them between `from` and `to`. For the parts that git tracks, `files` lists
 * only what differs from the last commit. Paths are absolute.
 */
export interface FolderState {
  folder: string;
  from: number;
  to: number;
  checkouts: ScannedCheckout[];
  files: Map<string, FileState & { committed?: FileState }>;
  warnings: string[];
}

/** A part of the scanned folder that git tracks. */
export interface ScannedCheckout {
  folder: string;
  repository: Repository;
  submodules: string[];
  head?: string;
}

const MAX_ENTRIES = 50_000;
const MAX_CHECKOUTS = 32;
const FILES_PER_TURN = 256;
const METADATA_FOLDERS = new Set(['.git', '.hg', '.svn', '.errand']);

const queuedScans = new Map<string, Promise<FolderState>>();
const runningScans = new Map<string, Promise<unknown>>();

/**
 * Returns a scan that starts after this call. A scan that is already running may have passed a file that has changed
 * since, so everyone who asks in the meantime shares the next scan.
 *
 * The first scan of a folder finds its checkouts, and later scans are given those as `known`. So git never runs in a
 * repository that the agent has made, which is walked like any other folder.
 */
export function sharedScan(folder: string, env: Environment, known?: ScannedCheckout[]): Promise<FolderState> {
  const layout = known?.map(({ head: _, ...checkout }) => checkout);
  const key = JSON.stringify([folder, layout, env.HOME, env.ERRAND_HOME]);
  const scan = queuedScans.get(key) ?? scanNext(key, () => new FolderScanner(folder, env, known).scan());
  queuedScans.set(key, scan);
  return scan;
}

async function scanNext(key: string, start: () => Promise<FolderState>): Promise<FolderState> {
  await Promise.allSettled([runningScans.get(key), nextTurn()]);
  queuedScans.delete(key);
  const scan = start().finally(() => runningScans.delete(key));
  runningScans.set(key, scan);
  return scan;
}

/** Makes one scan. It asks git about the folders that git tracks, and walks the others. */
class FolderScanner {
  readonly #state: FolderState;
  readonly #env: Environment;
  readonly #errandFolders: string[];
  readonly #known: ScannedCheckout[] | undefined;
  readonly #stateOf = createStateReader();
  /**
   * The folders to visit. The order is breadth first, so that a scan that reaches its limit has seen the nearest files.
   */
  readonly #queue: Set<string>;
  #entries = 0;

  constructor(folder: string, env: Environment, known: ScannedCheckout[] | undefined) {
    this.#state = { folder, from: Date.now(), to: 0, checkouts: [], files: new Map(), warnings: [] };
    this.#env = env;
    const home = errandHome(env);
    this.#errandFolders = [home, SCRATCH_ROOT, ...worktreePlaces({ home, env })].filter(
      (area) => !isWithin(area, folder),
    );
    this.#known = known;
    this.#queue = new Set([folder, ...(known ?? []).map((checkout) => checkout.folder)]);
  }

  async scan(): Promise<FolderState> {
    for (const folder of this.#queue) {
      if (!this.#isInErrandFolder(folder) && !(await this.#scanWithGit(folder))) await this.#scanEntries(folder);
    }
    if (this.#entries > MAX_ENTRIES) {
      this.#state.warnings.push(
        `files_modified may be incomplete: only the first ${MAX_ENTRIES} entries of ${this.#state.folder} were watched.`,
      );
    }
    return { ...this.#state, to: Date.now() };
  }

  /** Adds the folder's files from `git status`. Returns false if git does not track the folder. */
  async #scanWithGit(folder: string): Promise<boolean> {
    const known = this.#known?.find((checkout) => checkout.folder === folder);
    const repository = this.#known ? known?.repository : this.#findRepository(folder);
    if (!repository) return false;
    try {
      const git = await openGit(repository, this.#env);
      if (!known && (await isIgnored(git, folder))) return false;
      const [{ head, dirty, nested }, submodules] = await Promise.all([
        readStatus(git, folder),
        known?.submodules ?? listSubmodules(git, folder),
      ]);
      this.#state.checkouts.push({ folder, repository, submodules, head });
      for (const inner of [...submodules, ...nested]) this.#queue.add(inner);
      for (const [path, committed] of dirty) await this.#addFile(path, committed);
      return true;
    } catch (error) {
      if (!known) return false;
      this.#state.checkouts.push(known);
      this.#state.warnings.push(`files_modified may be incomplete in ${folder}: ${messageOf(error)}`);
      return true;
    }
  }

  #findRepository(folder: string): Repository | undefined {
    if (folder === this.#state.folder) return findRepository(folder);
    const hasRoom = this.#state.checkouts.length < MAX_CHECKOUTS && this.#entries <= MAX_ENTRIES;
    return hasRoom ? repositoryAt(folder) : undefined;
  }

  async #scanEntries(folder: string): Promise<void> {
    if (this.#entries > MAX_ENTRIES) return;
    for (const entry of entriesOf(folder)) {
      if (METADATA_FOLDERS.has(entry.name)) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        if (!CACHE_FOLDERS.has(entry.name)) this.#queue.add(path);
        this.#entries++;
      } else {
        await this.#addFile(path);
      }
      if (this.#entries > MAX_ENTRIES) return;
    }
  }

  async #addFile(path: string, committed?: FileState): Promise<void> {
    if (this.#isInErrandFolder(path) || ++this.#entries > MAX_ENTRIES) return;
    this.#state.files.set(path, { ...this.#stateOf(path), committed });
    if (this.#state.files.size % FILES_PER_TURN === 0) await nextTurn();
  }

  /** errand's own files change all the time, so they are skipped, unless the scanned folder itself lies among them. */
  #isInErrandFolder(path: string): boolean {
    return this.#errandFolders.some((area) => isWithin(area, path));
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
