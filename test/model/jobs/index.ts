import { ALONE } from './alone.ts';
import { TOGETHER } from './together.ts';

/**
 * A job starts in a repository of its `files`, runs errand's `command`, and must end with `status` (`completed` unless
 * given) and pass `check`. Its `solution` is a script for test/support/model.ts that does so.
 */
export const JOBS = [...ALONE, ...TOGETHER];
