import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Image, imagesFolder } from '../core/images.ts';
import type { Store } from './store.ts';

/** A picture is copied while its task is planned, so for a while nothing in the store names it. */
const SPARED_FOR_MS = 3_600_000;

/** Deletes errand's copies of the pictures that no stored task or conversation has. */
export function removeUnusedImages({ home, db }: Store, now: number): void {
  const folder = imagesFolder(home);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  if (names.length === 0) return;
  const lists = db.allJson<Image[]>(
    `SELECT spec ->> '$.images' AS json FROM specs WHERE instr(spec, '"images":[') AND json IS NOT NULL
     UNION ALL SELECT entry ->> '$.images' AS json FROM journal WHERE instr(entry, '"images":[') AND json IS NOT NULL`,
  );
  const used = new Set(lists.flat().map(({ digest }) => digest));
  for (const path of names.filter((name) => !used.has(name)).map((name) => join(folder, name))) {
    const writtenAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? now;
    if (writtenAt < now - SPARED_FOR_MS) rmSync(path, { force: true });
  }
}
