import { chmodSync, lstatSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { deleteAll } from './folders.ts';

const USER_ID = process.getuid?.();

/**
 * This ignores TMPDIR, because all the user's processes must agree on it and a socket's path is limited to about
 * 100 bytes.
 */
export const SCRATCH_ROOT = `${process.platform === 'darwin' ? '/private/tmp' : '/tmp'}/errand-${USER_ID}`;

/** A link whose target is the task's id. It exists only inside a sandbox, where a process cannot see its ancestors. */
export const SANDBOXED_TASK = join(SCRATCH_ROOT, '.task');

export function scratchOf(taskId: string): string {
  if (!isTaskId(taskId)) throw new ErrandError('invalid_input', `${JSON.stringify(taskId)} is not a task id.`);
  return join(SCRATCH_ROOT, taskId);
}

export function socketOf(taskId: string): string {
  return join(scratchOf(taskId), 'socket');
}

/**
 * The temporary folder of the task's confined processes. It lies outside the scratch folder, where those processes
 * could replace it with a link.
 */
export function tempOf(taskId: string): string {
  return `${scratchOf(taskId)}.tmp`;
}

/** Where a process in errand's sandbox finds the task's temporary folder. On Linux the folder is mounted at /tmp. */
export function confinedTempOf(taskId: string): string {
  return process.platform === 'darwin' ? tempOf(taskId) : '/tmp';
}

/** The variables that send temporary files to `folder`. zsh ignores TMPDIR, and puts here-documents at TMPPREFIX. */
export function tempVariables(folder: string): Record<string, string> {
  return { TMPDIR: folder, TMPPREFIX: join(folder, 'zsh') };
}

/** Keeps what is already there, so a recovered task finds its files again. */
export async function makeScratch(taskId: string): Promise<string> {
  const scratch = scratchOf(taskId);
  makePrivateFolder(scratch);
  return scratch;
}

export async function removeScratch(taskId: string): Promise<void> {
  if (!ownsScratchRoot()) return;
  // A task that ran no command has neither folder, and `rm` takes several times as long to find that out.
  const made = [scratchOf(taskId), tempOf(taskId)].filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  for (const folder of made) await deleteAll(folder);
}

export function isTaskId(text: string): boolean {
  return /^[\w-]+$/.test(text);
}

/** Makes a folder under the scratch root. Anyone can create names in /tmp, so the root's owner is checked first. */
export function makePrivateFolder(path: string): void {
  if (!lstatSync(SCRATCH_ROOT, { throwIfNoEntry: false })) mkdirSync(SCRATCH_ROOT, { recursive: true, mode: 0o700 });
  if (!ownsScratchRoot()) {
    throw new ErrandError(
      'access_denied',
      `errand keeps its scratch files in ${SCRATCH_ROOT}, which is not a folder of this user's. Remove it.`,
    );
  }
  chmodSync(SCRATCH_ROOT, 0o700);
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

export function ownsScratchRoot(): boolean {
  const stats = lstatSync(SCRATCH_ROOT, { throwIfNoEntry: false });
  return stats?.isDirectory() === true && stats.uid === USER_ID;
}
