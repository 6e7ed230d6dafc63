import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import { decodeDocument } from './encoding.ts';
import { requireWithin, type SizeLimit, TASK_TEXT } from './limits.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
};

/** Reads a file, or stdin for `-`, in any usual encoding. Every line end becomes `\n`. */
export async function readTextFile(pathOrDash: string, cwd: string, limit: SizeLimit = TASK_TEXT): Promise<string> {
  const name = nameOfFile(pathOrDash);
  try {
    return decodeDocument(await readBytes(pathOrDash, cwd, limit), name);
  } catch (error) {
    throw cannotRead(name, error);
  }
}

/** Words the failure to read a file that a caller has named. */
export function cannotRead(name: string, error: unknown): ErrandError {
  if (error instanceof ErrandError) return error;
  const cause = CAUSES[codeOf(error) ?? ''] ?? messageOf(error).replace(/\.$/, '');
  return new ErrandError('invalid_input', `Cannot read ${name}: ${cause}.`, { cause: error });
}

export function nameOfFile(pathOrDash: string): string {
  return pathOrDash === '-' ? 'stdin' : pathOrDash;
}

async function readBytes(pathOrDash: string, cwd: string, limit: SizeLimit): Promise<Buffer> {
  const name = nameOfFile(pathOrDash);
  const path = resolve(cwd, pathOrDash);
  if (pathOrDash !== '-') requireWithin(limit, (await stat(path)).size, name);
  const chunks: Buffer[] = [];
  let size = 0;
  // A pipe's size is not known in advance, so reading stops as soon as the limit is passed.
  for await (const chunk of pathOrDash === '-' ? process.stdin : createReadStream(path)) {
    size += chunk.length;
    requireWithin(limit, size, name);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
