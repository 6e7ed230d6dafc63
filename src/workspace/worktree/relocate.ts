import { existsSync } from 'node:fs';
import { isWithin } from '../../core/paths.ts';
import { shellQuote } from '../../core/text.ts';
import { resolveLinks } from '../../disk/folders.ts';
import type { PathMapping } from './records.ts';

// Turns paths that lead into the user's checkout into the same paths in a worktree.

/** The shell's ways of writing the home folder. */
export const HOME_WORD = /~|\$HOME|\$\{HOME\}|"\$HOME"|"\$\{HOME\}"/;
/** Where an absolute path begins in a text. */
const PATH_START = new RegExp(`(?<![\\w.~})$-])(${HOME_WORD.source})?/(?!/)`, 'g');
/** Where one part of a path may end. */
const PART_END = /(?<!\\)[/\s"'`:;,&|<>)\]}]|$/g;
const MAX_PATH_LENGTH = 1000;

/** The counterpart of an absolute path, also of one that is written through a link. Any other path stays as it is. */
export function relocatePath(path: string, mappings: PathMapping[]): string {
  if (!path.startsWith('/')) return path;
  return mappedPath(path, mappings) ?? mappedPath(resolveLinks(path), mappings) ?? path;
}

/** A script or a settings file with its absolute paths relocated. */
export function relocateText(text: string, mappings: PathMapping[]): string {
  return replaceFolders(text, mappings, undefined, (to) => to);
}

/** A shell command with its paths relocated, and quoted where they need it. */
export function relocateCommand(command: string, mappings: PathMapping[], home: string | undefined): string {
  return replaceFolders(command, mappings, home, (to, before) => {
    if (/^[\w./@+-]+$/.test(to)) return to;
    const openQuote = /["']/.exec(before.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs, ''))?.[0] ?? '';
    return openQuote + shellQuote(to) + openQuote;
  });
}

/** The deepest folder decides. A path that is in a copy already stays, though that copy may lie in the checkout. */
function mappedPath(path: string, mappings: PathMapping[]): string | undefined {
  const [mapping] = withIdentityMappings(mappings)
    .filter(([from]) => isWithin(from, path))
    .sort(([a], [b]) => b.length - a.length);
  return mapping && mapping[1] + path.slice(mapping[0].length);
}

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
  let [result, done] = ['', 0];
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

/** The deepest moved folder that `text` begins with. The disk says where a name ends, since it may hold spaces. */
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
