import type { WorktreeResult } from '../../core/views.ts';
import type { WorktreeRecord } from './records.ts';

export type Result = Omit<WorktreeResult, 'task_id'>;

const WHY_GONE = {
  merged: 'It is already merged.',
  discarded: 'It was discarded.',
  unchanged: 'It changed nothing, so its worktree was removed.',
};

export function gone(path: string, record: WorktreeRecord | undefined): Result {
  return skipped(record?.removed ? WHY_GONE[record.removed] : `The worktree ${path} is gone.`);
}

export function skipped(message: string): Result {
  return { state: 'skipped', files: [], message };
}
