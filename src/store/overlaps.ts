import { relative, resolve } from 'node:path';
import { addNote, type TaskRecord } from '../core/record.ts';
import { shortId } from '../core/text.ts';
import type { Database } from './database.ts';
import { ancestorsOf, recordOf, saveRecord, selectTasks, type TaskRow, ticketOf } from './task-rows.ts';

const NAMED_FILES = 10;
/** A hundred tasks that append to one log need not each hear of all the others. */
const NAMED_TASKS = 5;

/** Warns both sides when a task that is ending modified the same files as an unrelated one that worked beside it. */
export function noteOverlaps(db: Database, task: TaskRow, record: TaskRecord): string[] {
  // A relayed task's files are on another machine, whose own errand notes overlaps.
  if (record.worktree || record.relay) return [];
  const others = new Map<string, { other: TaskRow; paths: string[] }>();
  for (const file of [...record.filesModified, ...record.filesMaybeModified]) {
    const path = resolve(task.cwd, file);
    const earlier = selectTasks(
      db,
      `WHERE seq IN (SELECT task_seq FROM modified_files WHERE path = ? ORDER BY task_seq DESC LIMIT ${NAMED_TASKS})
         AND (batch_id = ? OR ended_at > ?)`,
      ...[path, task.batch_id, task.started_at],
    );
    for (const other of earlier.filter((candidate) => !isOrdered(db, task, candidate))) {
      const entry = others.get(other.id) ?? { other, paths: [] };
      others.set(other.id, entry);
      entry.paths.push(path);
    }
    db.run('INSERT OR IGNORE INTO modified_files (path, task_seq) VALUES (?, ?)', path, task.seq);
  }

  return [...others.values()].map(({ other, paths }) => {
    const otherRecord = recordOf(db, other);
    addNote(otherRecord.warnings, overlapWarning(other, task, paths));
    saveRecord(db, other, otherRecord);
    return overlapWarning(task, other, paths);
  });
}

/** A parent and its child, or a task and one that it comes after, edit the same file on purpose. */
function isOrdered(db: Database, task: TaskRow, earlier: TaskRow): boolean {
  if (ancestorsOf(earlier).includes(task.id)) return true;
  const before = new Set(ticketOf(task).after);
  for (const id of before) {
    for (const dependency of selectTasks(db, 'WHERE id = ?', id)) {
      for (const next of ticketOf(dependency).after) before.add(next);
    }
  }
  return before.has(earlier.id);
}

function overlapWarning(reader: TaskRow, other: TaskRow, paths: string[]): string {
  const files = paths.slice(0, NAMED_FILES).map((path) => relative(reader.cwd, path));
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : '';
  return `overlap: task ${shortId(other.id)} may also have modified ${files.join(', ')}${more}, so one edit may have overwritten the other; \`worktree\` keeps tasks apart`;
}
