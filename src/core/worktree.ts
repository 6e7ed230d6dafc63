/** A task's own git worktree. It is stored as JSON, so fields are only ever added. */
export interface Worktree {
  /** The top of the checkout that it was made from, and that a merge goes to. */
  origin: string;
  /** The top of the worktree. */
  path: string;
  /** The task's `cwd`, inside the worktree. */
  folder: string;
  branch: string;
  /** The commit that holds what the task started from. */
  base: string;
  /** A digest of the work that came from another machine, to tell whether anyone has edited it since. */
  received?: string;
  /** The `worktree_setup` that has run in it. */
  setup?: string;
}
