// Keeps a tool's output within bounds: in the result, in memory, on disk and in the transcript.

import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../core/errors.ts';
import { shortId } from '../core/text.ts';
import type { ToolCall } from '../core/tool.ts';

const MAX_SAVED_CHARACTERS = 16_000_000;
const FILES_KEPT = 16;
const MAX_LIVE_CHARACTERS = 100_000;
const NOTICE_EVERY_MS = 100;

/** Collects any amount of text in bounded memory. What exceeds a page goes to a file that `read_file` can page. */
export class BoundedOutput {
  readonly #pageSize: number;
  readonly #overflowFiles: OverflowFiles;
  #head = '';
  #tail = '';
  #length = 0;
  #savedLength = 0;
  #file: OverflowFile | undefined;
  #saveError: string | undefined;

  constructor(pageSize: number, overflowFiles: OverflowFiles) {
    this.#pageSize = pageSize;
    this.#overflowFiles = overflowFiles;
  }

  /** Await each call before the next, so that a fast writer is slowed to the speed of the disk. */
  async add(text: string): Promise<void> {
    const unsaved = this.#length <= this.#pageSize ? this.#head + text : text;
    this.#length += text.length;
    this.#head += text.slice(0, this.#pageSize - this.#head.length);
    this.#tail = (text.length < this.#pageSize ? this.#tail + text : text).slice(-this.#pageSize);
    if (this.#length > this.#pageSize) await this.#save(unsaved);
  }

  /** Returns the whole text if it fits a page. Otherwise returns its start and end, and says where to read the rest. */
  async finish(): Promise<string> {
    if (this.#length <= this.#pageSize) return this.#head;
    await this.#file?.handle.close();
    const half = Math.floor(this.#pageSize / 2);
    const head = this.#head.slice(0, half);
    const note = `[… ${this.#length - 2 * half} characters cut. ${this.#whereIsTheRest(head.split('\n').length)} …]`;
    return `${head}\n${note}\n${this.#tail.slice(-half)}`.toWellFormed();
  }

  async #save(text: string): Promise<void> {
    if (this.#saveError || this.#savedLength >= MAX_SAVED_CHARACTERS) return;
    const part = text.slice(0, MAX_SAVED_CHARACTERS - this.#savedLength);
    try {
      this.#file ??= await this.#overflowFiles.create();
      await this.#file.handle.appendFile(part);
      this.#savedLength += part.length;
    } catch (error) {
      this.#saveError = messageOf(error);
    }
  }

  #whereIsTheRest(line: number): string {
    if (this.#saveError || !this.#file) return `They could not be saved: ${this.#saveError}`;
    const saved = this.#savedLength < this.#length ? `The first ${this.#savedLength} characters are` : 'Everything is';
    return `${saved} saved: read_file ${JSON.stringify({ path: this.#file.path, offset: line })}`;
  }
}

interface OverflowFile {
  path: string;
  handle: FileHandle;
}

/** The files that hold a task's long outputs. Only the latest are kept, so that a task cannot fill the disk. */
export class OverflowFiles {
  readonly #folder: () => Promise<string>;
  readonly #paths: string[] = [];

  constructor(folder: () => Promise<string>) {
    this.#folder = folder;
  }

  async create(): Promise<OverflowFile> {
    const path = join(await this.#folder(), `output-${shortId(randomUUID())}.txt`);
    this.#paths.push(path);
    for (const oldest of this.#paths.splice(0, this.#paths.length - FILES_KEPT)) await rm(oldest, { force: true });
    return { path, handle: await open(path, 'wx', 0o600) };
  }
}

/**
 * Returns a function that reports output as it arrives. Past a limit it reports only the amount, which is still a sign
 * of life but keeps the transcript small.
 */
export function liveOutput(call: ToolCall): (text: string) => void {
  let length = 0;
  let noticedAt = Number.NEGATIVE_INFINITY;
  return (text) => {
    const isFlood = length >= MAX_LIVE_CHARACTERS;
    length += text.length;
    if (!isFlood) {
      call.output(text);
    } else if (performance.now() - noticedAt >= NOTICE_EVERY_MS) {
      noticedAt = performance.now();
      call.output(`\n[${length} characters so far]`);
    }
  };
}
