import type { Footprint } from '../core/footprints.ts';
import type { Database } from './database.ts';

export function saveFootprint(db: Database, footprint: Footprint): void {
  const { taskId, path, from, to, folder, input } = footprint;
  db.run(
    'INSERT OR REPLACE INTO footprints (task_id, path, from_at, to_at, folder, footprint) VALUES (?, ?, ?, ?, ?, ?)',
    ...[taskId, path ?? '', from, to, folder, JSON.stringify({ ...footprint, input: db.text(input) ?? undefined })],
  );
}

export function footprintsNear(db: Database, folder: string, since: number): Footprint[] {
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

/** A tool of a task that has ended no longer runs, whatever the task last said. */
export function closeFootprints(db: Database, taskId: string, now: number): void {
  db.run('UPDATE footprints SET to_at = ? WHERE task_id = ? AND to_at IS NULL', now, taskId);
}
