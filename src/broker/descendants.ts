import type { Database } from '../store/database.ts';
import { PieceOfWork } from '../store/piece-of-work.ts';
import { findTask, recordOf } from '../store/tasks.ts';
import { descendantsOfTry } from '../store/tries.ts';

/** The pieces that any task of `piece` started itself, each after those that it depends on. */
export function childPieces(db: Database, piece: PieceOfWork): PieceOfWork[] {
  const tasks = piece.taskIds.toReversed().flatMap((id) => findTask(db, id) ?? []);
  const children = tasks
    .flatMap((task) => descendantsOfTry(db, task, recordOf(db, task)).filter((child) => child.parent_id === task.id))
    // A task that resumes a child belongs to that child's piece.
    .filter((child) => child.resumes_id === null)
    .map((child) => PieceOfWork.containing(db, child));

  const ordered = new Set<PieceOfWork>();
  const add = (child: PieceOfWork) => {
    if (ordered.has(child)) return;
    const needed = child.dependencyIds();
    for (const other of children) if (other.taskIds.some((id) => needed.includes(id))) add(other);
    ordered.add(child);
  };
  for (const child of children) add(child);
  return [...ordered];
}
