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
const STUCK = /^[\s#>*_]{0,8}(QUESTION|BLOCKED)[*_]{0,2}:[*_]{0,2}\s*(.*)$/;
/** A report closes an answer, so the end of a huge one is enough. */
const READ_CHARACTERS = 200_000;

/** Reads the sections that the agent was asked to end with. An answer without them gives empty lists. */
export function readReport(answer: string): Report & { modified: string[] } {
  const report: Record<Section, string[]> = { did: [], found: [], modified: [], issues: [] };
  let items: string[] | undefined;
  for (const line of proseLines(answer)) {
    const [, title, rest] = HEADING.exec(line) ?? [];
    const section = title && HEADINGS.find(([, pattern]) => pattern.test(title.trim().toLowerCase()))?.[0];
    if (section) items = report[section];
    else if (/^#+\s/.test(line) || STUCK.test(line)) items = undefined;
    const item = (section ? (rest ?? '') : line).replace(BULLET, '').trim();
    if (item && !NOTHING.test(item)) items?.push(item);
  }
  return report;
}

/** What a turn's final text means for the task, before errand's own checks. */
export function judgeAnswer(answer: string): Ending {
  if (answer.trim() === '') return { reason: 'no_answer', error: 'the agent ended its turn without an answer' };
  const lines = proseLines(answer).filter((line) => line.trim() !== '');
  // A question may be followed by its choices.
  const last = lines.findLastIndex((line) => !BULLET.test(line));
  const [, marker, rest = ''] = STUCK.exec(lines[last] ?? '') ?? [];
  if (!marker || NOTHING.test(rest.trim())) return { reason: 'completed', error: null };
  const error = oneLine([rest, ...lines.slice(last + 1)].join(' '), 500) || null;
  return { reason: marker === 'QUESTION' ? 'needs_input' : 'gave_up', error };
}

function proseLines(answer: string): string[] {
  let fenced = false;
  return answer
    .slice(-READ_CHARACTERS)
    .split(/\r?\n/)
    .map((line) => line.trimEnd())
    .filter((line) => {
      if (!/^\s{0,8}(```|~~~)/.test(line)) return !fenced;
      fenced = !fenced;
      return false;
    });
}
