import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT } from './checkout.js';

const LOCK = join(ROOT, '.cache/build.lock');

/**
 * Runs `work` while no other process installs or builds in this checkout.
 * The lock is a folder with one file, named by its holder's pid. A rename onto it succeeds only while it is empty.
 */
export async function exclusively(work) {
  const claim = `${LOCK}.${process.pid}`;
  mkdirSync(claim, { recursive: true });
  writeFileSync(join(claim, String(process.pid)), '');
  while (!take(claim)) await sleep(100);
  try {
    return await work();
  } finally {
    release(process.pid);
  }
}

function take(claim) {
  try {
    renameSync(claim, LOCK);
    return true;
  } catch (error) {
    if (error.code !== 'ENOTEMPTY' && error.code !== 'EEXIST') throw error;
    for (const holder of readdirSync(LOCK)) if (isGone(Number(holder))) release(holder);
    return false;
  }
}

function release(pid) {
  rmSync(join(LOCK, String(pid)), { force: true });
}

function isGone(pid) {
  try {
    process.kill(pid, 0);
    return pid === process.pid;
  } catch (error) {
    return error.code !== 'EPERM';
  }
}
