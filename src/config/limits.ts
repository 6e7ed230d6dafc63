import { ErrandError } from '../core/errors.ts';

const MB = 1024 * 1024;

export interface SizeLimit {
  bytes: number;
  /** Completes "the limit of 2 MB for …". */
  what: string;
}

export const TASK_TEXT: SizeLimit = { bytes: 2 * MB, what: "a task's goal and context" };
export const BATCH_TEXT: SizeLimit = { bytes: 512 * MB, what: "a batch's goals and contexts together" };
export const TASKS_FILE: SizeLimit = { bytes: 64 * MB, what: 'a tasks file' };
export const SETTINGS_FILE: SizeLimit = { bytes: MB, what: 'a settings file' };
export const MAX_BATCH_TASKS = 10_000;

export function requireWithin(limit: SizeLimit, bytes: number, subject: string): void {
  if (bytes <= limit.bytes) return;
  throw new ErrandError('limit_exceeded', `${subject} is over the limit of ${limit.bytes / MB} MB for ${limit.what}.`);
}

export function requireBatchSize(count: number): void {
  if (count <= MAX_BATCH_TASKS) return;
  throw new ErrandError('limit_exceeded', 'This is over the limit of 10,000 tasks for a batch. Split it into several.');
}
