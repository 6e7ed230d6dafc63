// Compares what an answer says with what errand measured. A mismatch is a warning, and never changes the status.
import type { TaskRecord } from './record.ts';
import { readReport } from './report.ts';

const FILE = String.raw`(?:[\w@.-]{1,80}\/){0,12}[\w@-][\w@.-]{0,80}\.[a-z][a-z0-9]{0,5}\b(?!\()`;
const EDITED = '(?:edited|modified|updated|changed|created|wrote|rewrote|patched|fixed|deleted)';
/** A claim is in the first person or starts a sentence. "The commit changed a.ts" claims nothing. */
const SUBJECT = String.raw`(?:^[\s*-]{0,6}|[.:] |\band |\b(?:I|we)(?:'ve| have)? (?:also |then |just )?)`;
const EDIT_CLAIM = new RegExp(
  `${SUBJECT}${EDITED} (?:(?:the )?(?:file |(?:\\w+ ){1,3}in ))?[\`'"*]{0,3}(/?${FILE})`,
  'gim',
);
const LISTED_FILE = new RegExp(`^[\`'"*]{0,3}(/?${FILE})`, 'i');
const NAMED_FILE = new RegExp(`/?${FILE}`, 'gi');
const RUN_CLAIM = new RegExp(`${SUBJECT}(?:re-?)?ran (?:\\S+ ){0,3}?\`?(?:tests?|test suite|pytest|build)\\b`, 'im');
const READ_CHARACTERS = 20_000;
const LONGEST_GOAL = 1000;

/** Warnings for claims that the measurements contradict. A claim about one of the `excused` files is not doubted. */
export function falseClaims(record: TaskRecord, excused: string[]): string[] {
  const untouched = unmeasuredClaims(record, excused);
  const warnings: string[] = [];
  if (untouched.length > 0) {
    warnings.push(`the answer claims changes to ${untouched.join(', ')}, which does not match the files measured`);
  }
  if (record.toolCalls === 0 && RUN_CLAIM.test(record.text.slice(-READ_CHARACTERS))) {
    warnings.push('the answer claims a run of tests or a build, which does not match: the agent made no tool call');
  }
  return warnings;
}

/** The files that the answer claims were changed, but in which no change was measured, spelled as in the answer. */
export function unmeasuredClaims(record: TaskRecord, excused: string[] = []): string[] {
  const measured = new Set([...record.filesModified, ...record.filesMaybeModified, ...excused].map(baseName));
  return claimedFiles(record.text).filter((path) => !measured.has(baseName(path)));
}

/** A warning if the goal names a file, and the agent answered without any tool call and so without opening it. */
export function unopenedFileWarning(
  goal: string,
  { toolCalls }: TaskRecord,
  exists: (path: string) => boolean,
): string[] {
  const file = toolCalls === 0 && goal.slice(0, LONGEST_GOAL).match(NAMED_FILE)?.find(exists);
  return file ? [`the agent made no tool call, so it answered without opening ${file}`] : [];
}

/** A warning if the answer rests on tool calls that failed, whatever the answer says. */
export function failedCallsWarning(record: TaskRecord, changedByOthers: string[]): string[] {
  const { edits = 0, others = 0 } = record.failedCalls ?? {};
  const changed = record.filesModified.length + record.filesMaybeModified.length + changedByOthers.length;
  if (edits > 0 && changed === 0) return ['the agent tried to edit a file and failed, and no change was measured'];
  return others > 0 && edits + others === record.toolCalls ? ['every tool call that the agent made failed'] : [];
}

function claimedFiles(answer: string): string[] {
  const end = answer.slice(-READ_CHARACTERS);
  const claimed = [
    ...[...end.matchAll(EDIT_CLAIM)].map((match) => match[1]),
    ...readReport(end).modified.map((item) => LISTED_FILE.exec(item)?.[1]),
  ];
  return [...new Set(claimed.filter((path) => path !== undefined))];
}

function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
