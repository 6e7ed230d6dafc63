import { once } from 'node:events';
import { dirname } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { ToolResources } from '../resources.ts';
import { statOf } from './disk.ts';

const COMMON_FLAGS = ['--no-config', '--no-messages', '--null', '--hidden', '--glob=!.git', '--glob=!node_modules'];
const CONTENT_FLAGS = [
  '--line-number',
  '--with-filename',
  '--smart-case',
  '--crlf',
  '--no-context-separator',
  '--max-columns=4000',
  '--max-columns-preview',
];
const EXIT_ERROR = 2;
const NUMBERED_LINE = /^(\d+)([:-])(.*)/s;

export interface Search {
  /** A real path that the guard has approved. */
  root: string;
  /** The regular expression to find. Without a pattern, the search lists files. */
  pattern?: string;
  literal?: boolean;
  glob?: string;
  /** How many lines to give before and after each matching line. */
  context?: number;
}

export interface Match {
  file: string;
  /** Set when the search has a pattern. */
  line?: { number: number; text: string; isContext: boolean };
}

export class InvalidPatternError extends Error {}

/** Yields the matches that the task may see, as they are found. Leaving the loop ends the search. */
export async function* ripgrep(search: Search, resources: ToolResources, signal: AbortSignal): AsyncGenerator<Match> {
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

function argumentsFor({ root, pattern, literal, glob, context = 0 }: Search): string[] {
  const mode = pattern === undefined ? ['--files'] : [...CONTENT_FLAGS, `--context=${context}`, `--regexp=${pattern}`];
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
      const [file = '', line = ''] = record.split('\0');
      const [, number, mark, text = ''] = NUMBERED_LINE.exec(line) ?? [];
      yield { file, line: number ? { number: Number(number), text, isContext: mark === '-' } : undefined };
    }
  }
}
