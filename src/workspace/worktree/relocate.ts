import { existsSync } from 'node:fs';
import { isWithin } from '../../core/paths.ts';
import { shellQuote } from '../../core/text.ts';
import { resolveLinks } from '../../processes/folders.ts';
import type { PathMapping } from './records.ts';

// Turns paths that lead into the user's checkout into the same paths in a worktree.

/** The shell's ways of writing the home folder. */
export const HOME_WORD = /~|\$HOME|\$\{HOME\}|"\$HOME"|"\$\{HOME\}"/;
/** Where an absolute path begins in a text. */
const PATH_START = new RegExp(`(?<![\\w.~})$-])(${HOME_WORD.source})?/(?!/)`, 'g');
/** Where one part of a path may end. */
const PART_END = /(?<!\\)[/\s"'`:;,&|<>)\]}]|$/g;
const MAX_PATH_LENGTH = 1000;

/**
 * Relocates an absolute path, even if it reaches a mapped folder through a link. Any other path is returned as it is.
 */
export function relocatePath(path: string, mappings: PathMapping[]): string {
  if (!path.startsWith('/')) return path;
  return mappedPath(path, mappings) ?? mappedPath(resolveLinks(path), mappings) ?? path;
}

/** Relocates the absolute paths in a script or a settings file. */
export function relocateText(text: string, mappings: PathMapping[]): string {
  return replaceFolders(text, mappings, undefined, (to) => to);
}

/** Relocates the paths in a shell command, and quotes those that need it. */
export function relocateCommand(command: string, mappings: PathMapping[], home: string | undefined): string {
  return replaceFolders(command, mappings, home, (to, before) => {
    if (/^[\w./@+-]+$/.test(to)) return to;
    const openQuote = /["']/.exec(before.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs, ''))?.[0] ?? '';
    return openQuote + shellQuote(to) + openQuote;
  });
}

/** Maps a path by the deepest mapped folder that contains it. */
function mappedPath(path: string, mappings: PathMapping[]): string | undefined {
  const [mapping] = withIdentityMappings(mappings)
    .filter(([from]) => isWithin(from, path))
    .sort(([a], [b]) => b.length - a.length);
  return mapping && mapping[1] + path.slice(mapping[0].length);
}

/**
 * Also maps each copy to itself, so that a path in a copy stays as it is even if that copy lies inside the checkout.
 */
function withIdentityMappings(mappings: PathMapping[]): PathMapping[] {
  return [...mappings, ...mappings.map(([, to]): PathMapping => [to, to])];
}

function replaceFolders(
  text: string,
  mappings: PathMapping[],
  home: string | undefined,
  format: (to: string, before: string) => string,
): string {
  const targets = new Map(withIdentityMappings(mappings));
  let result = '';
  let done = 0;
  for (const { index, 1: homeWord = '' } of text.matchAll(PATH_START)) {
    if (index < done || (homeWord && !home)) continue;
    const start = index + homeWord.length;
    const found = mappedFolderAt(text.slice(start, start + MAX_PATH_LENGTH), homeWord ? (home ?? '') : '', targets);
    if (!found) continue;
    result += text.slice(done, index) + format(found.to, text.slice(0, index));
    done = start + found.length;
  }
  return result + text.slice(done);
}

/**
 * Finds the deepest mapped folder that `text` begins with. A name may contain spaces, so each possible end of a name is
 * tried against the disk.
 */
function mappedFolderAt(text: string, prefix: string, targets: Map<string, string>) {
  let found: { to: string; length: number } | undefined;
  for (const { index: length, 0: end } of text.matchAll(PART_END)) {
    if (length === 0) continue;
    const path = prefix + text.slice(0, length).replaceAll('\\ ', ' ');
    const exists = existsSync(path);
    const to = exists ? targets.get(resolveLinks(path)) : undefined;
    // A later part may lead back to the same folder, as `.` does.
    if (to !== undefined && to !== found?.to) found = { to, length };
    if (end === '\n' || (end === '/' && !exists)) break;
  }
  return found;
}
