// What the user has read, so that a merge, a discard or a landing can insist on exactly that.

import type { FileStat } from '../../src/core/views.ts';
import type { Changes } from '../api/queries.ts';
import { storedRecord } from '../browser-state.ts';

/** The digest of each diff, by its task's id. */
export type Digests = Record<string, string>;

/** The digest of the diff that the user last read of each task. */
export const readDigests = storedRecord<string>('read');

export function digestsOf(changes: Changes): Digests {
  const parts = [changes, ...changes.descendants];
  return Object.fromEntries(parts.flatMap(({ task_id, digest }) => (digest ? [[task_id, digest]] : [])));
}

/** Whether `current` holds a diff that is not among those that were read. */
export function hasUnread(current: Digests, read: Digests): boolean {
  return Object.entries(current).some(([id, digest]) => read[id] !== digest);
}

/** The files of the work and of its subagents. */
export function filesOf(changes: Changes): FileStat[] {
  return [changes, ...changes.descendants].flatMap(({ stat = [] }) => stat);
}

/** The tasks whose work lands along with this work: those that it came after, and its subagents. */
export function idsBroughtBy({ inherited = [], descendants }: Changes): string[] {
  return [...inherited, ...descendants].map(({ task_id }) => task_id);
}
