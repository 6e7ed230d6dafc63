import type { Attachment } from '../core/attach.ts';
import { type Database, LIST } from './database.ts';
import { selectTasks, type TaskRow } from './tasks.ts';

// A row belongs to the task of a piece of work that had started last when a person took the piece over. A resume
// therefore starts with a clean slate. Only a person makes rows, so there are few.

export interface AttachedTask {
  task: TaskRow;
  attachment: Attachment;
}

export function attachmentOf(db: Database, task: Pick<TaskRow, 'seq'>): Attachment | undefined {
  return db.allJson<Attachment>('SELECT attachment AS json FROM attachments WHERE task_seq = ?', task.seq)[0];
}

/** The attachments of those of `tasks` that have one, by `seq`. */
export function attachmentsOf(db: Database, tasks: TaskRow[]): Map<number, Attachment> {
  const rows = db.all<{ task_seq: number; attachment: string }>(
    `SELECT task_seq, attachment FROM attachments WHERE task_seq IN ${LIST}`,
    JSON.stringify(tasks.map((task) => task.seq)),
  );
  return new Map(rows.map((row) => [row.task_seq, JSON.parse(row.attachment)]));
}

export function attachedTasks(db: Database, { onlyOpen = false } = {}): AttachedTask[] {
  const seqs = `SELECT task_seq FROM attachments ${onlyOpen ? "WHERE attachment ->> '$.isOpen'" : ''}`;
  return selectTasks(db, `WHERE seq IN (${seqs})`).flatMap((task) => {
    const attachment = attachmentOf(db, task);
    return attachment ? { task, attachment } : [];
  });
}

export function saveAttachment(db: Database, task: Pick<TaskRow, 'seq'>, attachment: Attachment): void {
  // Paths stay exact, even if one of them happens to contain a secret's text.
  const json = JSON.stringify(attachment);
  db.run('INSERT OR REPLACE INTO attachments (task_seq, attachment) VALUES (?, ?)', task.seq, json);
  // What the person does may settle a failure, so the inbox must look at the task before it counts it.
  db.run('UPDATE inbox_candidates SET is_certain = 0 WHERE task_seq = ?', task.seq);
}

/** Changes some fields of an attachment, unless its task has been pruned. */
export function updateAttachment(db: Database, task: Pick<TaskRow, 'seq'>, fields: Partial<Attachment>): void {
  const attachment = attachmentOf(db, task);
  if (attachment) saveAttachment(db, task, { ...attachment, ...fields });
}
