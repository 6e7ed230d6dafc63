import type { LogEntry, LogEvent } from '../core/events.ts';
import { type Database, LIST } from './database.ts';

export interface TimedEvent {
  at: number;
  event: LogEvent;
}

export function appendEvents(db: Database, task: { seq: number }, events: TimedEvent[]): void {
  for (const { at, event } of events) {
    db.run('INSERT INTO events (task_seq, at, event) VALUES (?, ?, ?)', task.seq, at, db.json(event));
  }
}

/** The first `limit` events after `after`, or the last if `tail`. With no `taskSeqs`, it reads those of every task. */
export function readEvents(
  db: Database,
  query: { taskSeqs: number[] | undefined; after: number; limit: number; tail: boolean },
): LogEntry[] {
  const { taskSeqs, after, limit, tail } = query;
  const rows = db.all<{ seq: number; task_id: string; at: number; event: string }>(
    `SELECT events.seq, tasks.id AS task_id, at, event FROM events CROSS JOIN tasks ON tasks.seq = task_seq
     WHERE events.seq > ? ${taskSeqs ? `AND task_seq IN ${LIST}` : ''}
     ORDER BY events.seq ${tail ? 'DESC' : ''} LIMIT ?`,
    ...[after, ...(taskSeqs ? [JSON.stringify(taskSeqs)] : []), limit],
  );
  return (tail ? rows.reverse() : rows).map(({ event, ...row }) => ({ ...row, ...JSON.parse(event) }));
}
