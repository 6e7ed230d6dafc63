import { readdir } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { isWithin } from '../../core/paths.ts';
import type { ToolResources } from '../resources.ts';
import { ripgrep } from './ripgrep.ts';

const MAX_SUGGESTED = 3;
const MAX_SCANNED = 20_000;

/** Makes the error for a file that does not exist, and suggests files with similar names. */
export async function noSuchFile(
  path: string,
  real: string,
  resources: ToolResources,
  signal: AbortSignal,
): Promise<Error> {
  const { folder } = resources.context;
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
  if (near.length > 0) return new Error(`${path} does not exist. Did you mean ${near.join(' or ')}?`);
  const isWholeFolder = inProject.length > 0 && inProject.length < MAX_SCANNED;
  const hint =
    isWithin(folder, real) && isWholeFolder
      ? 'The project has no file with a similar name.'
      : `Relative paths start at ${folder}.`;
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
