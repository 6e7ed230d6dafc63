// The message of the commit that `land` makes for whatever a worker has not committed itself.
import { whyOutdated } from './attach.ts';
import type { Evidence, OutdatedEvidence } from './checks/evidence.ts';
import { paragraphs } from './prompts.ts';
import { readReport } from './report.ts';
import { safeText } from './safe-text.ts';
import { clipMiddle, oneLine } from './text.ts';

interface Work {
  taskId: string;
  goal: string;
  /** The final answers of the tasks that did the work, oldest first. */
  answers: string[];
  evidence: Evidence;
  outdated_evidence?: OutdatedEvidence;
  check: string | undefined;
}

const WIDTH = 72;
const LONGEST_BODY = 4000;

/** The full stop of an abbreviation, such as "e.g.", ends no sentence. */
const END_OF_SENTENCE = /(?<=\w\w\w|[`)'"])\. (?=\p{Lu})/u;
const CUT_WORD = /(?<=.{30}) \S*…$/;
/** As many words as fit beside the indent of a list item, or one word that is longer than that. */
const WRAPPED_LINE = new RegExp(String.raw`(?:^|(?=\S))(?:.{1,${WIDTH - 2}}(?=\s|$)|\s*\S+)`, 'g');

const MEANINGS: Record<Evidence, string> = {
  unchecked: 'No check ran in the task.',
  failed: 'The check failed.',
  passed: 'The check may have passed before this work too.',
  fixed: 'The check failed before this work, and passes with it.',
  changed_checks: 'The check passes only with its changes to the tests.',
};

export function commitMessage({ taskId, goal, answers, evidence, outdated_evidence: outdated, check }: Work): string {
  const subject = subjectOf(safeText(goal));
  const wholeGoal = oneLine(goal, 1000).replace(/\.$/, '') !== subject && clipMiddle(goal.trim(), 1000);
  const body = clipMiddle(paragraphs(wholeGoal, ...new Set(answers.map(reportOf))), LONGEST_BODY);
  const meaning = outdated
    ? `The task's check no longer counts, because ${whyOutdated(outdated)}.`
    : MEANINGS[evidence];
  // git reads trailers from the last paragraph only, so nothing that an agent wrote can pass for one.
  const trailers = [
    `Evidence: ${evidence}. ${meaning}`,
    ...(check ? [`Check: ${oneLine(check, 300)}`] : []),
    taskTrailer(taskId),
  ];
  return `${paragraphs(subject, wrap(safeText(body)), safeText(trailers.join('\n')))}\n`;
}

export function taskTrailer(taskId: string): string {
  return `Errand-Task: ${taskId}`;
}

/** The goal's first sentence, cut between words if it is too long. */
function subjectOf(goal: string): string {
  const line = oneLine(goal.trim().split('\n')[0]?.replace(/^#+ /, '') ?? '', 1000);
  const sentence = line.split(END_OF_SENTENCE)[0]?.replace(/\.$/, '') ?? '';
  return sentence.length <= WIDTH ? sentence : oneLine(sentence, WIDTH).replace(CUT_WORD, '…');
}

function reportOf(answer: string): string {
  const { did, found, issues } = readReport(answer);
  const list = (items: string[]) => items.map((item) => `- ${item}`).join('\n');
  const sections = paragraphs(
    list(did),
    found.length > 0 && `Found:\n${list(found)}`,
    issues.length > 0 && `Issues:\n${list(issues)}`,
  );
  return sections || answer.trim();
}

/** A line of dashes or the start of a patch would end the message for `git am`, so such a line is indented. */
function wrap(text: string): string {
  const lines = text.split('\n').flatMap((line) => {
    const parts = line.match(WRAPPED_LINE) ?? [''];
    return parts.map((part, at) => (at > 0 && line.startsWith('- ') ? `  ${part}` : part));
  });
  return lines.map((line) => line.replace(/^(?=---|diff -|Index: )/, ' ')).join('\n');
}
