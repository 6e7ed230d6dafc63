import type { Caller } from '../../core/task.ts';
import type { Database } from '../../store/database.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import { findTask, type TaskRow } from '../../store/tasks.ts';
import { childPieces } from '../descendants.ts';
import { patchFileOf } from '../remote.ts';
import { canSee, resolveId } from '../scope.ts';

/** One piece of work in the queue. */
export interface Entry {
  task: TaskRow;
  /** Whether its id, or its batch's, was given. Otherwise it comes with another piece. */
  isAskedFor: boolean;
  /** The newest of its tasks whose own id was given. */
  namedTask?: TaskRow;
  /** Whether another piece comes after it, or is its lead. */
  isNeeded: boolean;
  /** The pieces on whose files it started. They stand before it in the queue. */
  needs: Entry[];
}

/**
 * The pieces that the ids name or bring, each once. `entries` is the order in which they land: each after its
 * dependencies and before its descendants. `listed` is the order of the results, in which a named piece keeps its place.
 */
export function landingOrder(db: Database, caller: Caller, ids: string[]): { entries: Entry[]; listed: Entry[] } {
  const asked = ids.flatMap((id) => {
    const { kind, tasks } = resolveId(db, caller, id);
    return tasks.map((task) => ({
      piece: PieceOfWork.containing(db, task),
      named: kind === 'task' ? task : undefined,
    }));
  });
  const askedFor = new Set(asked.map(({ piece }) => piece.latest.id));
  const queue: Entry[] = [];
  const entries = new Map<string, Entry>();

  function add(piece: PieceOfWork, leads: Entry[]): Entry {
    const { latest } = piece;
    const known = entries.get(latest.id);
    if (known) return known;
    const entry: Entry = { task: latest, isAskedFor: askedFor.has(latest.id), isNeeded: false, needs: [...leads] };
    entries.set(latest.id, entry);
    for (const task of piece.dependencyIds().flatMap((id) => findTask(db, id) ?? [])) {
      if (!canSee(caller, task)) continue;
      const dependency = add(PieceOfWork.containing(db, task), leads);
      dependency.isNeeded = true;
      entry.needs.push(...(queue.includes(dependency) ? [dependency] : dependency.needs));
    }
    // A subagent that worked in its lead's folder has nothing of its own to land.
    if (entry.isAskedFor || hasOwnFiles(piece)) queue.push(entry);
    for (const child of childPieces(db, piece)) add(child, hasOwnFiles(piece) ? [entry] : leads).isNeeded = true;
    return entry;
  }

  const listed = new Set<Entry>();
  for (const { piece, named } of asked) {
    const before = queue.length;
    const entry = add(piece, []);
    if (named && named.seq > (entry.namedTask?.seq ?? 0)) entry.namedTask = named;
    for (const each of queue.slice(before)) if (each === entry || !each.isAskedFor) listed.add(each);
    listed.add(entry);
  }
  return { entries: queue, listed: [...listed] };
}

function hasOwnFiles(piece: PieceOfWork): boolean {
  const record = piece.currentRecord();
  return record.worktree !== undefined || patchFileOf(record) !== undefined;
}
