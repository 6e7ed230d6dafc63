import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { defineTool } from '../define.ts';
import type { ToolResources } from '../resources.ts';
import { statOf } from './disk.ts';

const MAX_MATCHES = 200;
const MAX_LINE_LENGTH = 300;
const MAX_SUGGESTED = 3;
const MAX_SCANNED = 20_000;
const COMMON_FLAGS = ['--no-config', '--no-messages', '--null', '--hidden', '--glob=!.git', '--glob=!node_modules'];
const CONTENT_FLAGS = [
  '--line-number',
  '--with-filename',
  '--smart-case',
  '--crlf',
  '--max-columns=4000',
  '--max-columns-preview',
];
const EXIT_ERROR = 2;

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
  async run({ pattern, glob, path = '.' }, resources: ToolResources, { signal }) {
    const root = await resources.paths.readable(path);
    const stats = await statOf(root);
    if (!stats) throw await noSuchFile(path, root, resources, signal);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error(`${path} is neither a file nor a folder.`);

    // No regular expression starts with a star, so such a pattern is a glob in the wrong argument.
    const search = pattern?.startsWith('*') && !glob ? { root, glob: pattern } : { root, pattern, glob };
    try {
      return { text: await formatMatches(search, resources, signal) };
    } catch (error) {
      if (!(error instanceof InvalidPatternError)) throw error;
      const found = await formatMatches({ ...search, literal: true }, resources, signal);
      return { text: `[The pattern is no valid regular expression, so it was taken as plain text.]\n${found}` };
    }
  },
});

async function formatMatches(search: Search, resources: ToolResources, signal: AbortSignal): Promise<string> {
  const { folder } = resources.context;
  const rows: string[] = [];
  let note = '';
  for await (const { file, line } of ripgrep(search, resources, signal)) {
    if (rows.length === MAX_MATCHES) {
      note = `\n[There are more than these ${MAX_MATCHES}. Narrow the pattern, glob or path.]`;
      break;
    }
    const name = isWithin(folder, file) ? relative(folder, file) : file;
    // The line is redacted before it is shortened, because a key that is cut in two is no longer recognised.
    rows.push(line === undefined ? name : `${name}:${shorten(resources.redactor.text(line.trimEnd()))}`);
  }
  if (rows.length === 0) return 'No matches.';
  const collator = new Intl.Collator('en', { numeric: true });
  return rows.sort(collator.compare).join('\n') + note;
}

function shorten(line: string): string {
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH).toWellFormed()}…` : line;
}

/** Makes the error for a file that does not exist, and suggests files with similar names. */
export async function noSuchFile(
  path: string,
  real: string,
  resources: ToolResources,
  signal: AbortSignal,
): Promise<Error> {
  const { folder } = resources.context;
  const { distance } = await import('fastest-levenshtein');
  const hidden = await resources.paths.hiding();
  const nameDistance = (first: string, second: string) => distance(first.toLowerCase(), second.toLowerCase());
  const tolerance = Math.max(2, basename(real).length / 4);

  const inProject = await projectFiles(resources, signal).catch(() => []);
  const candidates = new Set([...(await neighbours(real)), ...inProject]);
  const near = [...candidates]
    .filter((file) => nameDistance(basename(file), basename(real)) <= tolerance && !hidden(file))
    .map((file) => ({ file, score: 100 * nameDistance(basename(file), basename(real)) + nameDistance(file, real) }))
    .sort((first, second) => first.score - second.score)
    .slice(0, MAX_SUGGESTED)
    .map(({ file }) => (isWithin(folder, file) ? relative(folder, file) : file));
  const hint = near.length > 0 ? `Did you mean ${near.join(' or ')}?` : `Relative paths start at ${folder}.`;
  return new Error(`${path} does not exist. ${hint}`);
}

async function neighbours(path: string): Promise<string[]> {
  const names = await readdir(dirname(path)).catch(() => []);
  return names.map((name) => join(dirname(path), name));
}

async function projectFiles(resources: ToolResources, signal: AbortSignal): Promise<string[]> {
  const files: string[] = [];
  for await (const { file } of ripgrep({ root: await resources.paths.readable('.') }, resources, signal)) {
    if (files.push(file) === MAX_SCANNED) break;
  }
  return files;
}

interface Search {
  /** A real path that the guard has approved. */
  root: string;
  /** The regular expression to find. Without a pattern, the search lists files. */
  pattern?: string;
  literal?: boolean;
  glob?: string;
}

interface Match {
  file: string;
  /** `number:text`, when the search has a pattern. */
  line?: string;
}

class InvalidPatternError extends Error {}

/** Yields the matches that the task may see, as they are found. Leaving the loop ends the search. */
async function* ripgrep(search: Search, resources: ToolResources, signal: AbortSignal): AsyncGenerator<Match> {
  const { rgPath } = await import('@vscode/ripgrep');
  const { processes } = resources.context;
  const hidden = await resources.paths.hiding();
  const cwd = (await statOf(search.root))?.isDirectory() ? search.root : dirname(search.root);
  // ripgrep needs no sandbox, because it follows no links and every match is checked below.
  const child = await processes.spawn({
    command: [rgPath, ...argumentsFor(search)],
    role: 'tool',
    cwd,
    confine: false,
  });
  const closed = once(child, 'close');
  const stop = () => child.kill('SIGKILL');
  let errorOutput = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    errorOutput = (errorOutput + text).slice(0, 1000);
  });
  signal.addEventListener('abort', stop);
  try {
    signal.throwIfAborted();
    for await (const match of parseMatches(child.stdout.setEncoding('utf8'), search)) {
      if (isWithin(search.root, match.file) && !hidden(match.file)) yield match;
    }
    const [code] = await closed;
    signal.throwIfAborted();
    if (code === EXIT_ERROR && /regex|glob|pattern/.test(errorOutput))
      throw new InvalidPatternError(errorOutput.trim());
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
  }
}

function argumentsFor({ root, pattern, literal, glob }: Search): string[] {
  const mode = pattern === undefined ? ['--files'] : [...CONTENT_FLAGS, `--regexp=${pattern}`];
  // Of two globs that match, the later one wins.
  const files = [...(glob ? [`--glob=${glob}`] : []), ...COMMON_FLAGS];
  // The kernel's folders are skipped, because some of their files never end.
  if (root === '/') files.push('--glob=!/{proc,sys,dev}');
  return [...files, ...mode, ...(literal ? ['--fixed-strings'] : []), '--', root];
}

async function* parseMatches(output: AsyncIterable<string>, { pattern }: Search): AsyncGenerator<Match> {
  const separator = pattern === undefined ? '\0' : '\n';
  let rest = '';
  for await (const piece of output) {
    const records = (rest + piece).split(separator);
    rest = records.pop() ?? '';
    for (const record of records) {
      const [file = '', line] = record.split('\0');
      yield { file, line };
    }
  }
}
