import { dirname, relative, resolve } from 'node:path';
import type { Move } from '../records.ts';
import { relocatePath } from '../relocate.ts';

const LOCATION = /("packageLocation": ?")([^"]+)/g;
/** A package with peers has a made-up path: a folder, a hash, how many folders to go up, and the way down from there. */
const VIRTUAL = /^(.*\/__virtual__\/[^/]+)\/(\d+)\/(.*)$/;

/** Yarn's Plug'n'Play map names its shared cache by a relative path, which leads elsewhere from a worktree. */
export function relocatePlugAndPlay(map: string, file: { source: string; target: string }, moves: Move[]): string {
  const [from, to] = [dirname(file.source), dirname(file.target)];
  return map.replace(LOCATION, (whole, key: string, location: string) => {
    const [, virtual, depth = '0', rest = ''] = VIRTUAL.exec(location) ?? [];
    if (virtual === undefined) {
      if (!location.startsWith('../')) return whole;
      return `${key}${relative(to, relocatePath(resolve(from, location), moves)).replace(/^(?!\.\.)/, './')}/`;
    }
    const start = dirname(dirname(virtual));
    const real = relocatePath(resolve(from, start, '../'.repeat(Number(depth)), rest), moves);
    const parts = relative(resolve(to, start), real).split('/');
    const down = parts.filter((part) => part !== '..' && part !== '');
    return `${key}${[virtual, parts.filter((part) => part === '..').length, ...down].join('/')}/`;
  });
}
