// Reads an agent's final answer: the sections of its report, and whether it ends with QUESTION or BLOCKED.
import type { Ending, Report } from './outcome.ts';
import { oneLine } from './text.ts';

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
const LABEL = /^[*_]{0,2}(?!QUESTION|BLOCKED)[A-Z]{2,}[A-Z ]{0,20}[*_]{0,2}:/;
/** Text after a question that shows that the agent is still asking, and has not answered the question itself. */
const STILL_ASKING = /\?$|\b(thanks?|please|let me know|once|until|wait(ing)?|(I|we) (need|cannot|can't))\b/i;
/** A marker that is followed by more prose than this is taken for a quotation. */
const LONGEST_AFTERWORD = 300;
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

/** What a turn's final text means for the task, before errand's own checks. */
export function judgeAnswer(answer: string): Ending {
  if (answer.trim() === '') return { reason: 'no_answer', error: 'the agent ended its turn without an answer' };
  return stuckEnding(linesOf(answer)) ?? { reason: 'completed', error: null };
}

/** Agents are asked to make the marker their last line, but they also put choices, a sign-off or a report after it. */
function stuckEnding(lines: Line[]): Ending | undefined {
  const isStatusList = lines.some(({ whole }) => BULLET.test(whole) && LABEL.test(whole.replace(BULLET, '')));
  const markers = lines.map((line, index) => markerIn(line, index === lines.length - 1, isStatusList));
  const at = markers.findLastIndex(Boolean);
  const [, marker, rest = ''] = markers[at] ?? [];
  if (!marker) return undefined;

  const after = lines.slice(at + 1);
  const report = after.findIndex(({ isHeading }) => isHeading);
  const following = (report === -1 ? after : after.slice(0, report)).map(({ whole }) => whole);
  const [reason = '', ...more] = rest ? [rest, ...following] : following;
  const afterword = more.filter((line) => !BULLET.test(line));
  if (NOTHING.test(reason.replace(BULLET, '').trim()) || afterword.join('').length > LONGEST_AFTERWORD)
    return undefined;
  if (marker === 'QUESTION' && afterword.length > 0 && !afterword.some((line) => STILL_ASKING.test(line))) {
    return undefined;
  }
  const error = oneLine([reason, ...more].join(' '), 500) || null;
  return { reason: marker === 'QUESTION' ? 'needs_input' : 'gave_up', error };
}

/** Outside the Issues section, a bullet may be a finding or a ticket's status, so only a last bullet can be a marker. */
function markerIn({ whole, item, section }: Line, isLast: boolean, isStatusList: boolean): RegExpExecArray | null {
  if (section === 'issues') return STUCK_AFTER_SENTENCE.exec(item);
  if (BULLET.test(whole)) return isLast && !isStatusList && section !== 'found' ? STUCK.exec(item) : null;
  return STUCK.exec(whole) ?? (isLast ? STUCK_AFTER_SENTENCE.exec(whole) : null);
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
function proseLines(answer: string): string[] {
  const prose: string[] = [];
  let fenced: string[] | undefined;
  for (const line of answer.slice(-READ_CHARACTERS).split(/\r?\n/)) {
    if (/^\s{0,8}(```|~~~)/.test(line)) fenced = fenced ? undefined : [];
    else if (line.trim()) (fenced ?? prose).push(line.trimEnd());
  }
  return prose.concat(fenced ?? []);
}
