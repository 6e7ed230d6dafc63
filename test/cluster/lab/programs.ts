import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT } from '../../support/world.ts';

/** Where Temporal's pinned packages are installed. */
export const SDK = join(ROOT, '.cache/temporal-sdk');

/** The path of one of this machine's programs. */
export function program(name, advice = 'Install util-linux, iproute2 and openssl.') {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin', '/sbin'];
  const found = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!found) throw new Error(`The cluster tests need ${name}, which is not on PATH. ${advice}`);
  return found;
}

export function temporalProgram() {
  const advice = "Install Temporal's CLI (conda-forge calls it temporalio-cli), or set TEMPORAL_CLI to its path.";
  return process.env.TEMPORAL_CLI || program('temporal', advice);
}
