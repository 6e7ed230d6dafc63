import type { TaskRecord } from './record.ts';
import { readReport } from './report.ts';

const FILE = String.raw`(?:[\w@.-]{1,80}\/){0,12}[\w@-][\w@.-]{0,80}\.[a-z][a-z0-9]{0,5}\b(?!\()`;
const EDITED = '(?:edited|modified|updated|changed|created|wrote|rewrote|patched|fixed|deleted)';
/** In the first person or at the start of a sentence: "the commit changed a.ts" claims nothing. */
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

/** Warnings for what an answer claims and errand's measurements contradict. A claim about one of `excused` stands. */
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

/** The files that the answer says its agent changed and that were not measured, as it names them. */
export function unmeasuredClaims(record: TaskRecord, excused: string[] = []): string[] {
  const measured = new Set([...record.filesModified, ...record.filesMaybeModified, ...excused].map(baseName));
  return claimedFiles(record.text).filter((path) => !measured.has(baseName(path)));
}

/** A warning for an answer that its agent gave without a look at the file that the goal is about. */
export function blindAnswer(goal: string, { toolCalls }: TaskRecord, exists: (path: string) => boolean): string[] {
  const file = toolCalls === 0 && goal.slice(0, LONGEST_GOAL).match(NAMED_FILE)?.find(exists);
  return file ? [`the agent made no tool call, so it answered without opening ${file}`] : [];
}

/** A warning for an answer that rests on calls that failed, however it is worded. */
export function fruitlessCalls(record: TaskRecord, changedByOthers: string[]): string[] {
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
