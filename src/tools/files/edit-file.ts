import { decodeExactly, encodeEdited, encodingOf } from '../../config/encoding.ts';
import { plural } from '../../core/text.ts';
import { defineTool } from '../define.ts';
import type { ToolResources } from '../resources.ts';
import { replaceFile, requireRegularFile, statOf, withFileLock, withOpenFile } from './disk.ts';
import { PATH_PARAMETER } from './guard.ts';
import { isNumberedCopy, withLineNumbers, withoutLineNumbers } from './line-numbers.ts';
import { noSuchFile } from './missing-file.ts';
import { nearestPassage } from './nearest-passage.ts';

const MAX_FILE_MB = 16;
const MAX_LINES_SHOWN = 10;
const LONGEST_FILE_SHOWN = 1500;

export const editFileTool = defineTool({
  name: 'edit_file',
  description: 'Replace text in a file. old_string must match exactly, and in one place only. Read the file first.',
  effect: 'paths',
  repeatable: false,
  parameters: {
    path: PATH_PARAMETER,
    old_string: {
      type: 'string',
      description: 'The whole lines to replace',
      required: true,
      aliases: ['old_text', 'old_str', 'old', 'search', 'find'],
    },
    new_string: {
      type: 'string',
      description: 'The lines to put there',
      required: true,
      mayBeEmpty: true,
      aliases: ['new_text', 'new_str', 'new', 'replace', 'replacement'],
    },
    replace_all: { type: 'boolean', description: 'Replace every match', aliases: ['all'], unlisted: true },
  },
  async run(
    { path, old_string: before, new_string: after, replace_all = false },
    resources: ToolResources,
    { signal },
  ) {
    const real = await resources.paths.writable(path);
    if (before === after) throw new Error('old_string and new_string are the same, so nothing would change.');
    return withFileLock(real, async () => {
      const stats = await statOf(real);
      if (!stats) throw await noSuchFile(path, real, resources, signal);
      requireRegularFile(stats, path);
      if (stats.size > MAX_FILE_MB * 2 ** 20) throw new Error(`${path} is over ${MAX_FILE_MB} MB. Use the terminal.`);

      const bytes = await withOpenFile(real, (handle) => handle.readFile());
      const encoding = encodingOf(bytes, { whole: true });
      if (encoding === 'binary') throw new Error(`${path} is a binary file, not text.`);
      const { text, lines } = replaceText(decodeExactly(bytes, encoding), { before, after, everywhere: replace_all });
      await replaceFile(real, encodeEdited(text, encoding, bytes), stats);
      const where = lines.length === 1 ? `at line ${lines[0]}` : `in ${plural(lines.length, 'place')}`;
      return { text: `Edited ${path} ${where}.`, paths: [real] };
    });
  },
});

interface Replacement {
  before: string;
  after: string;
  everywhere: boolean;
}

/** Replaces exact text, whichever line ends the file uses. An error tells the model what to send instead. */
export function replaceText(
  text: string,
  { before, after, everywhere }: Replacement,
): { text: string; lines: number[] } {
  const matches = findAll(text, before);
  const lines = lineNumbers(text, matches);
  if (matches.length === 0) {
    if (isNumberedCopy(before, text)) {
      return replaceText(text, { before: withoutLineNumbers(before), after: withoutLineNumbers(after), everywhere });
    }
    throw new Error(`old_string is not in the file. ${alreadyDoneHint(text, after)}${adviceFor(text, before)}`);
  }
  if (matches.length > 1 && !everywhere) throw new Error(ambiguityOf(text, matches, lines));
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

/** Finds `wanted` line by line. A regular expression would exceed its size limit when `wanted` is long. */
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

/** If the text at `start` is these lines, each preceded by a line end, returns the position after the last line. */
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
  const lineEnd = next === -1 ? text.lastIndexOf('\n') : next;
  return text[lineEnd - 1] === '\r' ? '\r\n' : '\n';
}

function lineNumbers(text: string, spans: Span[]): number[] {
  let line = 1;
  let counted = 0;
  return spans.map(({ start }) => {
    for (; counted < start; counted++) if (text[counted] === '\n') line++;
    return line;
  });
}

/** Shows where the matches are. A small model takes any way out that is offered, so a harmful one is not offered. */
function ambiguityOf(text: string, matches: Span[], lines: number[]): string {
  const all = text.split(/\r?\n/);
  const shown = [...new Set(lines)]
    .slice(0, MAX_LINES_SHOWN)
    .map((line) => withLineNumbers(all.slice(line - 1, line), line));
  const isInsideWord = (at: number) => /^[\p{L}\p{N}]{2}$/u.test(text.slice(at - 1, at + 1));
  const cutsWords = matches.some(({ start, end }) => isInsideWord(start) || isInsideWord(end));
  const everywhere = cutsWords ? '' : ' To change them all, add "replace_all": true.';
  return `Nothing was changed, because old_string is in the file ${matches.length} times:\n${shown.join('\n')}
Call edit_file again, with enough whole lines in old_string to match only one place.${everywhere}`;
}

/** Models sometimes repeat an edit that has worked, so the error says when the new text is in the file already. */
function alreadyDoneHint(text: string, after: string): string {
  const [line, another] = after.trim() ? lineNumbers(text, findAll(text, after)) : [];
  return line && !another ? `new_string is, at line ${line}, so this edit may be done already. If not: ` : '';
}

function adviceFor(text: string, wanted: string): string {
  const again = 'Nothing was changed. Call edit_file again, with old_string copied exactly from';
  const passage = nearestPassage(text, wanted);
  if (passage) return `${again} the nearest text:\n${passage}`;
  if (text.length > LONGEST_FILE_SHOWN) return 'Read the file again and copy the text exactly.';
  return `${again} the file:\n${withLineNumbers(text.trimEnd().split(/\r?\n/), 1)}`;
}
