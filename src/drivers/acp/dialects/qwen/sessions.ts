// The files in which Qwen Code records its conversations, one folder for each project.

import { existsSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { makeFolders } from '../../../../processes/folders.ts';
import { at, listAt, parseObject, sumAt, textAt, textsOf } from '../../../shared/fields.ts';
import { TranscriptFileReader } from '../../../shared/transcript-file.ts';
import { sumUsage } from '../../../shared/usage.ts';
import type { SessionRecord } from '../dialect.ts';
import { runtimeFolder } from './settings.ts';

/** Qwen Code continues a response that was cut off three times, and then ends the turn as if it were whole. */
const PARTS_WHEN_GIVEN_UP = 4;

function transcriptOf(context: DriverContext, sessionId: string, project = context.folder.replace(/[^a-z\d]/gi, '-')) {
  return join(runtimeFolder(context), 'projects', project, 'chats', `${sessionId}.jsonl`);
}

export function recordReader(context: DriverContext, sessionId: string): () => Promise<SessionRecord> {
  const record: SessionRecord = { size: 0, usage: {} };
  /** The texts of the model's responses since the last prompt or tool result. */
  let parts: string[] = [];

  function onEntry(entry: unknown): void {
    const type = textAt(entry, 'type');
    const event = at(entry, 'systemPayload.uiEvent');
    if (isResponse(event)) {
      const input = sumAt(event, 'input_token_count');
      const output = sumAt(event, 'output_token_count');
      const cachedInput = sumAt(event, 'cached_content_token_count');
      record.usage = sumUsage([record.usage, { requests: 1, input, cachedInput, output }]);
    }
    if (type === 'system') return;
    record.size++;
    record.model = textAt(entry, 'model') || record.model;
    const spoken = listAt(entry, 'message.parts').filter((part) => !at(part, 'thought'));
    parts = type === 'assistant' ? [...parts, textsOf(spoken, 'text').join('')] : [];
    record.lastResponse = { text: parts.join(''), truncated: parts.length >= PARTS_WHEN_GIVEN_UP };
  }

  const reader = new TranscriptFileReader(async () => transcriptOf(context, sessionId), onEntry);
  return () => reader.read().then(() => ({ ...record }));
}

function isResponse(event: unknown): boolean {
  return isRecord(event) && event['event.name'] === 'qwen-code.api_response';
}

/** Qwen Code finds a conversation only in the folder in which it began, even if that was a worktree which is gone. */
export async function moveSessionHere(context: DriverContext, sessionId: string): Promise<void> {
  const here = transcriptOf(context, sessionId);
  if (existsSync(here)) return;
  const projects = await readdir(join(runtimeFolder(context), 'projects')).catch(() => []);
  const elsewhere = projects.map((project) => transcriptOf(context, sessionId, project)).find(existsSync);
  if (!elsewhere) return;
  const entries = (await readFile(elsewhere, 'utf8')).split('\n').map(parseObject).filter(isRecord);
  const lines = entries.map((entry) => `${JSON.stringify({ ...entry, cwd: context.folder })}\n`);
  makeFolders(dirname(here), 0o700);
  await writeFile(here, lines.join(''), { flag: 'wx', mode: 0o600 });
  await rm(elsewhere);
}
