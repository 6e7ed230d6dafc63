import { readdir } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Workbench } from '../workbench.ts';
import { ripgrep } from './ripgrep.ts';

const MOST_SUGGESTED = 3;
const MOST_SCANNED = 20_000;

/** The error for a file that does not exist, with the files that may have been meant. */
export async function noSuchFile(path: string, real: string, bench: Workbench, signal: AbortSignal): Promise<Error> {
  const { folder } = bench.context;
  const { distance } = await import('fastest-levenshtein');
  const hidden = await bench.paths.hiding();
  const apart = (first: string, second: string) => distance(first.toLowerCase(), second.toLowerCase());
  const tolerance = Math.max(2, basename(real).length / 4);

  const near = [...new Set([...(await neighbours(real)), ...(await projectFiles(bench, signal).catch(() => []))])]
    .filter((file) => apart(basename(file), basename(real)) <= tolerance && !hidden(file))
    .map((file) => ({ file, score: 100 * apart(basename(file), basename(real)) + apart(file, real) }))
    .sort((first, second) => first.score - second.score)
    .slice(0, MOST_SUGGESTED)
    .map(({ file }) => (isWithin(folder, file) ? relative(folder, file) : file));
  const hint = near.length > 0 ? `Did you mean ${near.join(' or ')}?` : `Relative paths start at ${folder}.`;
  return new Error(`${path} does not exist. ${hint}`);
}

async function neighbours(path: string): Promise<string[]> {
  const names = await readdir(dirname(path)).catch(() => []);
  return names.map((name) => join(dirname(path), name));
}

async function projectFiles(bench: Workbench, signal: AbortSignal): Promise<string[]> {
  const files: string[] = [];
  for await (const { file } of ripgrep({ root: await bench.paths.readable('.') }, bench, signal)) {
    if (files.push(file) === MOST_SCANNED) break;
  }
  return files;
}
