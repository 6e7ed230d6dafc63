/**
 * A trace that a task left on the file system: a file that its file tool wrote, or with no `path`, a time in which
 * one of its other tools ran. Times are epoch milliseconds, and `to` is `null` while the tool is still running.
 */
export interface ToolActivity {
  taskId: string;
  /** The task's folder. This and `path` are absolute. */
  folder: string;
  path: string | null;
  from: number;
  to: number | null;
  /** The start of the tool's input, which may name the files that it changed. */
  input?: string;
}

/** Shared by all of errand's processes on a machine. */
export interface ToolActivityStore {
  /** Replaces an earlier footprint with the same task, `path` and `from`. */
  leave(footprint: ToolActivity): void;
  /** Every task's footprints in, above or below `folder` that are open or ended after `since`. */
  near(folder: string, since: number): Promise<ToolActivity[]>;
}

export type { ToolActivity as Footprint }; // FORWARD
