import { existsSync } from 'node:fs';
import type { Handling, InboxKind } from '../core/inbox.ts';
import type { TaskRecord } from '../core/record.ts';
import { type Database, LIST } from './database.ts';
import { handlingOf } from './handlings.ts';
import { PieceOfWork } from './piece-of-work.ts';
import { recordOf, selectTasks, type TaskRow } from './tasks.ts';

// `whatWaits` is the one rule for what still needs somebody. The inbox, the `next` of outcomes and pruning all use it.
//
// A store may hold 100,000 past tasks, so the inbox asks only about those in `inbox_candidates`, which triggers fill as
// tasks end. A candidate is certain if it waits for as long as its row is there: a question or a failure that has no
// worktree, that no ask can answer and that no other machine sent. Those of other projects are counted without being read.

/** Why a piece of work waits. */
export interface Waiting {
  kind: Exclude<InboxKind, 'approval'>;
  piece: PieceOfWork;
  /** The record that says where the piece's changes are. */
  record: TaskRecord;
  /** The worktree or the patch file that holds changes which nobody has taken. */
  changes: { worktree: string } | { patchFile: string } | undefined;
  handling: Handling | undefined;
}

interface WaitingOptions {
  /** A child's question or failure went to its parent, so it does not wait for a person. This counts it too. */
  forParent?: boolean;
  /** The record of the piece's latest task, to save reading it again. */
  record?: TaskRecord;
}

/** What the piece of work that ends with the task `latest` waits for, whether or not it has been dismissed. */
export function whatWaits(db: Database, latest: TaskRow, options: WaitingOptions = {}): Waiting | undefined {
  const piece = new PieceOfWork(db, latest);
  if (piece.liveTasks.length > 0) return undefined;
  const handling = handlingOf(db, latest);
  if (handling && handling.state !== 'left_out') return undefined;
  if (isAnsweredByAsk(db, latest)) return undefined;

  const record = (latest.started_at !== null && options.record) || piece.currentRecord();
  // A worktree that was made again for a person holds nothing until they change it.
  const isEmpty = piece.attachment()?.isRestored && piece.filesChangedByHand().length === 0;
  const changes = isEmpty ? undefined : untakenChangesOf(record);
  const waits = (kind: Waiting['kind']) =>
    options.forParent || !isFromAnotherMachine(db, latest) ? { kind, piece, record, changes, handling } : undefined;
  if (handling && changes) return waits('conflict');
  // A task that was stopped was stopped on purpose.
  const hasFailed = latest.status !== 'completed' && latest.exit_reason !== 'stopped';
  if (hasFailed && (latest.parent_id === null || options.forParent) && !isDealtWithByHand(piece, record)) {
    return waits(latest.exit_reason === 'needs_input' ? 'question' : 'failed');
  }
  const ranInPlace = placeOfChanges(record) === undefined;
  if (latest.status === 'completed' && record.evidence === 'changed_checks' && (changes || ranInPlace)) {
    return waits('changed_checks');
  }
  return changes && waits('unmerged');
}

/**
 * A person who has taken the work over and changed it has dealt with its failure or question. But after `--print`, a
 * change in their own checkout may be any other work.
 */
function isDealtWithByHand(piece: PieceOfWork, { worktree }: TaskRecord): boolean {
  const mayBeOtherWork = !worktree && piece.attachment()?.printedAt !== undefined;
  return !mayBeOtherWork && piece.filesChangedByHand().length > 0;
}

/** The path of the worktree or the patch file that a task's changes went to. It may have been removed since. */
function placeOfChanges({ relay, worktree }: TaskRecord): string | undefined {
  return relay?.patchFile ?? worktree?.path;
}

function untakenChangesOf(record: TaskRecord): Waiting['changes'] {
  const path = placeOfChanges(record);
  if (path === undefined || !existsSync(path)) return undefined;
  return record.relay?.patchFile ? { patchFile: path } : { worktree: path };
}

/** A worker has sent the outcome and the changes back, and they wait in the inbox of the machine that asked. */
function isFromAnotherMachine(db: Database, task: TaskRow): boolean {
  const sql = `SELECT 1 FROM specs WHERE task_seq = ? AND instr(spec, '"projects":') AND spec -> '$.projects' IS NOT NULL`;
  return db.get(sql, task.seq) !== undefined;
}

/** The next ask in a conversation answers its open question, and takes over the worktree as a new piece of work. */
function isAnsweredByAsk(db: Database, task: TaskRow): boolean {
  if (task.kind !== 'ask' || task.exit_reason !== 'needs_input') return false;
  const [next] = selectTasks(
    db,
    'WHERE conversation_id = ? AND seq > ? ORDER BY seq LIMIT 1',
    task.conversation_id,
    task.seq,
  );
  return next !== undefined && recordOf(db, next).answers === task.id;
}

/** The folders that have certain candidates, and how many each has. */
export function certainCandidateCounts(db: Database): { cwd: string; count: number }[] {
  return db.all('SELECT cwd, count(*) AS count FROM inbox_candidates WHERE is_certain = 1 GROUP BY cwd');
}

/** The newest `most` certain candidates of these folders, and the uncertain ones of all folders. */
export function candidatesIn(db: Database, folders: string[], most: number): TaskRow[] {
  return selectTasks(
    db,
    `WHERE seq IN (SELECT task_seq FROM inbox_candidates WHERE is_certain = 0
       UNION ALL SELECT * FROM (SELECT task_seq FROM inbox_candidates WHERE is_certain = 1 AND cwd IN ${LIST}
         ORDER BY task_seq DESC LIMIT ?))`,
    JSON.stringify(folders),
    most,
  );
}

const CALLERS_OF_CANDIDATES = `SELECT task_seq, caller_id FROM inbox_candidates
  CROSS JOIN tasks ON tasks.seq = task_seq LEFT JOIN tasks AS root ON root.id = tasks.root_id
  CROSS JOIN batches ON batches.id = coalesce(root.batch_id, tasks.batch_id)`;

/** The candidates whose trees were started by a caller that `accepts`. It is asked once about each caller. */
export function candidatesOfCallers(db: Database, accepts: (callerId: string) => boolean): TaskRow[] {
  const seqs = db
    .all<{ caller_id: string; seqs: string }>(
      `SELECT caller_id, json_group_array(task_seq) AS seqs FROM (${CALLERS_OF_CANDIDATES}) GROUP BY caller_id`,
    )
    .flatMap((row): number[] => (accepts(row.caller_id) ? JSON.parse(row.seqs) : []));
  return selectTasks(db, `WHERE seq IN ${LIST}`, JSON.stringify(seqs));
}

/** For candidates that will never wait again. */
export function forgetCandidates(db: Database, tasks: TaskRow[]): void {
  db.run(`DELETE FROM inbox_candidates WHERE task_seq IN ${LIST}`, JSON.stringify(tasks.map((task) => task.seq)));
}

/** What a task dismisses goes only from the inboxes of tasks, so that a lead cannot hide work from the person. */
export function saveDismissal(db: Database, task: TaskRow, { byTask }: { byTask: boolean }): void {
  db.run('INSERT OR REPLACE INTO dismissals (task_seq, by_task) VALUES (?, ?)', task.seq, Number(byTask));
  if (!byTask) forgetCandidates(db, [task]);
}

export function isDismissed(db: Database, task: TaskRow, { forTask = false } = {}): boolean {
  const sql = 'SELECT 1 FROM dismissals WHERE task_seq = ? AND (? OR NOT by_task)';
  return db.get(sql, task.seq, Number(forTask)) !== undefined;
}
