import { messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { journalFiles } from './journals-folder.ts';

// Every command loads this file, so it imports the rest only when there is something to do.

const alreadyReported = new Set<string>();

/** Finishes or undoes the merges whose process has died. It never rejects, and tells of each merge once. */
export async function recoverInterruptedMerges(env: Environment, report: (notice: string) => void): Promise<void> {
  let notices: string[];
  try {
    notices = journalFiles(env).length > 0 ? await (await import('./index.ts')).recoverMerges(env) : [];
  } catch (error) {
    notices = [`errand could not look for merges that were interrupted: ${messageOf(error)}`];
  }
  for (const notice of notices.filter((each) => !alreadyReported.has(each))) report(notice);
  // Only a failure comes again, at each look.
  alreadyReported.clear();
  for (const notice of notices) alreadyReported.add(notice);
}

export { recoverInterruptedMerges as settleInterruptedMerges }; // FORWARD
