// Finds what a model most likely meant when the text that it wants to replace is not in the file.

import { distance } from 'fastest-levenshtein';
import { withLineNumbers } from './line-numbers.ts';

const CONTEXT_LINES = 2;
/** Only this much of a line is compared, so that a minified file takes no time. */
const COMPARED_CHARACTERS = 200;
/** Lines that differ in a greater share of their characters have nothing to do with each other. */
const MOST_DIFFERENCE = 0.7;

/** The numbered lines of `text` that are most like `wanted`, with those around them. White space is ignored. */
export function nearestPassage(text: string, wanted: string): string | undefined {
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  const [inFile, wantedLines] = [lines.map(squeeze), wanted.trim().split('\n').map(squeeze)];
  const start = startBySharedLines(inFile, wantedLines) ?? startBySimilarLine(inFile, wantedLines);
  if (start === undefined) return undefined;
  const first = Math.max(0, start - CONTEXT_LINES);
  return withLineNumbers(lines.slice(first, start + wantedLines.length + CONTEXT_LINES), first + 1);
}

/** Each line of the file that holds a wanted line votes for the line at which the passage would then start. */
function startBySharedLines(lines: string[], wanted: string[]): number | undefined {
  const votes = new Map<number, number>();
  lines.forEach((line, number) => {
    // A line such as "}" is everywhere, and says nothing about the place.
    const index = wanted.findIndex((other) => /[\p{L}\p{N}]/u.test(other) && line.includes(other));
    const start = Math.max(0, number - index);
    if (index !== -1) votes.set(start, (votes.get(start) ?? 0) + (wanted[index]?.length ?? 0));
  });
  return [...votes].sort((one, other) => other[1] - one[1])[0]?.[0];
}

/** Goes by the line of the file that needs the fewest changes to become the longest wanted line. */
function startBySimilarLine(lines: string[], wanted: string[]): number | undefined {
  const longest = wanted.reduce((best, line) => (line.length > best.length ? line : best));
  const target = longest.slice(0, COMPARED_CHARACTERS);
  let nearest: number | undefined;
  let least = MOST_DIFFERENCE;
  for (const [number, whole] of lines.entries()) {
    const line = whole.slice(0, COMPARED_CHARACTERS);
    const difference = distance(line, target) / Math.max(line.length, target.length);
    if (difference < least) [nearest, least] = [number, difference];
  }
  return nearest === undefined ? undefined : Math.max(0, nearest - wanted.indexOf(longest));
}

function squeeze(line: string): string {
  return line.replace(/\s+/g, '');
}
