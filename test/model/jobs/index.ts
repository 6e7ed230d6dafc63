import { ALONE } from './alone.ts';
import { TOGETHER } from './together.ts';

export { SET_ASIDE } from './set-aside.ts';

/**
 * A job starts in a repository of its `files`, runs errand's `command`, and must end with `status` (`completed` unless
 * given) and pass `check`. Its `verify` is the check that errand is given. Its `solution` is a script for
 * test/support/model.ts that does the job.
 */
export const JOBS = [...ALONE, ...TOGETHER];
