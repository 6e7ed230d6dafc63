// The rules of the `checking` stage: which check comes next, and what the results are evidence of. They only decide.
// step.ts turns each decision into a transition.
import type { CheckResult, Evidence } from '../checks/evidence.ts';
import { isCheckFile } from '../checks/layouts.ts';
import type { Ending } from '../outcome.ts';
import { verifyObjection } from '../prompts.ts';
import { type TaskRecord, withNotes } from '../record.ts';
import { clipMiddle, oneLine, plural } from '../text.ts';
import type { AttemptState, CheckEvent, FileChanges, WorkEffect } from './state.ts';

/** What to store in the record, and what to do next. */
export type CheckDecision = { record: Partial<TaskRecord> } & (
  | { run: WorkEffect }
  | { objection: string }
  | { ending: Ending }
);

type EventOf<Type> = Extract<CheckEvent, { type: Type }>;

const COMPLETED: Ending = { reason: 'completed', error: null };
/** The error names neither the command nor its output, because a parent or a later task may be shown it. */
const HIDDEN_CHECK_FAILED: Ending = { reason: 'verify_failed', error: 'its hidden check failed' };
const LONGEST_QUOTED_OUTPUT = 2000;

export function firstCheck(state: AttemptState): CheckDecision {
  const command = state.spec.verify;
  return command ? { record: {}, run: { type: 'run_verify', command } } : hiddenCheckOrEnd(state, {});
}

/** `verify`, then a wait for the run from before the task, then a run with the checks as they were, then the hidden check. */
export function nextCheck(state: AttemptState, event: CheckEvent): CheckDecision {
  switch (event.type) {
    case 'verify_ended':
      return event.result.passed ? afterPass(state, event) : afterFailure(state, event);
    case 'baseline_awaited':
      return afterBaseline(state);
    case 'rerun_ended':
      return afterRerun(state, event.passed);
    case 'hidden_ended':
      return afterHiddenCheck(state, event);
  }
}

/** Until the check has passed with the checks as they were, the record says that it rests on the changed ones. */
function afterPass({ record }: AttemptState, { command, result, changes }: EventOf<'verify_ended'>): CheckDecision {
  const changed = changes?.checks ?? [];
  const verify = withChangedChecks({ command, ...result }, changed);
  const evidence = changed.length > 0 ? 'changed_checks' : 'passed';
  const warnings = withNotes(record.warnings, protectionWarnings(changes));
  return { record: { verify, evidence, warnings }, run: { type: 'await_baseline' } };
}

function afterFailure({ spec, record }: AttemptState, { command, result, changes }: EventOf<'verify_ended'>) {
  const { verifyRounds } = record;
  const allowedRounds = spec.settings.verify_rounds;
  const failed = { verify: { command, ...result }, evidence: 'failed', verifyRounds: verifyRounds + 1 } as const;
  if (verifyRounds < allowedRounds) {
    return { record: failed, objection: verifyObjection(command, result.output, changes) };
  }
  const output = clipMiddle(result.output, LONGEST_QUOTED_OUTPUT);
  const rounds = allowedRounds > 0 ? ` after ${plural(allowedRounds, 'round')} of mending` : '';
  const error = `\`${command}\` failed${rounds}:\n${output}`;
  const warnings = withNotes(record.warnings, protectionWarnings(changes));
  return { record: { ...failed, warnings }, ending: { reason: 'verify_failed', error } } satisfies CheckDecision;
}

function afterBaseline(state: AttemptState): CheckDecision {
  const { record, fileChanges } = state;
  const { verify, baseline } = record;
  // Without a comparison of the files, errand cannot tell what made the check pass.
  if (!verify || !fileChanges) return hiddenCheckOrEnd(state, {});
  // If the task changed no file, the earlier failure is more likely to come from the copy in which that run took place.
  const isDoubtfulFix = baseline?.passed === false && (baseline.needsConfirming || !fileChanges.hasAny);
  if (!verify.changed_checks && !isDoubtfulFix) return hiddenCheckOrEnd(state, { evidence: evidenceOfPass(record) });
  return { record: {}, run: { type: 'rerun_check', command: verify.command, isHidden: false } };
}

function afterRerun(state: AttemptState, passed: boolean): CheckDecision {
  const { record } = state;
  const key = state.spec.verify ? 'verify' : 'hidden';
  const check = record[key];
  const changed = check?.changed_checks;
  const doubts = changed ? [`its check passes only with what the task did to ${listOf(changed)}`] : [];
  const verdict =
    check && passed
      ? { [key]: withChangedChecks(check, []), evidence: evidenceOfPass(record) }
      : { warnings: withNotes(record.warnings, doubts) };
  return key === 'verify' ? hiddenCheckOrEnd(state, verdict) : { record: verdict, ending: COMPLETED };
}

function hiddenCheckOrEnd({ spec }: AttemptState, record: Partial<TaskRecord>): CheckDecision {
  const command = spec.settings.verify_hidden;
  return command ? { record, run: { type: 'run_hidden', command } } : { record, ending: COMPLETED };
}

function afterHiddenCheck({ spec, record }: AttemptState, event: EventOf<'hidden_ended'>): CheckDecision {
  const { command, result, changes } = event;
  const hidden = { command, ...result };
  const warnings = withNotes(record.warnings, protectionWarnings(changes));
  if (!result.passed) return { record: { hidden, evidence: 'failed', warnings }, ending: HIDDEN_CHECK_FAILED };
  if (spec.verify) return { record: { hidden, warnings }, ending: COMPLETED };
  // The hidden check is the only one, so the evidence rests on it.
  if (!changes?.checks.length) return { record: { hidden, evidence: 'passed', warnings }, ending: COMPLETED };
  return {
    record: { hidden: withChangedChecks(hidden, changes.checks), evidence: 'changed_checks', warnings },
    run: { type: 'rerun_check', command, isHidden: true },
  };
}

/**
 * For a check that passed when errand could not compare the files. It cannot run the check with the checks as they
 * were, so any of them that the task was seen to modify counts against it.
 */
export function withUncomparedChanges({ record, fileChanges }: AttemptState): Partial<TaskRecord> {
  const { verify, evidence, relay, filesModified, filesMaybeModified } = record;
  if (!verify?.passed || evidence !== 'passed' || fileChanges !== null || relay) return {};
  const isNamed = (file: string) => verify.command.includes(file);
  const changed = [...filesModified, ...filesMaybeModified].filter((file) => isCheckFile(file) || isNamed(file));
  if (changed.length === 0) return {};
  const warnings = withNotes(record.warnings, [`its check may pass only with what the task did to ${listOf(changed)}`]);
  return { verify: withChangedChecks(verify, changed), evidence: 'changed_checks', warnings };
}

function evidenceOfPass({ baseline }: Readonly<TaskRecord>): Evidence {
  return baseline?.passed === false ? 'fixed' : 'passed';
}

function withChangedChecks({ changed_checks: _, ...verify }: CheckResult, changed: string[]): CheckResult {
  return changed.length > 0 ? { ...verify, changed_checks: changed } : verify;
}

function protectionWarnings(changes: FileChanges | undefined): string[] {
  if (!changes?.protected.length) return [];
  return [`the task changed ${listOf(changes.protected)}, which its check got unchanged (see the setting protect)`];
}

function listOf(files: string[]): string {
  return oneLine(files.join(', '), 400);
}
