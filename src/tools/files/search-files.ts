import { relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { defineTool } from '../define.ts';
import type { Workbench } from '../workbench.ts';
import { statOf } from './disk.ts';
import { noSuchFile } from './missing.ts';
import { BadSearch, ripgrep, type Search } from './ripgrep.ts';

const MOST_MATCHES = 200;
const LONGEST_LINE = 300;

export const searchFilesTool = defineTool({
  name: 'search_files',
  description:
    'Find text in files, or files by name. Give pattern for matching lines, or only glob for a list of files. ' +
    'Skips what git ignores.',
  effect: 'none',
  repeatable: true,
  parameters: {
    pattern: { type: 'string', description: 'Regular expression to find', aliases: ['query', 'regex', 'text'] },
    glob: { type: 'string', description: 'File names, such as *.ts', aliases: ['file_glob', 'include', 'name'] },
    path: { type: 'string', description: 'Folder or file to search', aliases: ['dir', 'directory', 'folder'] },
  },
  async run({ pattern, glob, path = '.' }, bench: Workbench, { signal }) {
    const root = await bench.paths.readable(path);
    const stats = await statOf(root);
    if (!stats) throw await noSuchFile(path, root, bench, signal);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error(`${path} is neither a file nor a folder.`);

    // No regular expression starts with a star: this is a file name in the wrong argument.
    const search = pattern?.startsWith('*') && !glob ? { root, glob: pattern } : { root, pattern, glob };
    try {
      return { text: await report(search, bench, signal) };
    } catch (error) {
      if (!(error instanceof BadSearch)) throw error;
      const found = await report({ ...search, literal: true }, bench, signal);
      return { text: `[The pattern is no valid regular expression, so it was taken as plain text.]\n${found}` };
    }
  },
});

async function report(search: Search, bench: Workbench, signal: AbortSignal): Promise<string> {
  const { folder } = bench.context;
  const rows: string[] = [];
  let note = '';
  for await (const { file, line } of ripgrep(search, bench, signal)) {
    if (rows.length === MOST_MATCHES) {
      note = `\n[There are more than these ${MOST_MATCHES}. Narrow the pattern, glob or path.]`;
      break;
    }
    const name = isWithin(folder, file) ? relative(folder, file) : file;
    // Redacted first, since a key that is cut in two is no longer recognised.
    rows.push(line === undefined ? name : `${name}:${shorten(bench.redactor.text(line.trimEnd()))}`);
  }
  return rows.length === 0
    ? 'No matches.'
    : rows.sort(new Intl.Collator('en', { numeric: true }).compare).join('\n') + note;
}

function shorten(line: string): string {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE).toWellFormed()}…` : line;
}
