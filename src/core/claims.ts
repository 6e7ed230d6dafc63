// Compares what an answer says with what errand measured. A mismatch is a warning, and never changes the status.
import type { TaskRecord } from './record.ts';
import { proseLines, readReport } from './report.ts';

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
/** A sentence about what something else did, such as "The commit added a test and changed a.ts". */
const OTHER_SUBJECT = /^[\s*-]*(?:The|This|That|It|They|Commit|Someone)\b(?!.*(?::|\b(?:I|[Ww]e)\b))/;
/** The rest of a sentence or list item that takes its claim back. */
const TAKEN_BACK =
  /^\W*(?:unchanged|not (?:modified|changed)|no changes?|read only)\b|\b(?:reverted|(?:removed|deleted|restored) (?:it|again|afterwards))\b/i;
/** Libraries are named like files: "Node.js", "React/Next.js". */
const LIBRARY = /^(?:[A-Z][\w.]*\/)*(?:[A-Z]\w*|node|vue|next|nuxt|react|express|three|d3)\.js$/;
/** Other words with a dot are more often a field, a host or an abbreviation: "user.name", "example.com", "e.g". */
const USUAL_EXTENSION =
  /\.(?:[cm]?[jt]sx?|jsonc?|ya?ml|toml|ini|cfg|conf|lock|mdx?|rst|txt|csv|xml|html?|s?css|vue|svelte|svg|py|ipynb|rb|go|mod|rs|java|kts?|gradle|swift|cs|php|[ch](?:pp)?|cc|sh|sql|proto|tf)$/i;
const READ_CHARACTERS = 20_000;
const LONGEST_GOAL = 1000;

/** Whether there is such a file, by its path from the task's folder. */
type Exists = (path: string) => boolean;

/** Warnings for claims that the measurements contradict. A claim about one of the `excused` files is not doubted. */
export function falseClaims(record: TaskRecord, excused: string[], exists?: Exists): string[] {
  const untouched = unmeasuredClaims(record, excused, exists);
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
export function unmeasuredClaims(record: TaskRecord, excused: string[] = [], exists: Exists = () => false): string[] {
  const measured = [...record.filesModified, ...record.filesMaybeModified];
  return claimedFiles(record.text).filter((claimed) => {
    const isInFolder = exists(claimed);
    if (!isInFolder && !looksLikeFile(claimed)) return false;
    // A path may start above the task's folder, unless it names another file inside that folder.
    const mayStartAbove = !isInFolder || /^(\/|\.\.\/)/.test(claimed);
    const isMeasured = measured.some(
      (path) => endsWithPath(path, claimed) || (mayStartAbove && endsWithPath(claimed, path)),
    );
    return !isMeasured && !excused.some((path) => endsWithPath(path, claimed) || endsWithPath(claimed, path));
  });
}

/** A warning if the goal names a file, and the agent answered without any tool call and so without opening it. */
export function unopenedFileWarning(goal: string, { toolCalls }: TaskRecord, exists: Exists): string[] {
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
  const sentences = proseLines(end).flatMap((line) => line.split(/(?<=[.!?]) /));
  const claims = [
    ...sentences.filter((each) => !OTHER_SUBJECT.test(each)).flatMap((each) => [...each.matchAll(EDIT_CLAIM)]),
    ...readReport(end).modified.map((item) => LISTED_FILE.exec(item)),
  ];
  const standing = claims.filter(
    (claim) => claim && !TAKEN_BACK.test(claim.input.slice(claim.index + claim[0].length)),
  );
  return [...new Set(standing.flatMap((claim) => claim?.[1] ?? []))];
}

function looksLikeFile(word: string): boolean {
  return !LIBRARY.test(word) && (word.includes('/') || USUAL_EXTENSION.test(word));
}

/** Compares whole names, so `src/a/index.ts` ends with `a/index.ts`, and `data/index.ts` does not. */
function endsWithPath(path: string, end: string): boolean {
  return `/${path}`.endsWith(`/${end.replace(/^(\.{0,2}\/)+/, '')}`);
}
