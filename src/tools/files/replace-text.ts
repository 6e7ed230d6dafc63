const MOST_LINES_NAMED = 10;

export interface Replacement {
  before: string;
  after: string;
  everywhere: boolean;
}

/** Replaces exact text, whichever line ends the file uses. A failure says what to send instead. */
export function replaceText(
  text: string,
  { before, after, everywhere }: Replacement,
): { text: string; lines: number[] } {
  const matches = findAll(text, before);
  const lines = lineNumbers(text, matches);
  if (matches.length === 0) {
    throw new Error(`old_string is not in the file. ${madeAlready(text, after)}${adviceFor(text, before)}`);
  }
  if (matches.length > 1 && !everywhere) {
    throw new Error(
      `old_string is in the file ${matches.length} times (lines ${lines.slice(0, MOST_LINES_NAMED).join(', ')}). ` +
        'Add the lines around the one that you mean, or set replace_all.',
    );
  }
  let edited = '';
  let copied = 0;
  for (const { start, end } of matches) {
    edited += text.slice(copied, start) + after.replace(/\r?\n/g, lineEndNear(text, start));
    copied = end;
  }
  return { text: edited + text.slice(copied), lines };
}

interface Span {
  start: number;
  end: number;
}

/** Not a regular expression, which has a size limit that a long `wanted` would pass. */
function findAll(text: string, wanted: string): Span[] {
  const [first = '', ...others] = wanted.split(/\r?\n/);
  const spans: Span[] = [];
  for (let start = text.indexOf(first); start !== -1 && start < text.length; ) {
    const end = endOfLines(text, start + first.length, others);
    if (end !== undefined) spans.push({ start, end });
    start = text.indexOf(first, end ?? start + 1);
  }
  return spans;
}

/** Where the lines end, if they follow at `start`, each after a line end. */
function endOfLines(text: string, start: number, lines: string[]): number | undefined {
  let at = start;
  for (const line of lines) {
    if (text[at] === '\r') at++;
    if (text[at] !== '\n' || !text.startsWith(line, at + 1)) return undefined;
    at += 1 + line.length;
  }
  return at;
}

function lineEndNear(text: string, position: number): string {
  const next = text.indexOf('\n', position);
  return text[(next === -1 ? text.lastIndexOf('\n') : next) - 1] === '\r' ? '\r\n' : '\n';
}

function lineNumbers(text: string, spans: Span[]): number[] {
  let line = 1;
  let counted = 0;
  return spans.map(({ start }) => {
    for (; counted < start; counted++) if (text[counted] === '\n') line++;
    return line;
  });
}

/** Models repeat an edit that has worked. */
function madeAlready(text: string, after: string): string {
  const [line, another] = after.trim() ? lineNumbers(text, findAll(text, after)) : [];
  return line && !another ? `new_string is, at line ${line}, so this edit may be done already. If not: ` : '';
}

/** Shows the passage that shares the most lines with the wanted one, spaces aside. */
function adviceFor(text: string, wanted: string): string {
  const squeeze = (line: string) => line.replace(/\s+/g, '');
  const wantedLines = wanted.trim().split('\n').map(squeeze);
  const lines = text.split(/\r?\n/);
  const votes = new Map<number, number>();
  lines.map(squeeze).forEach((line, number) => {
    const index = wantedLines.findIndex((other) => other !== '' && line.includes(other));
    const first = Math.max(0, number - index);
    if (index !== -1) votes.set(first, (votes.get(first) ?? 0) + (wantedLines[index]?.length ?? 0));
  });
  const [best] = [...votes].sort((one, other) => other[1] - one[1])[0] ?? [];
  if (best === undefined) return 'Read the file again and copy the text exactly.';
  const passage = lines.slice(best, best + wantedLines.length).join('\n');
  return `It must match exactly, spaces included. The nearest text starts at line ${best + 1}:\n${passage}`;
}
