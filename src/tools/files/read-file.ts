import { type FileHandle, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { decoderFor, encodingOf } from '../../config/encoding.ts';
import { defineTool } from '../define.ts';
import type { ToolResources } from '../resources.ts';
import { redacted } from '../secrets.ts';
import { requireRegularFile, statOf, withOpenFile } from './disk.ts';
import { PATH_PARAMETER } from './guard.ts';
import { widthOfLineNumber, withLineNumbers } from './line-numbers.ts';
import { noSuchFile } from './missing-file.ts';

const CHUNK_BYTES = 256 * 1024;

export const readFileTool = defineTool({
  name: 'read_file',
  description:
    'Read a text file, or list a folder. Each line comes after its number and a |, which are not in the file.',
  effect: 'none',
  repeatable: true,
  parameters: {
    path: PATH_PARAMETER,
    offset: { type: 'number', description: 'First line. Default: 1', aliases: ['start_line', 'line', 'start'] },
    limit: { type: 'number', description: 'Number of lines', aliases: ['lines', 'max_lines'], unlisted: true },
    column: { type: 'number', description: 'First character, to continue a very long line', unlisted: true },
  },
  async run({ path, offset = 1, limit = 0, column = 1 }, resources: ToolResources, { signal }) {
    const real = await resources.paths.readable(path);
    const stats = await statOf(real);
    if (!stats) throw await noSuchFile(path, real, resources, signal);
    if (stats.isDirectory()) return { text: await listFolder(real, resources) };
    requireRegularFile(stats, path);

    const start = { line: Math.max(1, Math.floor(offset)), column: Math.max(1, Math.floor(column)) };
    const limits = { lines: limit >= 1 ? Math.floor(limit) : Number.POSITIVE_INFINITY, characters: resources.pageSize };
    const page = await withOpenFile(real, (handle) =>
      pageOf(redacted(textOf(handle, stats.size, signal), resources.redactor), start, limits),
    );
    return { text: formatPage(page, start) };
  },
});

async function* textOf(handle: FileHandle, size: number, signal: AbortSignal): AsyncGenerator<string> {
  // The kernel's files, such as those in /proc, report a size of zero although they have content.
  const buffer = Buffer.allocUnsafe(Math.min(size || CHUNK_BYTES, CHUNK_BYTES));
  let decode: ((bytes: Buffer) => string) | undefined;
  for (let position = 0; size === 0 || position < size; ) {
    signal.throwIfAborted();
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    const bytes = buffer.subarray(0, bytesRead);
    if (decode) {
      yield decode(bytes);
      continue;
    }
    const encoding = encodingOf(bytes, { whole: position >= size });
    if (encoding === 'binary') throw new Error(`This is a binary file of ${size} bytes, not text.`);
    decode = decoderFor(encoding);
    yield decode(bytes).replace(/^\ufeff/, '');
  }
}

function formatPage({ text, next }: Page, start: Position): string {
  const isFirstPage = start.line === 1 && start.column === 1;
  if (text === '') return isFirstPage ? '[The file is empty.]' : '[The file ends before that.]';
  const shown = withLineNumbers(text.replace(/\r?\n$/, '').split(/\r?\n/), start.line);
  if (!next) return shown;
  if (next.column > 1) {
    return `${shown}\n[Line ${next.line} goes on. Continue with offset ${next.line} and column ${next.column}.]`;
  }
  return `${shown}\n[The file goes on. Continue with offset ${next.line}.]`;
}

async function listFolder(folder: string, { paths }: ToolResources): Promise<string> {
  const hidden = await paths.hiding();
  const names = (await readdir(folder, { withFileTypes: true }))
    .filter(({ name }) => !hidden(join(folder, name)))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
  return names.length > 0 ? names.sort().join('\n') : '[The folder is empty.]';
}

/** Lines and columns count from 1. */
interface Position {
  line: number;
  column: number;
}

interface Page {
  text: string;
  /** Where the next page starts. Undefined if this page reaches the end of the text. */
  next?: Position;
}

/**
 * Takes one page from a stream of any size. The page ends at a line end, unless a single line is longer than a page.
 */
export async function pageOf(
  pieces: AsyncIterable<string>,
  start: Position,
  limits: { lines: number; characters: number },
): Promise<Page> {
  let text = '';
  for await (const piece of startingAt(start, pieces)) {
    text += piece;
    if (text.length > limits.characters) break;
  }

  let end = 0;
  let lines = 0;
  let room = limits.characters;
  while (lines < limits.lines && end < text.length) {
    const lineEnd = text.indexOf('\n', end) + 1 || text.length;
    if (lineEnd > room) break;
    room -= widthOfLineNumber(start.line + lines);
    end = lineEnd;
    lines++;
  }
  if (end === text.length) return { text };
  if (lines > 0) return { text: text.slice(0, end), next: { line: start.line + lines, column: 1 } };
  // A page must not end in the first half of a surrogate pair.
  const part = text.slice(0, limits.characters).replace(/[\ud800-\udbff]$/, '');
  return { text: part, next: { line: start.line, column: start.column + part.length } };
}

async function* startingAt(start: Position, pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let lines = start.line - 1;
  let columns = start.column - 1;
  for await (const piece of pieces) {
    let at = 0;
    while (lines > 0 && at < piece.length) {
      const next = piece.indexOf('\n', at) + 1;
      if (next > 0) lines--;
      at = next || piece.length;
    }
    const skipped = Math.min(columns, piece.length - at);
    columns -= skipped;
    yield piece.slice(at + skipped);
  }
}
