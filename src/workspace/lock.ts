import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, ErrandError } from '../core/errors.ts';
import { formatDuration } from '../core/text.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';

const RETRY_MS = 20;
const MAX_WAIT_MS = 10 * 60_000;

/** The last caller in line for each lock. Callers within one process wait here, and need not poll. */
const queues = new Map<string, Promise<unknown>>();

interface Waiting {
  signal?: AbortSignal;
  onWait?(): void;
}

/** Runs `action` while no other call, in any process, holds `lock`. The lock of a dead process is taken over. */
export function withLock<T>(lock: string, action: () => Promise<T>, waiting: Waiting = {}): Promise<T> {
  if (queues.has(lock)) waiting.onWait?.();
  const turn = Promise.allSettled([queues.get(lock)])
    .then(() => holdLock(lock, action, waiting))
    .finally(() => queues.get(lock) === turn && queues.delete(lock));
  queues.set(lock, turn);
  return turn;
}

/**
 * The lock is a folder with a single file that identifies the holder. A process takes the lock by renaming a folder of
 * its own onto it, which succeeds only if the lock is missing or empty. A dead holder's file is removed by its unique
 * name, so two processes that take over at once cannot both win.
 */
async function holdLock<T>(lock: string, action: () => Promise<T>, waiting: Waiting): Promise<T> {
  const name = randomUUID();
  const claim = `${lock}.${name}`;
  await mkdir(claim);
  try {
    await writeFile(join(claim, name), JSON.stringify(ownIdentity()));
    await acquire(claim, lock, waiting);
    await removeDeadClaims(lock);
    return await action();
  } finally {
    await rm(claim, { recursive: true, force: true });
    await rm(join(lock, name), { force: true });
    // This fails if the next holder has already taken the lock.
    await rmdir(lock).catch(() => {});
  }
}

async function acquire(claim: string, lock: string, { signal, onWait }: Waiting): Promise<void> {
  let failures = 0;
  for (const deadline = Date.now() + MAX_WAIT_MS; Date.now() < deadline; await sleep(RETRY_MS)) {
    signal?.throwIfAborted();
    try {
      return await rename(claim, lock);
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY' && codeOf(error) !== 'EEXIST') throw error;
    }
    // The first failure may be due to a dead holder.
    if (++failures === 2) onWait?.();
    // The holder may release the lock while its file is being read, so an error here is harmless.
    await removeDeadHolder(lock).catch(() => {});
  }
  throw new ErrandError('git_failed', `Another errand process has held ${lock} for ${formatDuration(MAX_WAIT_MS)}.`);
}

async function removeDeadHolder(lock: string): Promise<void> {
  for (const name of await readdir(lock)) {
    const holder = await readFile(join(lock, name), 'utf8');
    // A power cut can leave the file empty.
    if (holder === '' || !isAlive(JSON.parse(holder))) await rm(join(lock, name));
  }
}

/** A process that is killed while it waits leaves its claim behind. A claim that cannot be read may be half made. */
async function removeDeadClaims(lock: string): Promise<void> {
  const prefix = `${basename(lock)}.`;
  const claims = (await readdir(dirname(lock))).filter((name) => name.startsWith(prefix));
  await Promise.allSettled(
    claims.map(async (name) => {
      const claim = join(dirname(lock), name);
      const owner = await readFile(join(claim, name.slice(prefix.length)), 'utf8');
      if (!isAlive(JSON.parse(owner))) await rm(claim, { recursive: true });
    }),
  );
}
