// Each of a task's tries has a new worktree, at the same path and from the same files as the first.
import { readFile } from 'node:fs/promises';
import type { Environment } from '../../core/settings.ts';
import { writeWhole } from '../files.ts';
import { removeUnfinished } from './actions.ts';
import { type ChangeSet, readRecord, recordFile, type Snapshot, writeRecord } from './records.ts';

/** What a worktree is made from. It is stored as JSON. */
export interface WorktreeSource {
  snapshot: Snapshot;
  inherited: ChangeSet[];
}

/** Removes the task's worktree, its branch and its record, and keeps only what it was made from. It can be repeated. */
export async function discardWorktreeOfTry(taskId: string, env: Environment): Promise<void> {
  const record = readRecord(taskId, env);
  if (!record?.snapshot) return;
  const { snapshot, filters, inherited } = record;
  const source: WorktreeSource = { snapshot: { ...snapshot, filters }, inherited };
  await writeWhole(recordFile(taskId, 'source', env), JSON.stringify(source));
  await writeRecord({ ...record, unfinished: true }, env);
  await removeUnfinished(taskId, env);
}

/** What the worktree of the task's first try was made from, whatever has become of the checkout since. */
export async function sourceOfFirstTry(taskId: string, env: Environment): Promise<WorktreeSource> {
  return JSON.parse(await readFile(recordFile(taskId, 'source', env), 'utf8'));
}
