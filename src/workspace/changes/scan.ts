import { type Dirent, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errandHome } from '../../config/home.ts';
import { messageOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { worktreePlaces } from '../../disk/worktree-roots.ts';
import { SCRATCH_ROOT } from '../../processes/scratch.ts';
import { CACHE_FOLDERS } from '../files.ts';
import { openGit } from '../git/open.ts';
import { findRepository, type Repository, repositoryAt } from '../git/repository.ts';
import { createStateReader, type FileState } from './file-state.ts';
import { isIgnored, listSubmodules, readStatus } from './git-status.ts';

/** A folder at one moment. Inside git it lists only what differs from the last commit. Paths are absolute. */
export interface FolderState {
  folder: string;
  from: number;
  to: number;
  checkouts: ScannedCheckout[];
  files: Map<string, FileState & { committed?: FileState }>;
  warnings: string[];
}

/** A part of the folder that git looks after. */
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

/**
 * The first scan finds the checkouts, and later ones are given them as `known`.
 * So git is never run in a repository that the agent made: that is walked like any folder.
 */
export async function scanFolder(folder: string, env: Environment, known?: ScannedCheckout[]): Promise<FolderState> {
  return new FolderScanner(folder, env, known).scan();
}

class FolderScanner {
  readonly #scan: FolderState;
  readonly #env: Environment;
  readonly #errandsOwn: string[];
  readonly #known: ScannedCheckout[] | undefined;
  readonly #stateOf = createStateReader();
  /** Breadth first, so that a bounded scan sees what is nearest. */
  readonly #queue: Set<string>;
  #entries = 0;

  constructor(folder: string, env: Environment, known: ScannedCheckout[] | undefined) {
    this.#scan = { folder, from: Date.now(), to: 0, checkouts: [], files: new Map(), warnings: [] };
    this.#env = env;
    const home = errandHome(env);
    this.#errandsOwn = [home, SCRATCH_ROOT, ...worktreePlaces({ home, env })].filter((area) => !isWithin(area, folder));
    this.#known = known;
    this.#queue = new Set([folder, ...(known ?? []).map((checkout) => checkout.folder)]);
  }

  async scan(): Promise<FolderState> {
    for (const folder of this.#queue) {
      if (!this.#isErrandsOwn(folder) && !(await this.#askGit(folder))) await this.#list(folder);
    }
    if (this.#entries > MAX_ENTRIES) {
      this.#scan.warnings.push(
        `files_modified may be incomplete: only the first ${MAX_ENTRIES} entries of ${this.#scan.folder} were watched.`,
      );
    }
    return { ...this.#scan, to: Date.now() };
  }

  /** False if git does not look after this folder. */
  async #askGit(folder: string): Promise<boolean> {
    const known = this.#known?.find((checkout) => checkout.folder === folder);
    const repository = this.#known ? known?.repository : this.#discover(folder);
    if (!repository) return false;
    try {
      const git = await openGit(repository, this.#env);
      if (!known && (await isIgnored(git, folder))) return false;
      const [{ head, dirty, nested }, submodules] = await Promise.all([
        readStatus(git, folder),
        known?.submodules ?? listSubmodules(git, folder),
      ]);
      this.#scan.checkouts.push({ folder, repository, submodules, head });
      for (const inner of [...submodules, ...nested]) this.#queue.add(inner);
      for (const [path, committed] of dirty) await this.#add(path, committed);
      return true;
    } catch (error) {
      if (!known) return false;
      this.#scan.checkouts.push(known);
      this.#scan.warnings.push(`files_modified may be incomplete in ${folder}: ${messageOf(error)}`);
      return true;
    }
  }

  #discover(folder: string): Repository | undefined {
    if (folder === this.#scan.folder) return findRepository(folder);
    const hasRoom = this.#scan.checkouts.length < MAX_CHECKOUTS && this.#entries <= MAX_ENTRIES;
    return hasRoom ? repositoryAt(folder) : undefined;
  }

  async #list(folder: string): Promise<void> {
    if (this.#entries > MAX_ENTRIES) return;
    for (const entry of entriesOf(folder)) {
      if (METADATA_FOLDERS.has(entry.name)) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        if (!CACHE_FOLDERS.has(entry.name)) this.#queue.add(path);
        this.#entries++;
      } else {
        await this.#add(path);
      }
      if (this.#entries > MAX_ENTRIES) return;
    }
  }

  async #add(path: string, committed?: FileState): Promise<void> {
    if (this.#isErrandsOwn(path) || ++this.#entries > MAX_ENTRIES) return;
    this.#scan.files.set(path, { ...this.#stateOf(path), committed });
    if (this.#scan.files.size % FILES_PER_TURN === 0) await nextTurn();
  }

  /** errand's own files change all the time. The worktree that is scanned is watched all the same. */
  #isErrandsOwn(path: string): boolean {
    return this.#errandsOwn.some((area) => isWithin(area, path));
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

const queuedScans = new Map<string, Promise<FolderState>>();
const runningScans = new Map<string, Promise<unknown>>();

/**
 * A scan that starts after this call. One that is under way may have passed a file that has changed since,
 * so all who ask meanwhile share the next one.
 */
export function sharedScan(folder: string, env: Environment, known?: ScannedCheckout[]): Promise<FolderState> {
  const layout = known?.map(({ head: _, ...checkout }) => checkout);
  const key = JSON.stringify([folder, layout, env.HOME, env.ERRAND_HOME]);
  const scan = queuedScans.get(key) ?? scanNext(key, () => scanFolder(folder, env, known));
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
