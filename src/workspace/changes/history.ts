import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { writeWhole } from '../files.ts';
import { type Change, compareScans } from './compare.ts';
import { isSameState } from './file-state.ts';
import type { Scan } from './scan.ts';
import { sharedScan } from './shared-scan.ts';
import { isUnwatched } from './unwatched.ts';

interface Saved {
  scan: Omit<Scan, 'files'>;
  files: [string, Change['after']][];
  changes: Change[];
}

const FILE_NAME = 'changes.json';
/** A scan that takes longer than this is not repeated until the folder has had a rest several times as long. */
const SLOW_SCAN_MS = 200;
const REST_FACTOR = 5;

/** What changed in a folder and when, whoever did it. No method rejects: a failure becomes a warning. */
export class FolderHistory {
  readonly warnings = new Set<string>();
  readonly #folder: string;
  readonly #env: Environment;
  readonly #scratch: () => Promise<string>;
  #latest: Scan | undefined;
  #changes: Change[] = [];
  #work: Promise<void> = Promise.resolve();
  #scanIsQueued = false;

  constructor(folder: string, env: Environment, scratch: () => Promise<string>) {
    this.#folder = folder;
    this.#env = env;
    this.#scratch = scratch;
  }

  /** Takes up what was saved before a crash. False if nothing was. */
  async restore(): Promise<boolean> {
    try {
      const saved: Saved = JSON.parse(await readFile(join(await this.#scratch(), FILE_NAME), 'utf8'));
      this.#changes = [...saved.changes];
      this.#latest = { ...saved.scan, files: new Map(saved.files) };
      return true;
    } catch {
      return false;
    }
  }

  /** Scans unless that would be costly, or the last scan is fresh enough. Such scans only sharpen the times of changes. */
  checkpoint(freshMs = 0): Promise<void> {
    const { from, to } = this.#latest ?? { from: 0, to: 0 };
    const restMs = to - from > SLOW_SCAN_MS ? (to - from) * REST_FACTOR : freshMs;
    return Date.now() - to < restMs ? Promise.resolve() : this.scan();
  }

  scan(): Promise<void> {
    if (this.#scanIsQueued) return this.#work;
    this.#scanIsQueued = true;
    this.#work = this.#work
      .then(() => this.#advance())
      .catch((error) => void this.warnings.add(`files_modified may be incomplete: ${messageOf(error)}`));
    return this.#work;
  }

  /** Each file's changes, oldest first, without the files that ended as they began. */
  netChanges(): Change[][] {
    const byPath = new Map<string, Change[]>();
    for (const change of this.#changes) byPath.set(change.path, [...(byPath.get(change.path) ?? []), change]);
    return [...byPath.values()].filter((changes) => {
      const [first, last] = [changes[0], changes.at(-1)];
      return first && last && !isSameState(first.before, last.after);
    });
  }

  /** Whether a change of this file would have gone unseen. */
  async overlooks(path: string): Promise<boolean> {
    return !this.#latest || isUnwatched(path, this.#latest, this.#env).catch(() => true);
  }

  async #advance(): Promise<void> {
    // A tool's start and the wait for its baseline come together, and need only one scan.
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

  async #save({ files, ...scan }: Scan): Promise<void> {
    const saved: Saved = { scan, files: [...files], changes: this.#changes };
    await writeWhole(join(await this.#scratch(), FILE_NAME), JSON.stringify(saved));
  }
}
