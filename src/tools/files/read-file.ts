import { type FileHandle, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { decoderFor, encodingOf } from '../../config/encoding.ts';
import { defineTool } from '../define.ts';
import { redacted } from '../output/redaction.ts';
import type { Workbench } from '../workbench.ts';
import { reading, requireRegularFile, statOf } from './disk.ts';
import { noSuchFile } from './missing.ts';
import { type Page, type Position, pageOf } from './page.ts';
import { PATH_PARAMETER } from './path-parameter.ts';

const CHUNK_BYTES = 256 * 1024;

export const readFileTool = defineTool({
  name: 'read_file',
  description: 'Read a text file, or list a folder. A long file comes in pages.',
  effect: 'none',
  repeatable: true,
  parameters: {
    path: PATH_PARAMETER,
    offset: { type: 'number', description: 'First line, from 1', aliases: ['start_line', 'line', 'start'] },
    limit: { type: 'number', description: 'Number of lines', aliases: ['lines', 'max_lines'] },
    column: { type: 'number', description: 'First character, to continue a very long line' },
  },
  async run({ path, offset = 1, limit = 0, column = 1 }, bench: Workbench, { signal }) {
    const real = await bench.paths.readable(path);
    const stats = await statOf(real);
    if (!stats) throw await noSuchFile(path, real, bench, signal);
    if (stats.isDirectory()) return { text: await listing(real, bench) };
    requireRegularFile(stats, path);

    const start = { line: Math.max(1, Math.floor(offset)), column: Math.max(1, Math.floor(column)) };
    const most = { lines: limit >= 1 ? Math.floor(limit) : Number.POSITIVE_INFINITY, characters: bench.pageSize };
    const page = await reading(real, (handle) =>
      pageOf(redacted(textOf(handle, stats.size, signal), bench.redactor), start, most),
    );
    return { text: present(page, start) };
  },
});

async function* textOf(handle: FileHandle, size: number, signal: AbortSignal): AsyncGenerator<string> {
  // Files of the kernel's report no size.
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

function present({ text, next }: Page, start: Position): string {
  if (text === '') return start.line + start.column > 2 ? '[The file ends before that.]' : '[The file is empty.]';
  const shown = text.replaceAll('\r\n', '\n');
  if (!next) return shown;
  if (next.column > 1) {
    return `${shown}\n[Line ${next.line} goes on. Continue with offset ${next.line} and column ${next.column}.]`;
  }
  return `${shown}[Lines ${start.line} to ${next.line - 1}. Continue with offset ${next.line}.]`;
}

async function listing(folder: string, { paths }: Workbench): Promise<string> {
  const hidden = await paths.hiding();
  const names = (await readdir(folder, { withFileTypes: true }))
    .filter(({ name }) => !hidden(join(folder, name)))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
  return names.length > 0 ? names.sort().join('\n') : '[The folder is empty.]';
}
