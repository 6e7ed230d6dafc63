/**
 * Matches git's error when the sandbox stops a worktree task from writing the HEAD, index or branch of the user's
 * checkout. The sandbox protects those as single files, so the system's own error is often something other than
 * "read-only file system", or is not printed at all.
 */
export const REFUSED_GIT_WRITE =
  /^(fatal|error): (.{0,200}: )?((unable to|could not) write (new[ _]index file|symref for HEAD|index)|couldn't set 'refs\/).{0,200}/im;
