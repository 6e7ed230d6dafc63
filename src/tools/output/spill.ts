import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { shortId } from '../../core/text.ts';

const FILES_KEPT = 16;

export interface SpillFile {
  path: string;
  handle: FileHandle;
}

/** The files that hold a task's long outputs. Only the latest are kept, so that a task cannot fill the disk. */
export class SpillFiles {
  readonly #folder: () => Promise<string>;
  readonly #paths: string[] = [];

  constructor(folder: () => Promise<string>) {
    this.#folder = folder;
  }

  async create(): Promise<SpillFile> {
    const path = join(await this.#folder(), `output-${shortId(randomUUID())}.txt`);
    this.#paths.push(path);
    for (const oldest of this.#paths.splice(0, this.#paths.length - FILES_KEPT)) await rm(oldest, { force: true });
    return { path, handle: await open(path, 'wx', 0o600) };
  }
}
