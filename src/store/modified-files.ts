import { relative, resolve } from 'node:path';
import { addNote, type TaskRecord } from '../core/record.ts';
import { shortId } from '../core/text.ts';
import type { ToolActivity } from '../core/tool-activity.ts';
import type { Database } from './database.ts';
import { ancestorsOf, findTask, queueEntryOf, recordOf, saveRecord, selectTasks, type TaskRow } from './tasks.ts';

// Which task modified which files. Records of tool activity tell apart the tasks that work in one folder at the same time, and
// `noteOverlaps` warns tasks that may have overwritten each other's edits.

const NAMED_FILES = 10;
/** If a hundred tasks append to one log, each need not be warned of all the others. */
const NAMED_TASKS = 5;

export function saveToolActivity(db: Database, activity: ToolActivity): void {
  const { taskId, path, from, to, folder, input } = activity;
  db.run(
    'INSERT OR REPLACE INTO footprints (task_id, path, from_at, to_at, folder, footprint) VALUES (?, ?, ?, ?, ?, ?)',
    ...[taskId, path ?? '', from, to, folder, JSON.stringify({ ...activity, input: db.text(input) ?? undefined })],
  );
}

/** The tool activity that was open at `since` or later, in `folder` or in a folder above or below it. */
export function toolActivityNear(db: Database, folder: string, since: number): ToolActivity[] {
  return db
    .all<{ footprint: string; to_at: number | null }>(
      `SELECT footprint, to_at FROM footprints
       WHERE (to_at IS NULL OR to_at >= ?)
         AND (instr(rtrim(folder, '/') || '/', ?) = 1 OR instr(?, rtrim(folder, '/') || '/') = 1)`,
      ...[since, folder.replace(/\/?$/, '/'), `${folder}/`],
    )
    .map((row) => ({ ...JSON.parse(row.footprint), to: row.to_at }));
}

export function filesWrittenBy(db: Database, taskId: string): string[] {
  const sql = "SELECT DISTINCT path FROM footprints WHERE task_id = ? AND path != '' ORDER BY path";
  return db.all<{ path: string }>(sql, taskId).map((row) => row.path);
}

/** Marks a task's tools as finished when the task ends, even if its runner never reported their end. */
export function closeToolActivity(db: Database, taskId: string, now: number): void {
  db.run('UPDATE footprints SET to_at = ? WHERE task_id = ? AND to_at IS NULL', now, taskId);
}

/**
 * Called as a task ends. Finds the unrelated tasks that worked beside it and modified the same files. It adds a warning
 * to each of their records, and gives the warnings for the task's own.
 */
export function noteOverlaps(db: Database, task: TaskRow, record: TaskRecord): string[] {
  // A remote task's files are on another machine, whose own errand notes overlaps.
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
  const before = new Set(queueEntryOf(task).after);
  for (const id of before) {
    const dependency = findTask(db, id);
    if (dependency) for (const next of queueEntryOf(dependency).after) before.add(next);
  }
  return before.has(earlier.id);
}

function overlapWarning(reader: TaskRow, other: TaskRow, paths: string[]): string {
  const files = paths.slice(0, NAMED_FILES).map((path) => relative(reader.cwd, path));
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : '';
  return `overlap: task ${shortId(other.id)} may also have modified ${files.join(', ')}${more}, so one edit may have overwritten the other; \`worktree\` keeps tasks apart`;
}
