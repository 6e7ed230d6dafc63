import type { Snapshot } from '../workspace/worktree/index.ts';

/** One snapshot for each batch and folder, so that all worktrees of a batch start from the same files. */
export class Snapshots {
  readonly #byBatch = new Map<string, Map<string, Promise<Snapshot>>>();

  of(batchId: string, cwd: string, take: () => Promise<Snapshot>): Promise<Snapshot> {
    const ofBatch = this.#byBatch.get(batchId) ?? new Map<string, Promise<Snapshot>>();
    const snapshot = ofBatch.get(cwd) ?? take();
    this.#byBatch.set(batchId, ofBatch.set(cwd, snapshot));
    snapshot.catch(() => ofBatch.delete(cwd));
    return snapshot;
  }

  clear(): void {
    this.#byBatch.clear();
  }
}
