import { existsSync } from 'node:fs';
import type { Handling } from '../../core/inbox.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { Environment } from '../../core/settings.ts';
import { rootAbove } from '../../processes/worktree-roots.ts';
import type { Database } from '../../store/database.ts';
import { saveHandling } from '../../store/handlings.ts';
import { forgetCandidates, type Waiting, whatWaits } from '../../store/inbox.ts';
import { latestTaskOfPiece, PieceOfWork } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { rootOf, type TaskRow } from '../../store/tasks.ts';
import { readRecord, type WorktreeRecord } from '../../workspace/worktree/records.ts';
import { isHeld } from '../attach/lock.ts';

/** Keeps the candidates that do wait. Those that never will again are forgotten, so that the next look is quick. */
export async function confirmCandidates(store: Store, env: Environment, candidates: TaskRow[]): Promise<Waiting[]> {
  const { db } = store;
  const confirmed: Waiting[] = [];
  const settled: TaskRow[] = [];
  const handled: [TaskRow, Handling][] = [];
  for (const task of candidates) {
    // A lead that is still at work may yet merge its children's work itself.
    if (task.root_id !== null && latestTaskOfPiece(db, rootOf(db, task)).ended_at === null) continue;
    const waiting = whatWaits(db, task);
    // Work that a person has open waits for nobody.
    if (isHeld(new PieceOfWork(db, task).attachment())) continue;
    const handling = waiting && handlingByOlderBuild(waiting, env);
    if (handling) handled.push([task, handling]);
    else if (waiting) confirmed.push(waiting);
    else if (!mayWaitLater(db, task, env)) settled.push(task);
  }
  const forget = () => {
    forgetCandidates(db, settled);
    for (const [task, handling] of handled) saveHandling(db, task, handling);
  };
  // A store that cannot be written just now is no reason to withhold the inbox.
  if (settled.length + handled.length > 0) await store.write(forget, { giveUpEarly: true }).catch(() => {});
  return confirmed;
}

/** An older build stored no handling when it merged or discarded the worktree of a task that had failed. */
function handlingByOlderBuild({ record, changes }: Waiting, env: Environment): Handling | undefined {
  const removed = changes ? undefined : worktreeRecordOf(record, env)?.removed;
  return removed === 'merged' || removed === 'discarded' ? { state: removed } : undefined;
}

/** An earlier task of the piece may still be running, or its worktree may be on a disk that is not mounted now. */
function mayWaitLater(db: Database, latest: TaskRow, env: Environment): boolean {
  const piece = new PieceOfWork(db, latest);
  if (piece.liveTasks.length > 0) return true;
  const known = worktreeRecordOf(piece.currentRecord(), env);
  return known !== undefined && !known.removed && !existsSync(rootAbove(known.worktree.path));
}

function worktreeRecordOf({ worktree }: TaskRecord, env: Environment): WorktreeRecord | undefined {
  try {
    return worktree && readRecord(worktree.path, env);
  } catch {
    // One damaged record must not hide the rest of the inbox.
    return undefined;
  }
}
