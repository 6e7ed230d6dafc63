// Reads the settings files of agent programs.

import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { parse } from 'jsonc-parser';
import { isRecord } from '../../../core/json.ts';
import { isWithin } from '../../../core/paths.ts';
import { realPath } from '../../../processes/folders.ts';

/** Reads JSON with comments. A missing file gives `undefined`, and a damaged one is read as far as it goes. */
export async function readJsonFile(file: string): Promise<unknown> {
  return parse(await readFile(file, 'utf8').catch(() => ''));
}

/** Looks a folder up in a `trustedFolders.json`, in which the longest rule wins. */
export async function isListedAsTrusted(file: string, folder: string): Promise<boolean> {
  const list = await readJsonFile(file);
  const [[, level] = []] = Object.entries(isRecord(list) ? list : {})
    .filter(([path, level]) => isWithin(realPath(level === 'TRUST_PARENT' ? dirname(path) : path) ?? path, folder))
    .sort(([a], [b]) => b.length - a.length);
  return level === 'TRUST_FOLDER' || level === 'TRUST_PARENT';
}
