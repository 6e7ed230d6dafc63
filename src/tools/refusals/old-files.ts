import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { FILE_CLOCK_LAG_MS } from '../../core/clock.ts';
import type { DriverContext } from '../../core/driver.ts';
import { realPath } from '../../processes/folders.ts';
import { confinedTempOf, tempOf } from '../../processes/scratch.ts';

interface Search {
  /** Files, folders and globs to search besides the task's own folder. They need not exist. */
  places: string[];
  /** A file that has changed since this time, in epoch milliseconds, is not old. */
  before: number;
  context: DriverContext;
}

/** The agent waits for the search. A text that is not found in this time counts as new. */
const TIME_LIMIT_MS = 3000;
const FLAGS = [
  ...[
    '--no-config',
    '--no-messages',
    '--no-ignore',
    '--hidden',
    '--search-zip',
    '--glob=!.git',
    '--glob=!node_modules',
  ],
  ...['--fixed-strings', '--file=-', '--only-matching', '--with-filename', '--null', '--line-buffered'],
];

/** Which of the texts were already in a file before a command started, so that the command may only have printed them. */
export async function findInOldFiles(texts: string[], { places, before, context }: Search): Promise<Set<string>> {
  const { taskId, folder, worktree, processes } = context;
  const inTemp = places.map((path) => path.replace(`${confinedTempOf(taskId)}/`, `${tempOf(taskId)}/`));
  const roots = new Set([...places, ...inTemp, worktree?.path ?? folder].flatMap(searchable));
  const { rgPath } = await import('@vscode/ripgrep');
  // ripgrep needs no sandbox, because nothing that it reads is shown to the agent.
  const child = await processes.spawn({ command: [rgPath, ...FLAGS, '--', ...roots], role: 'tool', confine: false });
  const timer = setTimeout(() => child.kill('SIGKILL'), TIME_LIMIT_MS);
  child.stderr.resume();
  // Where one text starts with another, ripgrep reports the one that is listed first.
  child.stdin.end(texts.toSorted((a, b) => b.length - a.length).join('\n'));

  const matches = new Set<string>();
  try {
    for await (const line of createInterface(child.stdout)) {
      const [file = '', match = ''] = line.split('\0');
      if (matches.has(match)) continue;
      const modified = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
      if (modified !== undefined && modified < before - FILE_CLOCK_LAG_MS) matches.add(match);
    }
  } finally {
    clearTimeout(timer);
    child.kill('SIGKILL');
  }
  return new Set(texts.filter((text) => [...matches].some((match) => match.includes(text))));
}

/** A glob stands for the folder that it starts in. Pipes and devices are left out, since reading one may never end. */
function searchable(place: string): string[] {
  const wildcard = place.search(/[*?]/);
  const path = realPath(wildcard < 0 ? place : dirname(place.slice(0, wildcard + 1)));
  const stats = path && path !== '/' ? statSync(path) : undefined;
  return path && (stats?.isFile() || stats?.isDirectory()) ? [path] : [];
}
