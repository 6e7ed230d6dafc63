import { messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { journalFiles } from './journals-folder.ts';

// Every command loads this file, so it imports the rest only when there is something to do.

const alreadyReported = new Set<string>();

/** Finishes or undoes the merges whose process has died. Never rejects, and reports each merge only once. */
export async function recoverInterruptedMerges(env: Environment, report: (notice: string) => void): Promise<void> {
  let notices: string[];
  try {
    notices = journalFiles(env).length > 0 ? await (await import('./index.ts')).recoverMerges(env) : [];
  } catch (error) {
    notices = [`errand could not look for merges that were interrupted: ${messageOf(error)}`];
  }
  for (const notice of notices.filter((each) => !alreadyReported.has(each))) report(notice);
  // Only the notice of a failure comes up again on the next call, so only the latest notices need remembering.
  alreadyReported.clear();
  for (const notice of notices) alreadyReported.add(notice);
}
