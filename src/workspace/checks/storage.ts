// What errand keeps on disk for checks, and how that is removed. Recovery loads this file, so its imports stay light.
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { ProcessIdentity } from '../../core/processes.ts';
import type { Environment } from '../../core/settings.ts';
import { deleteLargeFolder } from '../../processes/folders.ts';
import { isAlive, ownIdentity } from '../../processes/identity.ts';
import { removeScratch } from '../../processes/scratch.ts';
import { endProcesses } from '../../processes/sweep.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { statOf, writeWhole } from '../files.ts';
import { readRecord, recordFile } from '../worktree/records.ts';

/** A resume needs the files that its piece of work started from. git keeps its own loose objects for as long. */
const KEEP_OBJECTS_MS = 14 * 24 * 60 * 60_000;

/** Holds a folder of git objects for each project, with the files as they were when a task began. */
export function objectStoresFolder(home: string): string {
  return join(home, 'checks', 'objects');
}

/** Call this before a copy is made, so that the copy is found and removed if this process dies. */
export async function claimCopy(home: string, path: string): Promise<void> {
  await mkdir(claimsFolder(home), { recursive: true, mode: 0o700 });
  await writeWhole(join(claimsFolder(home), basename(path)), JSON.stringify({ path, owner: ownIdentity() }));
}

/** The names of the copies that are in use, or that a dead process has left. */
export async function claimedCopies(home: string): Promise<string[]> {
  return existsSync(claimsFolder(home)) ? readdir(claimsFolder(home)).catch(() => []) : [];
}

export async function removeCopy(home: string, path: string, env: Environment): Promise<void> {
  const id = basename(path);
  const inHome = { ...env, ERRAND_HOME: home };
  const record = readRecord(path, inHome);
  // The copy in which `land` works is a real worktree, which git must forget too.
  if (record?.worktree.branch) await (await import('../worktree/actions.ts')).removeUnwanted(record, inHome);
  await Promise.all([deleteLargeFolder(path, env), deleteLargeFolder(supportFolderOf(path), env), removeScratch(id)]);
  await rm(recordFile(path, 'json', inHome), { force: true });
  await rm(join(claimsFolder(home), id), { force: true });
}

/** Ends the checks that a dead process left running in copies, and removes those copies. Never rejects. */
export async function removeAbandonedCopies(home: string, env: Environment): Promise<void> {
  const ids = await claimedCopies(home);
  await Promise.allSettled(
    ids.map(async (id) => {
      const claim = await readFile(join(claimsFolder(home), id), 'utf8');
      const { path, owner }: { path: string; owner: ProcessIdentity } = JSON.parse(claim);
      if (isAlive(owner)) return;
      await endProcesses({ taskIds: [basename(path)], recorded: [] });
      await removeCopy(home, path, env);
    }),
  );
}

/** git renews the time of an object that it is asked to store again, so an old object is in no recent starting point. */
export async function pruneCheckFiles(home: string, env: Environment): Promise<void> {
  await removeAbandonedCopies(home, env);
  const folder = objectStoresFolder(home);
  const files = existsSync(folder) ? await readdir(folder, { recursive: true }) : [];
  for (const file of files.filter((name) => /\/[\da-f]{2}\/[\da-f]+$/.test(name))) {
    const age = Date.now() - (statOf(join(folder, file))?.mtimeMs ?? 0);
    if (age > KEEP_OBJECTS_MS) await rm(join(folder, file), { force: true });
  }
}

function claimsFolder(home: string): string {
  return join(home, 'checks', 'copies');
}
