import type { Handling } from '../core/inbox.ts';
import type { Database } from './database.ts';
import { queueItemNotice } from './notices.ts';
import type { TaskRow } from './tasks.ts';

/** `task` is the latest task of its piece of work, so a resume starts with a clean slate. */
export function saveHandling(db: Database, task: TaskRow, handling: Handling): void {
  const wasListed = handlingOf(db, task)?.state === 'left_out' && isCandidate(db, task);
  db.run('INSERT OR REPLACE INTO handlings (task_seq, handling) VALUES (?, ?)', task.seq, db.json(handling));
  db.run('DELETE FROM inbox_candidates WHERE task_seq = ?', task.seq);
  if (handling.state !== 'left_out') return;
  // Work that was left out waits again, even if it had been landed or dismissed before.
  db.run('INSERT INTO inbox_candidates SELECT seq, cwd, 0 FROM tasks WHERE seq = ?', task.seq);
  db.run('DELETE FROM dismissals WHERE task_seq = ?', task.seq);
  if (!wasListed) queueItemNotice(db, task);
}

function isCandidate(db: Database, task: TaskRow): boolean {
  return db.get('SELECT 1 FROM inbox_candidates WHERE task_seq = ?', task.seq) !== undefined;
}

export function handlingOf(db: Database, task: Pick<TaskRow, 'seq'>): Handling | undefined {
  return db.allJson<Handling>('SELECT handling AS json FROM handlings WHERE task_seq = ?', task.seq)[0];
}

/**
 * Work that a person has changed waits again, even if it had been landed or dismissed. `latest` is the latest task of
 * its piece. Gives the branch on which it had landed.
 */
export function returnToInbox(db: Database, latest: TaskRow): string | undefined {
  const handling = handlingOf(db, latest);
  // A conflict stays until the work has been tried again.
  if (handling?.state !== 'left_out') db.run('DELETE FROM handlings WHERE task_seq = ?', latest.seq);
  db.run('DELETE FROM dismissals WHERE task_seq = ?', latest.seq);
  db.run('INSERT OR REPLACE INTO inbox_candidates SELECT seq, cwd, 0 FROM tasks WHERE seq = ?', latest.seq);
  return handling?.state === 'landed' ? handling.branch : undefined;
}
