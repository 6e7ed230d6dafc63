// A worktree with its dependencies can take many seconds to delete, which nobody should have to wait for.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { errandHome } from '../config/home.ts';
import type { Environment } from '../core/settings.ts';
import { deleteLargeFolder } from '../processes/folders.ts';

/**
 * Takes a folder away at once, and leaves its deletion to a process that outlives this one. A folder that cannot be
 * moved into errand's home, as from another disk, is deleted before this returns.
 */
export async function deleteInBackground(folder: string, env: Environment): Promise<void> {
  if (!existsSync(folder)) return;
  const trash = trashFolder(errandHome(env));
  const moved = join(trash, randomUUID());
  try {
    await mkdir(trash, { recursive: true, mode: 0o700 });
    await rename(folder, moved);
  } catch {
    return deleteLargeFolder(folder, env);
  }
  // With no environment it has no task's marker, so it is not ended along with a task.
  spawn('/bin/rm', ['-rf', '--', moved], { cwd: '/', env: {}, detached: true, stdio: 'ignore' })
    .on('error', () => {})
    .unref();
}

/** Deletes what `rm` has left because it was killed or met a read-only folder. What fails is tried again next time. */
export async function emptyTrash(home: string, env: Environment): Promise<void> {
  const trash = trashFolder(home);
  for (const name of existsSync(trash) ? await readdir(trash) : []) {
    await deleteLargeFolder(join(trash, name), env).catch(() => {});
  }
}

export function trashFolder(home: string): string {
  return join(home, 'trash');
}
