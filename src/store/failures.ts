import { codeOf, ErrandError, messageOf } from '../core/errors.ts';

const NOT_WRITABLE = 'cannot be written. Check its permissions, or set ERRAND_HOME to a folder that you can write';
const FULL = 'cannot be written because the disk is full. Free some space; nothing that was accepted is lost';
const DAMAGED = 'is damaged, and was left as it is. Move it aside to start a new one, or set ERRAND_HOME';
const LOCKED = 'is locked by another process, which may be suspended. Let that process go on, or end it';

const SQLITE_BUSY = 5;
const SQLITE_LOCKED = 6;
const SQLITE_PROTOCOL = 15;

/** By SQLite's primary result code or by system error code. */
const EXPLANATIONS: Record<number | string, string> = {
  3: NOT_WRITABLE,
  [SQLITE_BUSY]: LOCKED,
  [SQLITE_LOCKED]: LOCKED,
  8: NOT_WRITABLE,
  10: 'could not be read or written. The disk may be full or failing',
  11: DAMAGED,
  13: FULL,
  14: NOT_WRITABLE,
  [SQLITE_PROTOCOL]: LOCKED,
  26: DAMAGED,
  EACCES: NOT_WRITABLE,
  EPERM: NOT_WRITABLE,
  EROFS: NOT_WRITABLE,
  EEXIST: NOT_WRITABLE,
  ENOENT: NOT_WRITABLE,
  ENOTDIR: NOT_WRITABLE,
  ENOSPC: FULL,
  EDQUOT: FULL,
};

export function isBusy(error: unknown): boolean {
  return explanationOf(error) === LOCKED;
}

/** Whether the machine is at fault, not the statement, so that the same write may succeed later. */
export function isMachineFault(error: unknown): boolean {
  return explanationOf(error) !== undefined || (error instanceof ErrandError && error.code === 'store_unavailable');
}

/** A fault of the machine in words that say what to do; any other error as it is. */
export function explain(error: unknown, file: string): unknown {
  const explanation = explanationOf(error);
  if (!explanation) return error;
  return new ErrandError('store_unavailable', `The store ${file} ${explanation}. (${messageOf(error)})`, {
    cause: error,
  });
}

function explanationOf(error: unknown): string | undefined {
  const isSqlite = error instanceof Error && 'errcode' in error && typeof error.errcode === 'number';
  return EXPLANATIONS[isSqlite ? Number(error.errcode) & 0xff : (codeOf(error) ?? '')];
}
