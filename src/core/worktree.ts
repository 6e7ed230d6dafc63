/** A task's own git worktree. It is stored as JSON, so fields are only ever added. */
export interface Worktree {
  /** The top folder of the checkout that the worktree was made from. A merge goes there. */
  origin: string;
  /** The top folder of the worktree. */
  path: string;
  /** The task's `cwd`, inside the worktree. */
  folder: string;
  branch: string;
  /** The commit that holds what the task started from. */
  base: string;
  /** For changes that came from another machine: their digest, which tells whether anyone has edited them since. */
  received?: string;
  /** The `worktree_setup` command that has run in the worktree. */
  setup?: string;
}
