// Gemini CLI's files of conversations. It keeps them apart for each folder that it has worked in.

import { createHash, randomUUID } from 'node:crypto';
import { readdir, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { DriverContext, ProgramContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { makeFolders, realPath } from '../../../../processes/folders.ts';
import { at, listAt, parseObject, sumAt, textAt } from '../../../shared/fields.ts';
import { TranscriptFileReader } from '../../../shared/transcript-file.ts';
import { sumUsage, type Usage } from '../../../shared/usage.ts';
import type { SessionRecord } from '../dialect.ts';
import { geminiHome, readOrEmpty } from './settings.ts';

/** Gemini CLI does not report that a response hit the models' limit of 65,536 tokens, so errand goes by its size. */
const TRUNCATED_AT_TOKENS = 65_500;

export function sessionReader(context: DriverContext, sessionId: string): () => Promise<SessionRecord | undefined> {
  // Gemini CLI writes a message again whenever it gains a part, so each is counted once, by its id.
  const usageById = new Map<string, Usage>();
  let latest: unknown[] = [];
  const record: SessionRecord = {
    size: 0,
    usage: {},
    argumentsOf(callId) {
      const calls = latest.flatMap((message) => listAt(message, 'toolCalls'));
      return at(
        calls.find((call) => textAt(call, 'id') === callId),
        'args',
      );
    },
  };
  const file = new TranscriptFileReader(
    () => findTranscript(context, sessionId),
    (entry) => {
      if (textAt(entry, 'type') !== 'gemini') return;
      record.size++;
      record.model = textAt(entry, 'model') || record.model;
      const id = textAt(entry, 'id');
      const usage = usageOf(at(entry, 'tokens'));
      usageById.set(id, usage);
      latest = [...latest.filter((message) => textAt(message, 'id') !== id), entry].slice(-3);
      record.lastResponse = { text: '', truncated: (usage.output ?? 0) >= TRUNCATED_AT_TOKENS };
    },
  );
  return async () => {
    await file.read();
    return record.size > 0 ? { ...record, usage: sumUsage([...usageById.values()]) } : undefined;
  };
}

/** Opens a new conversation by writing an empty one and loading that. Returns its id. */
export async function createEmptySession(
  context: DriverContext,
  load: (sessionId: string) => Promise<unknown>,
): Promise<string> {
  const sessionId = randomUUID();
  // Even a load that fails makes Gemini CLI choose where the conversations of this folder go.
  await load(sessionId).catch(() => {});
  const now = new Date().toISOString();
  const projectHash = createHash('sha256').update(context.folder).digest('hex');
  const header = { sessionId, projectHash, startTime: now, lastUpdated: now, kind: 'main' };
  const name = `session-${now.slice(0, 16).replace(':', '-')}-${sessionId.slice(0, 8)}.jsonl`;
  await writeFile(join(await chatsFolder(context), name), `${JSON.stringify(header)}\n`, { flag: 'wx' });
  await load(sessionId);
  return sessionId;
}

/** Loads a conversation. One that began in another folder, such as a worktree that has been merged, is moved here. */
export async function loadFromAnyFolder(
  context: DriverContext,
  sessionId: string,
  load: () => Promise<unknown>,
): Promise<unknown> {
  try {
    return await load();
  } catch (error) {
    if (!(await moveTranscriptHere(context, sessionId))) throw error;
    return load();
  }
}

/** Gives false if the conversation is lost, or is among those of the task's folder already. */
export async function moveTranscriptHere(context: ProgramContext, sessionId: string): Promise<boolean> {
  const file = await findTranscript(context, sessionId).catch(() => undefined);
  const here = file && (await chatsFolder(context).catch(() => undefined));
  if (!file || !here || file === join(here, basename(file))) return false;
  await rename(file, join(here, basename(file)));
  return true;
}

/** Rejects if Gemini CLI has never run in the task's folder. */
export async function chatsFolder(context: ProgramContext): Promise<string> {
  const home = geminiHome(context);
  const projects = at(parseObject(await readOrEmpty(join(home, 'projects.json'))), 'projects');
  const name = isRecord(projects) && (projects[context.folder] ?? projects[realPath(context.folder) ?? '']);
  if (typeof name !== 'string') throw new Error(`${home}/projects.json does not say where its conversations go`);
  const folder = join(home, 'tmp', basename(name), 'chats');
  makeFolders(folder);
  return folder;
}

async function findTranscript(context: ProgramContext, sessionId: string): Promise<string | undefined> {
  const projects = join(geminiHome(context), 'tmp');
  for (const project of await readdir(projects)) {
    const chats = join(projects, project, 'chats');
    const names = await readdir(chats).catch(() => []);
    const name = names.find((one) => one.endsWith(`-${sessionId.slice(0, 8)}.jsonl`));
    if (name) return join(chats, name);
  }
  return undefined;
}

function usageOf(tokens: unknown): Usage {
  return {
    requests: 1,
    input: sumAt(tokens, 'input'),
    cachedInput: sumAt(tokens, 'cached'),
    output: sumAt(tokens, 'output', 'thoughts'),
  };
}
