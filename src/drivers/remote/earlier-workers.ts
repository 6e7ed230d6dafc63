// A worker drops the settings that its release does not know. This file keeps that from passing unnoticed while the
// machines of a cluster are upgraded one by one.

import type { WorkerStatus } from '../../core/cluster/types.ts';
import type { Outcome } from '../../core/outcome.ts';
import type { RemoteRequest } from './protocol.ts';

/** How `verify: auto` is named here, since the first release takes `auto` for the name of a program. */
const AUTO = 'verify: auto';
/** The first release makes no run before the task, so it does all that `verify_baseline: false` can ask for. */
const IN_EVERY_RELEASE = ['worktree', 'verify', 'output_schema', 'verify_baseline'];
/** These came with `evidence`, before workers began to say what they read. */
const SINCE_EVIDENCE = ['worktree_dependencies', 'worktree_include', 'worktree_setup', 'protect', 'verify_hidden'];
/** Without one of these, a check that passes is not the check that the caller asked for. */
const DECISIVE = ['protect', 'verify_hidden', AUTO];

const CAUSE = 'its worker runs an earlier errand';

/** Whether a worker of some release would drop a part of the request. */
export function needsRecentWorker(request: RemoteRequest): boolean {
  return laterSettingsOf(request).length > 0;
}

/** Any worker that is known to read the whole request. Undefined if all are, or none is: the queue then does as well. */
export function chooseRecentWorker(request: RemoteRequest, workers: WorkerStatus[]): string | undefined {
  const recent = workers.filter(({ reads }) => reads && unread(request, reads).length === 0);
  if (recent.length === workers.length) return undefined;
  return recent[Math.floor(Math.random() * recent.length)]?.name;
}

/** Adds to an outcome what its worker has ignored. The task fails if that was a part of its checks. */
export function withIgnoredSettings(outcome: Outcome, request: RemoteRequest, reads: string[] | undefined): Outcome {
  const hasBegun = outcome.duration_seconds !== null;
  if (!hasBegun) return outcome;
  const ignored = unread(request, reads ?? provenToRead(outcome));
  // Nothing in an outcome tells the last release without `effort` from the first with it.
  const unsure: string[] = !reads && outcome.evidence ? ignored.filter((name) => name === 'effort') : [];
  const sure = ignored.filter((name) => !unsure.includes(name));
  const warnings = [
    sure.length > 0 && `${CAUSE}, which ignored ${sure.join(', ')}`,
    unsure.length > 0 && `${CAUSE}, which may have ignored ${unsure.join(', ')}`,
    !outcome.evidence && outcome.verify && `${CAUSE}, which protects no file and compares no tests`,
  ].filter((warning) => typeof warning === 'string');
  const warned = { ...outcome, warnings: [...warnings, ...outcome.warnings] };

  const decisive = sure.filter((name) => DECISIVE.includes(name));
  const wasChecked = outcome.exit_reason === 'completed' || outcome.exit_reason === 'verify_failed';
  if (decisive.length === 0 || !wasChecked) return warned;
  const error = `${CAUSE}, which cannot check with ${decisive.join(', ')}. Upgrade that worker`;
  return { ...warned, status: 'failed', exit_reason: 'verify_failed', evidence: 'unchecked', error };
}

function unread(request: RemoteRequest, reads: string[]): string[] {
  // Every worker that finds the test command also reads `verify_hidden`.
  return laterSettingsOf(request).filter((name) => !reads.includes(name === AUTO ? 'verify_hidden' : name));
}

/** The settings in a request that have an effect on the task, and that not every release reads. */
function laterSettingsOf({ checks, resumes }: RemoteRequest): string[] {
  const hasEffect = ([name, value]: [string, unknown]) => {
    if (value === undefined || value === false) return false;
    if (name === 'tries') return !resumes;
    if (name === 'protect') return Boolean(checks.verify) && [value].flat().length > 0;
    return name.startsWith('worktree_') ? Boolean(checks.worktree) : true;
  };
  const names = Object.entries(checks).flatMap((entry) => (hasEffect(entry) ? entry[0] : []));
  return [...names.filter((name) => !IN_EVERY_RELEASE.includes(name)), ...(checks.verify === 'auto' ? [AUTO] : [])];
}

/** For a worker that does not say what it reads. */
function provenToRead({ evidence, tries }: Outcome): string[] {
  if (!evidence) return [];
  return tries ? [...SINCE_EVIDENCE, 'tries', 'effort'] : SINCE_EVIDENCE;
}
