import { once } from 'node:events';
import { dirname } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Workbench } from '../workbench.ts';
import { statOf } from './disk.ts';

export interface Search {
  /** A real path that the guard has approved. */
  root: string;
  /** Without one, files are listed. */
  pattern?: string;
  literal?: boolean;
  glob?: string;
}

export interface Match {
  file: string;
  /** `number:text`, when the search has a pattern. */
  line?: string;
}

export class BadSearch extends Error {}

const ALWAYS = ['--no-config', '--no-messages', '--null', '--hidden', '--glob=!.git', '--glob=!node_modules'];
const FOR_CONTENT = [
  '--line-number',
  '--with-filename',
  '--smart-case',
  '--crlf',
  '--max-columns=4000',
  '--max-columns-preview',
];
const EXIT_ERROR = 2;

/** The matches that the task may see, as they are found. Leaving the loop ends the search. */
export async function* ripgrep(search: Search, bench: Workbench, signal: AbortSignal): AsyncGenerator<Match> {
  const { rgPath } = await import('@vscode/ripgrep');
  const { processes } = bench.context;
  const hidden = await bench.paths.hiding();
  const cwd = (await statOf(search.root))?.isDirectory() ? search.root : dirname(search.root);
  // It follows no links and its matches pass the guard, so it needs no sandbox.
  const child = await processes.spawn({
    command: [rgPath, ...argumentsFor(search)],
    role: 'tool',
    cwd,
    confine: false,
  });
  const closed = once(child, 'close');
  const stop = () => child.kill('SIGKILL');
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = (complaint + text).slice(0, 1000);
  });
  signal.addEventListener('abort', stop);
  try {
    signal.throwIfAborted();
    for await (const match of parse(child.stdout.setEncoding('utf8'), search)) {
      if (isWithin(search.root, match.file) && !hidden(match.file)) yield match;
    }
    const [code] = await closed;
    signal.throwIfAborted();
    if (code === EXIT_ERROR && /regex|glob|pattern/.test(complaint)) throw new BadSearch(complaint.trim());
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
  }
}

function argumentsFor({ root, pattern, literal, glob }: Search): string[] {
  const mode = pattern === undefined ? ['--files'] : [...FOR_CONTENT, `--regexp=${pattern}`];
  // Of two globs that match, the later one wins.
  const files = [...(glob ? [`--glob=${glob}`] : []), ...ALWAYS];
  // Some of the kernel's files never end.
  if (root === '/') files.push('--glob=!/{proc,sys,dev}');
  return [...files, ...mode, ...(literal ? ['--fixed-strings'] : []), '--', root];
}

async function* parse(output: AsyncIterable<string>, { pattern }: Search): AsyncGenerator<Match> {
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
