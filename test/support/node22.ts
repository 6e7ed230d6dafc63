import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './world.ts';

const FOLDER = join(ROOT, '.cache/node22');

/** Node 22 or later, for the programs that need it. */
export const NODE_22 = Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : join(FOLDER, 'bin/node');

export function installNode22(neededBy) {
  if (existsSync(NODE_22)) return;
  try {
    const args = ['create', '-y', '-q', '-p', FOLDER, '-c', 'conda-forge', 'nodejs=22'];
    execFileSync('micromamba', args, { stdio: ['ignore', 'inherit', 'inherit'] });
  } catch (cause) {
    throw new Error(`${neededBy} needs Node 22. Use that, or have micromamba to install it.`, { cause });
  }
}
