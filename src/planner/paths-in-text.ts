import { existsSync } from 'node:fs';
import { expandHome } from '../config/home.ts';

const QUOTED_OR_BARE_PATH =
  /(["'`]|\*\*)(~?\/[^\n"'`*]{1,1024})\1|(?:(?<=file:\/\/)|(?<![\w/.~)\]}<*-]))~?\/(?!\/)[^\s"'`<>()[\]{},;:|，。、）]{1,1024}/g;
const WORDS_AFTER = /^(?: [^\s"'`,;:]+){1,4}/;
const MOST_PATHS = 500;

/** The absolute paths that a text mentions, each once. They need not exist. */
export function pathsIn(text: string, home: string | undefined): string[] {
  const paths = new Set<string>();
  for (const { 0: bare, 2: quoted, index } of text.matchAll(QUOTED_OR_BARE_PATH)) {
    if (paths.size === MOST_PATHS) break;
    const rest = text.slice(index + bare.length, index + bare.length + 200);
    const isUrl = text.endsWith('file://', index);
    const path = expandHome(quoted ?? (isUrl ? bare.replaceAll('%20', ' ') : bare), home);
    paths.add(quoted === undefined ? withItsSpaces(path, rest) : path);
  }
  return [...paths];
}

/** Without quotes, only the disk can tell where `/home/user/My Project is broken` ends. */
function withItsSpaces(start: string, rest: string): string {
  const words = WORDS_AFTER.exec(rest)?.[0].slice(1).split(' ') ?? [];
  const longer = words.map((_, count) => withoutPunctuation([start, ...words.slice(0, count + 1)].join(' ')));
  return longer.findLast(existsSync) ?? withoutPunctuation(start);
}

function withoutPunctuation(path: string): string {
  return path.replace(/[.!?*)]{1,9}$/, '');
}
