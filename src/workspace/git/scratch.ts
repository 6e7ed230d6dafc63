import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Git } from './open.ts';

/** Runs `use` with a private folder in `parent`, and removes that folder afterwards. */
export async function withScratch<T>(use: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const folder = await mkdtemp(join(parent, 'errand-git-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * A git that reads the repository's objects but stores new ones in the folder `objects`. What is stored there never
 * reaches the repository, so it may be the plain text of an encrypted file.
 */
export async function withOwnObjects(git: Git, objects: string): Promise<Git> {
  await mkdir(join(objects, 'info'), { recursive: true });
  await writeFile(join(objects, 'info/alternates'), `${join(git.repository.commonDir, 'objects')}\n`);
  return git.with({ objects });
}
