import { codeOf, ErrandError, messageOf } from '../core/errors.ts';

const EXPLANATIONS = {
  unwritable: 'cannot be written. Check its permissions, or set ERRAND_HOME to a folder that you can write',
  full: 'cannot be written because the disk is full. Free some space; nothing that was accepted is lost',
  failing: 'could not be read or written. The disk may be full or failing',
  damaged: 'is damaged, and was left as it is. To start a new one, move every store.db* file aside, or set ERRAND_HOME',
  locked: 'is locked by another process, which may be suspended. Let that process go on, or end it',
};

/** What can be wrong with the machine, as opposed to a statement, so that the same write may succeed later. */
export type Fault = keyof typeof EXPLANATIONS;

/** By SQLite's primary result code or by system error code. */
const FAULTS: Record<number | string, Fault> = {
  3: 'unwritable', // SQLITE_PERM
  5: 'locked', // SQLITE_BUSY
  6: 'locked', // SQLITE_LOCKED
  8: 'unwritable', // SQLITE_READONLY
  10: 'failing', // SQLITE_IOERR
  11: 'damaged', // SQLITE_CORRUPT
  13: 'full', // SQLITE_FULL
  14: 'unwritable', // SQLITE_CANTOPEN
  15: 'locked', // SQLITE_PROTOCOL
  26: 'damaged', // SQLITE_NOTADB
  EACCES: 'unwritable',
  EPERM: 'unwritable',
  EROFS: 'unwritable',
  EEXIST: 'unwritable',
  ENOENT: 'unwritable',
  ENOTDIR: 'unwritable',
  ENOSPC: 'full',
  EDQUOT: 'full',
};

/** The packaged SQLite gives some of its errors no result code, which leaves SQLite's own words. */
const WORDS: Record<Fault, RegExp> = {
  unwritable: /readonly database|unable to open database/,
  full: /disk is full/,
  failing: /disk I\/O error/,
  damaged: /is malformed|malformed database|not a database/,
  locked: /is locked|locking protocol/,
};

export function faultOf(error: unknown): Fault | undefined {
  if (error instanceof ErrandError) return error.code === 'store_unavailable' ? faultOf(error.cause) : undefined;
  if (error instanceof Error && 'errcode' in error) return FAULTS[Number(error.errcode) & 0xff];
  if (codeOf(error) !== 'ERR_SQLITE_ERROR') return FAULTS[codeOf(error) ?? ''];
  return Object.keys(WORDS)
    .filter(isFault)
    .find((fault) => WORDS[fault].test(messageOf(error)));
}

export function isFault(name: string): name is Fault {
  return Object.hasOwn(EXPLANATIONS, name);
}

export function describeFault(fault: Fault, file: string): string {
  return `The store ${file} ${EXPLANATIONS[fault]}.`;
}

/** A fault of the machine in words that say what to do; any other error as it is. */
export function explain(error: unknown, file: string): unknown {
  const fault = faultOf(error);
  if (!fault || error instanceof ErrandError) return error;
  return new ErrandError('store_unavailable', `${describeFault(fault, file)} (${messageOf(error)})`, { cause: error });
}
