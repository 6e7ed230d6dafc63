// The `writable` key of an agent's entry: folders outside the task's in which its program keeps its own state.

import { resolve } from 'node:path';
import { expandHome } from '../../config/home.ts';
import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { makeFolders } from '../../processes/folders.ts';

/** How Linux and macOS report a write that the sandbox refused. */
const REFUSED_WRITE = /read-only file system|operation not permitted|\b(EROFS|EPERM)\b/i;

/**
 * Returns the entry's `writable` folders as absolute paths. It makes those that are missing, because the program could
 * not do so from inside the sandbox.
 */
export async function prepareWritable({ agent, env, folder, processes }: DriverContext): Promise<string[]> {
  if (!agent.writable?.length || !(await processes.canConfine())) return [];
  const paths = agent.writable.map((path) => resolve(folder, expandHome(path, env.HOME)));
  // An existing file may be named too, and making a folder of it fails.
  await Promise.allSettled(paths.map(async (path) => makeFolders(path, 0o700)));
  return paths;
}

/**
 * Adds the remedy to a program's error, if the cause may be a write which the sandbox refused. Some programs report only
 * an internal error, and print its cause to `stderr`.
 */
export async function withWritableAdvice(
  { agent, processes }: DriverContext,
  error: string,
  stderr = '',
): Promise<string> {
  const printed = /internal error/i.test(error) && stderr.split('\n').findLast((line) => REFUSED_WRITE.test(line));
  if (!(printed || REFUSED_WRITE.test(error)) || !(await processes.canConfine())) return error;
  return (
    `${error}\n${printed ? `It printed: ${oneLine(printed, 300)}\n` : ''}` +
    `If ${agent.name}, or a hook or server of its own, writes outside the task's folder, the sandbox must allow that. ` +
    `Name the folder in its entry in config.yaml, as in writable: [~/.${agent.name}].`
  );
}
