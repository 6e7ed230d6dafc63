// Reads an agent's final answer: the sections of its report, and whether it ends with QUESTION or BLOCKED.
import { isJson } from './json.ts';
import type { Ending, Report } from './outcome.ts';
import { oneLine } from './text.ts';
import { endsWithMarkedCall, isWrittenToolCall } from './written-call.ts';

type Section = keyof Report | 'modified';

const HEADINGS: [Section, RegExp][] = [
  ['did', /^(what (i|was) )?(did|done)$|^(work done|actions?( taken)?|changes( made)?)$/],
  ['found', /^(what (i|was) )?found$|^(key )?(findings?|results?)$/],
  ['modified', /^(what (i|was) |files? )?(modified|changed)( files?)?$|^files$/],
  ['issues', /^(open |remaining )?(issues?|problems?)( encountered)?$|^(what i )?could ?(not|n't) do$|^not done$/],
];
const HEADING = /^[\s#>*_-]{0,12}(?:\d\.\s)?[*_]{0,2}([a-z][a-z' ]{1,28}?)[*_]{0,2}\s?(?::[*_]{0,2}\s*(.*))?$/i;
const BULLET = /^\s*(?:[-*•+]|\d+[.)])\s+/;
const NOTHING = /^[(*_]*(none|nothing|n\/a|no|no (issues|problems|files|changes)( \w+)?|-)[.)*_]*$/i;
const MARKER = String.raw`[*_]{0,2}(QUESTION|BLOCKED)[*_]{0,2}:[*_]{0,2}\s*(.*)$`;
const STUCK = new RegExp(String.raw`^[\s#>*_]{0,8}${MARKER}`);
const STUCK_AFTER_SENTENCE = new RegExp(`(?:^|[.!?,;–—] | - )${MARKER}`);
const STUCK_AFTER_FULL_STOP = new RegExp(`[.!?] ${MARKER}`);
const LABEL = /^[*_]{0,2}(?!QUESTION|BLOCKED)[A-Z]{2,}[A-Z ]{0,20}[*_]{0,2}:/;
/** What an agent writes after a marker when it takes the marker for a heading that it must fill in. */
const NOT_STUCK =
  /^[(*_]*(-$|(no|no (issues|problems|blockers|questions))[.)*_]*$|(none|nothing|n\/a)[)*_]*($|[.,;]| [-–—(]))/i;
/** The end of a line that introduces a quotation, such as "The log says:". */
const INTRODUCES_QUOTE =
  /\b(logs?|output|file|line|message|comment|ticket|it) (\w+ )?(has|had|says|said|reads|shows|showed|prints|printed|contains|contained):?$/i;
const QUOTED_LINE = /^(\s*>| {4})/;
/** The line after a question that the agent only repeats in order to answer it. */
const OWN_ANSWER = /^[\s>*_]*(answer[*_]*:[*_\s]*\w|((it|that|the answer)( is|'s) )-?\d[\d.,]*$)/i;
const COUNT = /^[*_]{0,2}[A-Z][A-Z ]{1,20}[*_]{0,2}:[*_]{0,2} \d+$/;
const MOST_EXPLAINING_LINES = 100;
/** The report comes last, so only the end of a huge answer is read. */
const READ_CHARACTERS = 200_000;

interface Line {
  whole: string;
  /** The line without its heading or bullet. */
  item: string;
  section: Section | undefined;
  isHeading: boolean;
}

/** Reads the sections that the agent was asked to end with. An answer without them gives empty lists. */
export function readReport(answer: string): Report & { modified: string[] } {
  const report: Record<Section, string[]> = { did: [], found: [], modified: [], issues: [] };
  for (const { item, section } of linesOf(answer)) {
    if (section && item && !NOTHING.test(item)) report[section].push(item);
  }
  return report;
}

/** What a turn's final text means for the task, before errand's own checks. `expectsJson` is for an output schema. */
export function judgeAnswer(answer: string, { expectsJson = false } = {}): Ending {
  const completed: Ending = { reason: 'completed', error: null };
  if (answer.trim() === '') return { reason: 'no_answer', error: 'the agent ended its turn without an answer' };
  if (expectsJson && isJson(answer)) return completed;
  const stuck = stuckEnding(linesOf(answer));
  if (stuck) return stuck;
  if (!(expectsJson ? endsWithMarkedCall(answer) : isWrittenToolCall(answer))) return completed;
  const advice = 'Its model, or the server of that model, may not support tool calls';
  return {
    reason: 'no_answer',
    error: `the agent ended with a tool call written as text, which did not run. ${advice}`,
  };
}

/**
 * Agents are asked to make the marker their last line, but they also put an explanation, choices or a report after it.
 * So a marker counts whatever follows it, unless its surroundings show that the agent does not mean itself.
 */
function stuckEnding(lines: Line[]): Ending | undefined {
  const isStatusList = lines.some(({ whole }) => BULLET.test(whole) && LABEL.test(whole.replace(BULLET, '')));
  for (let index = lines.length - 1; index >= 0; index--) {
    const [, marker, rest = ''] = markerAt(lines, index, isStatusList) ?? [];
    if (!marker || isQuotation(lines, index)) continue;
    const following = explanationAfter(lines, index);
    const [reason = '', next = ''] = rest ? [rest, ...following] : following;
    if (NOT_STUCK.test(reason.replace(BULLET, '')) || (marker === 'QUESTION' && OWN_ANSWER.test(next))) continue;
    const error = oneLine([rest, ...following].join(' '), 500) || null;
    return { reason: marker === 'QUESTION' ? 'needs_input' : 'gave_up', error };
  }
  return undefined;
}

/** The lines after a marker, as far as the first heading of a report. */
function explanationAfter(lines: Line[], index: number): string[] {
  const after = lines.slice(index + 1, index + 1 + MOST_EXPLAINING_LINES);
  const report = after.findIndex(({ isHeading }) => isHeading);
  return (report === -1 ? after : after.slice(0, report)).map(({ whole }) => whole);
}

/** Outside the Issues section, a bullet may be a finding or a ticket's status, so few bullets can be a marker. */
function markerAt(lines: Line[], index: number, isStatusList: boolean): RegExpExecArray | null {
  const { whole = '', item = '', section } = lines[index] ?? {};
  const isLast = index === lines.length - 1;
  if (section === 'issues') return outsideQuotes(STUCK_AFTER_SENTENCE.exec(item));
  if (BULLET.test(whole))
    return (isLast || index === 0) && !isStatusList && section !== 'found' ? STUCK.exec(item) : null;
  if (STUCK.test(whole)) return STUCK.exec(whole);
  if (isLast) return outsideQuotes(STUCK_AFTER_SENTENCE.exec(whole));
  return section === undefined ? outsideQuotes(STUCK_AFTER_FULL_STOP.exec(whole)) : null;
}

/** Drops a marker that is inside backticks or double quotes, as it is in any text of a JSON value. */
function outsideQuotes(match: RegExpExecArray | null): RegExpExecArray | null {
  const before = match?.input.slice(0, match.index + 1).replace(/\\./g, '') ?? '';
  return [/["“”]/, /`/].some((quote) => before.split(quote).length % 2 === 0) ? null : match;
}

/** Whether the line is one row of a table of counts, or is quoted and then commented on. */
function isQuotation(lines: Line[], index: number): boolean {
  const [before = '', line = '', after = ''] = [-1, 0, 1].map((offset) => lines[index + offset]?.whole);
  if (COUNT.test(line) && (COUNT.test(before) || COUNT.test(after))) return true;
  if (!before || !after) return false;
  return INTRODUCES_QUOTE.test(before.slice(-100)) || (QUOTED_LINE.test(line) && before.endsWith(':'));
}

function linesOf(answer: string): Line[] {
  let section: Section | undefined;
  return proseLines(answer).map((whole) => {
    const [, title, rest = ''] = HEADING.exec(whole) ?? [];
    const opened = title && HEADINGS.find(([, pattern]) => pattern.test(title.trim().toLowerCase()))?.[0];
    if (opened) section = opened;
    else if (/^#+\s/.test(whole) || (STUCK.test(whole) && !BULLET.test(whole))) section = undefined;
    return { whole, item: (opened ? rest : whole).replace(BULLET, '').trim(), section, isHeading: Boolean(opened) };
  });
}

/** The lines that are neither blank nor code. Lines after a code fence that is never closed count as prose. */
export function proseLines(answer: string): string[] {
  const prose: string[] = [];
  let fenced: string[] | undefined;
  for (const line of answer.slice(-READ_CHARACTERS).split(/\r?\n/)) {
    if (/^\s{0,8}(```|~~~)/.test(line)) fenced = fenced ? undefined : [];
    else if (line.trim()) (fenced ?? prose).push(line.trimEnd());
  }
  return prose.concat(fenced ?? []);
}
