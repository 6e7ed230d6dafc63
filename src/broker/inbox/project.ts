import { existsSync, realpathSync } from 'node:fs';
import { isConversationOf } from '../../config/projects/conversations.ts';
import { locate } from '../../config/projects/locate.ts';
import { readRegistry } from '../../config/projects/registry.ts';
import { isWithin } from '../../core/paths.ts';
import type { Store } from '../../store/store.ts';
import { rootOf, specOf, type TaskRow } from '../../store/tasks.ts';

/**
 * What `errand inbox` means by this project: the registered project around the caller's folder, or else its
 * repository with all its worktrees, or else the folder itself. Whatever lies below counts too.
 */
export class CurrentProject {
  readonly #store: Store;
  readonly #projects: ReturnType<typeof readRegistry>;
  readonly #name: string | undefined;
  readonly #top: string | undefined;
  readonly #folder: string;
  readonly #knownFolders = new Map<string, boolean>();

  constructor(store: Store, cwd: string) {
    this.#store = store;
    this.#projects = readRegistry(store.home);
    this.#folder = existsSync(cwd) ? realpathSync.native(cwd) : cwd;
    this.#name = locate(this.#folder, this.#projects).project?.name;
    this.#top = this.#topOf(this.#folder);
  }

  hasFolder(folder: string): boolean {
    const isInside = this.#knownFolders.get(folder) ?? this.#isInside(folder);
    this.#knownFolders.set(folder, isInside);
    return isInside;
  }

  /** Work belongs where it was done, and also where it came from: its lead's project, or the project that asked. */
  hasTask(task: TaskRow): boolean {
    const { db } = this.#store;
    const root = rootOf(db, task);
    if (this.hasFolder(root.cwd) || this.hasFolder(task.cwd)) return true;
    const ask = root.kind === 'ask' ? specOf(db, root).ask : undefined;
    // All callers outside registered projects share one conversation with an agent, under an empty name.
    return ask !== undefined && isConversationOf(this.#name ?? '', ask);
  }

  #isInside(folder: string): boolean {
    if (isWithin(this.#top ?? this.#folder, folder)) return true;
    const top = this.#topOf(folder);
    return top === this.#top && (top !== undefined || isWithin(folder, this.#folder));
  }

  #topOf(folder: string): string | undefined {
    const { project, repository } = locate(folder, this.#projects);
    return project?.folder ?? repository;
  }
}
