import { relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { defineTool } from '../define.ts';
import type { ToolResources } from '../resources.ts';
import { statOf } from './disk.ts';
import { noSuchFile } from './missing-file.ts';
import { InvalidPatternError, type Match, ripgrep, type Search } from './ripgrep.ts';

const MAX_MATCHES = 200;
/** With more matches than this, the lines around them would bury them. */
const MAX_MATCHES_WITH_CONTEXT = 20;
const CONTEXT_LINES = 2;
const MAX_LINE_LENGTH = 300;

export const searchFilesTool = defineTool({
  name: 'search_files',
  description:
    'Find text in files, with the lines around it. With a pattern such as *.ts, find files by name. ' +
    'Skips what git ignores.',
  effect: 'none',
  repeatable: true,
  parameters: {
    pattern: { type: 'string', description: 'Regular expression to find', aliases: ['query', 'regex', 'text'] },
    path: {
      type: 'string',
      description: 'A folder, a file or a glob. Default: your whole folder',
      aliases: ['dir', 'directory', 'folder'],
    },
    glob: { type: 'string', description: 'File names', aliases: ['file_glob', 'include', 'name'], unlisted: true },
  },
  async run({ pattern, glob, path = '.' }, resources: ToolResources, { signal }) {
    const place = await placeOf(path, resources, signal);
    // No regular expression starts with a star, so such a pattern is a glob.
    const isGlob = pattern?.startsWith('*') && !glob;
    const search = isGlob ? { glob: pattern, ...place } : { pattern, glob, ...place };
    try {
      return { text: await formatMatches(search, resources, signal) };
    } catch (error) {
      if (!(error instanceof InvalidPatternError)) throw error;
      const found = await formatMatches({ ...search, literal: true }, resources, signal);
      return { text: `[The pattern is no valid regular expression, so it was taken as plain text.]\n${found}` };
    }
  },
});

/** Where to search. A path with a star in it is the folder before the star, and a glob for the rest. */
async function placeOf(
  path: string,
  resources: ToolResources,
  signal: AbortSignal,
): Promise<Pick<Search, 'root' | 'glob'>> {
  const [, folder = path, glob] = /^((?:[^*]*\/)?)([^*/]*\*.*)$/s.exec(path) ?? [];
  const root = await resources.paths.readable(folder || '.');
  const stats = await statOf(root);
  if (!stats) throw await noSuchFile(folder, root, resources, signal);
  if (!stats.isFile() && !stats.isDirectory()) throw new Error(`${path} is neither a file nor a folder.`);
  return glob ? { root, glob } : { root };
}

async function formatMatches(search: Search, resources: ToolResources, signal: AbortSignal): Promise<string> {
  const found: Match[] = [];
  let matches = 0;
  for await (const match of ripgrep({ ...search, context: CONTEXT_LINES }, resources, signal)) {
    if (!match.line?.isContext && ++matches > MAX_MATCHES) break;
    found.push(match);
  }
  if (matches === 0) return 'No matches.';
  const collator = new Intl.Collator('en', { numeric: true });
  const rows = found
    .filter(({ line }) => !line?.isContext || matches <= MAX_MATCHES_WITH_CONTEXT)
    .sort((one, other) => collator.compare(one.file, other.file))
    .map((match) => rowOf(match, resources));
  if (matches > MAX_MATCHES) rows.push(`[There are more than these ${MAX_MATCHES}. Narrow the pattern or the path.]`);
  return rows.join('\n');
}

/** As grep prints it: `file:12:text` for a match, and `file-11-text` for a line near one. */
function rowOf({ file, line }: Match, { context: { folder }, redactor }: ToolResources): string {
  const name = isWithin(folder, file) ? relative(folder, file) : file;
  if (!line) return name;
  // The line is redacted before it is shortened, because a key that is cut in two is no longer recognised.
  return [name, line.number, shorten(redactor.text(line.text.trimEnd()))].join(line.isContext ? '-' : ':');
}

function shorten(line: string): string {
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH).toWellFormed()}…` : line;
}
