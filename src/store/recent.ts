// The newest tasks of each kind, for a shell's completion.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Redactor } from '../core/secrets.ts';
import { Database, LIST } from './database.ts';
import { connect } from './sqlite.ts';

const CONDITIONS = {
  all: 'true',
  live: 'ended_at IS NULL',
  unfetched: '(ended_at IS NULL OR (parent_id IS NULL AND NOT fetched))',
  ended: 'ended_at IS NOT NULL',
  inboxCandidates: 'seq IN (SELECT task_seq FROM inbox_candidates)',
};

export type TaskSelection = keyof typeof CONDITIONS | 'withWorktree';

export interface RecentTask {
  id: string;
  batch_id: string;
  batch_size: number;
  name: string | null;
  goal: string;
}

/** Reads the store as it is, without making or migrating it. Throws if there is none. */
export function peekAtStore<Result>(home: string, read: (db: Database) => Result): Result {
  const file = join(home, 'store.db');
  const connection = connect(file, { readOnly: true });
  try {
    return read(new Database(connection, file, new Redactor({})));
  } finally {
    connection.close();
  }
}

/** The newest `limit` tasks of the selection whose own id or whose batch's id starts with `prefix`, newest first. */
export function recentTasks(db: Database, selection: TaskSelection, prefix: string, limit: number): RecentTask[] {
  const seqs = selection === 'withWorktree' ? [JSON.stringify(tasksWithWorktrees(db))] : [];
  return db.all(
    `SELECT id, batch_id, name, goal, (SELECT count(*) FROM tasks AS peer WHERE batch_id = tasks.batch_id) AS batch_size
     FROM tasks WHERE ${selection === 'withWorktree' ? `seq IN ${LIST}` : CONDITIONS[selection]}
       AND (instr(id, ?) = 1 OR instr(batch_id, ?) = 1)
     ORDER BY seq DESC LIMIT ?`,
    ...[...seqs, prefix, prefix, limit],
  );
}

/** The `seq` of each task whose worktree is still there, and of its tree's root, through which that is reached too. */
function tasksWithWorktrees(db: Database): number[] {
  // A resume takes the worktree over, so only the latest task of a piece of work is given.
  const rows = db.all<{ seq: number; root_seq: number | null; path: string }>(
    `SELECT seq, (SELECT seq FROM tasks AS root WHERE id = tasks.root_id) AS root_seq,
       record ->> '$.worktree.path' AS path
     FROM records CROSS JOIN tasks ON seq = task_seq
     WHERE instr(record, '"worktree":{') AND path IS NOT NULL
       AND NOT EXISTS (SELECT 1 FROM tasks AS later WHERE resumes_id = tasks.id)`,
  );
  return rows.filter(({ path }) => existsSync(path)).flatMap(({ seq, root_seq }) => [seq, root_seq ?? seq]);
}
