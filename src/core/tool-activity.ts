/**
 * A record of when a task may have changed files. With a `path`, one of the task's file tools wrote that file. Without
 * a `path`, a tool that could have changed any file, such as a shell command, ran from `from` to `to`.
 *
 * Times are epoch milliseconds, and `to` is `null` while the tool is still running. The record is stored as JSON.
 */
export interface ToolActivity {
  taskId: string;
  /** The task's folder. Both `folder` and `path` are absolute. */
  folder: string;
  path: string | null;
  from: number;
  to: number | null;
  /** The beginning of the tool's input, which may name the files that the tool changed. */
  input?: string;
}

/** Holds the tool activity of every task on the machine, so that tasks in one folder can tell their changes apart. */
export interface ToolActivityStore {
  /** Saves a record, replacing an earlier record with the same task, `path` and `from`. */
  save(activity: ToolActivity): void;
  /** The records of every task that works in, above or below `folder`, if they are open or ended after `since`. */
  near(folder: string, since: number): Promise<ToolActivity[]>;
}
