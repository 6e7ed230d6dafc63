/** What an outcome rests on. docs/checks.md explains each. */
export const EVIDENCE = ['unchecked', 'failed', 'passed', 'fixed', 'changed_checks'] as const;

export type Evidence = (typeof EVIDENCE)[number];

/** Says that a check no longer counts, because files have changed since, in work that a person took over. */
export interface OutdatedEvidence {
  /** The evidence with which the task ended. */
  was: Evidence;
  /** From the task's folder. It is empty if errand could not compare the files. */
  files: string[];
}

/** For the terminal and the page. */
export const EVIDENCE_WORDS: Record<Evidence, string> = {
  unchecked: 'unchecked',
  failed: 'check failed',
  passed: 'check passed',
  fixed: 'fixed',
  changed_checks: 'changed_checks',
};

/** Formats counts as `2 fixed, 1 unchecked`, with the kinds always in the same order. */
export function evidenceCountsText(counts: Partial<Record<Evidence, number>> = {}): string {
  return EVIDENCE.flatMap((kind) => (counts[kind] ? `${counts[kind]} ${EVIDENCE_WORDS[kind]}` : [])).join(', ');
}

/** The last run of a check. */
export interface CheckResult {
  command: string;
  passed: boolean;
  output: string;
  /** The tests, fixtures and test settings that the task changed, if the check passes only with those changes. */
  changed_checks?: string[];
}

/** The files from which a piece of work started. It is stored as JSON, so fields are only ever added. */
export interface StartingFiles {
  /** The id of a git tree. */
  tree: string;
  /** The commit that was checked out. */
  head?: string;
  /** Epoch milliseconds. A file that git does not keep counts as changed if it was written after this time. */
  at: number;
}

/** How the check did before the task. */
export interface Baseline {
  passed: boolean;
  /** The check may have failed only because it ran in a copy. Its failure then counts once it has passed in a copy too. */
  needsConfirming?: boolean;
  /** A warning that the check could not even start. The caller hears of that while the task is still running. */
  warning?: string;
}

/** A record of an earlier release, or of a worker that runs one, says only whether the check passed. */
export function evidenceOf({ evidence, verify }: { evidence?: Evidence; verify?: { passed: boolean } }): Evidence {
  if (evidence) return evidence;
  if (!verify) return 'unchecked';
  return verify.passed ? 'passed' : 'failed';
}
