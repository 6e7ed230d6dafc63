/**
 * How git fails when the sandbox keeps a worktree task from the HEAD, index or branch of the user's checkout. Those
 * are single protected files, so the system's own error is often not "read-only file system", or is not printed.
 */
export const REFUSED_GIT_WRITE =
  /^(fatal|error): (.{0,200}: )?((unable to|could not) write (new[ _]index file|symref for HEAD|index)|couldn't set 'refs\/).{0,200}/im;
