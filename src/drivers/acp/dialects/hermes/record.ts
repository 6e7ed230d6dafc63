// What Hermes keeps in its own files, and does not tell over ACP.

import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { connect } from '../../../../store/sqlite.ts';
import { numberAt, parseObject, sumAt, textAt } from '../../../shared/fields.ts';
import { readDatabase, type SessionRecord, type ToolUse } from '../dialect.ts';
import { hermesHome } from './settings.ts';

/** Hermes marks an answer after which a `pre_verify` hook, or its own reminder to verify, made the model go on. */
const FIRST_ANSWER = `
  SELECT content FROM messages
  WHERE session_id = ? AND finish_reason IN ('verify_hook_continue', 'verification_required')
    AND id > (SELECT max(id) FROM messages WHERE session_id = ? AND role = 'user')
  ORDER BY id`;

const LAST_ANSWER = `
  SELECT content FROM messages
  WHERE session_id = ? AND role = 'assistant' AND id > (SELECT max(id) FROM messages WHERE session_id = ? AND role = 'user')
  ORDER BY id DESC`;

const UNANSWERED_CALLS = `
  SELECT call.value ->> '$.function.name' AS tool, call.value ->> '$.function.arguments' AS input
  FROM messages AS asking, json_each(asking.tool_calls) AS call
  WHERE asking.id = (SELECT max(id) FROM messages WHERE session_id = ? AND role = 'assistant')
    AND NOT EXISTS (SELECT 1 FROM messages WHERE id > asking.id AND tool_call_id = call.value ->> '$.id')`;

/** These tools call other tools, and the record does not have those calls. */
const CALLING_TOOLS = ['execute_code', 'delegate_task'];

const databaseOf = (context: DriverContext) => join(hermesHome(context), 'state.db');

export function recordReader(context: DriverContext, sessionId: string): () => Promise<SessionRecord | undefined> {
  const openedAt = Date.now();
  return async () => {
    const session = readDatabase(databaseOf(context), (database) =>
      database.prepare('SELECT * FROM sessions WHERE id = ?').get(sessionId),
    );
    if (!session) return undefined;
    const usage = {
      requests: numberAt(session, 'api_call_count'),
      input: sumAt(session, 'input_tokens', 'cache_read_tokens', 'cache_write_tokens'),
      cachedInput: sumAt(session, 'cache_read_tokens'),
      output: sumAt(session, 'output_tokens'),
      costUsd: numberAt(session, 'estimated_cost_usd'),
    };
    const [firstAnswer, lastAnswer] = [FIRST_ANSWER, LAST_ANSWER].map((sql) => {
      const answer = readDatabase(databaseOf(context), (database) => database.prepare(sql).get(sessionId, sessionId));
      return textAt(answer, 'content').trim() || undefined;
    });
    const lastResponse = await failedResponse(context, sessionId, openedAt).catch(() => undefined);
    return {
      size: usage.requests ?? 0,
      usage,
      model: textAt(session, 'model') || undefined,
      lastResponse,
      firstAnswer,
      lastAnswer,
      hasOpenCalls: unansweredCalls(context, sessionId).length > 0,
    };
  };
}

/** A request for permission names only a tool. Gives the call that it is about, unless it could be about another. */
export function unansweredCall(context: DriverContext, sessionId: string, tool: string): ToolUse | undefined {
  const calls = unansweredCalls(context, sessionId);
  const [call, ...others] = calls.filter((each) => [tool, ...CALLING_TOOLS].includes(textAt(each, 'tool')));
  if (textAt(call, 'tool') !== tool || others.length > 0) return undefined;
  return { tool, input: parseObject(textAt(call, 'input')) };
}

function unansweredCalls(context: DriverContext, sessionId: string): unknown[] {
  return readDatabase(databaseOf(context), (database) => database.prepare(UNANSWERED_CALLS).all(sessionId)) ?? [];
}

/**
 * Hermes saves a request that it has given up on, with the provider's whole error. Over ACP it sends only a summary,
 * and not even that if the model has said anything earlier in the turn.
 */
async function failedResponse(
  context: DriverContext,
  sessionId: string,
  since: number,
): Promise<SessionRecord['lastResponse']> {
  const folder = join(hermesHome(context), 'sessions');
  const names = (await readdir(folder)).filter((name) => name.startsWith(`request_dump_${sessionId}_`));
  const latest = names.sort().at(-1);
  if (!latest || (await stat(join(folder, latest))).mtimeMs < since) return undefined;
  const dump = parseObject(await readFile(join(folder, latest), 'utf8'));
  const error = textAt(dump, 'error.message');
  return error ? { text: '', truncated: false, error, errorStatus: numberAt(dump, 'error.status_code') } : undefined;
}

/** A session remembers its server, and would send the task's key there even if the task names another `base_url`. */
export function moveToTasksServer(context: DriverContext, sessionId: string): void {
  const { base_url } = context.agent;
  if (!base_url) return;
  const stored = readDatabase(databaseOf(context), (database) =>
    database.prepare("SELECT model_config ->> 'base_url' AS url FROM sessions WHERE id = ?").get(sessionId),
  );
  if (!stored || textAt(stored, 'url').replace(/\/$/, '') === base_url.replace(/\/$/, '')) return;
  const database = connect(databaseOf(context));
  try {
    database.exec('PRAGMA busy_timeout = 1000');
    database
      .prepare("UPDATE sessions SET model_config = json_patch(coalesce(model_config, '{}'), ?) WHERE id = ?")
      .run(JSON.stringify({ provider: 'custom', base_url, api_mode: null }), sessionId);
  } finally {
    database.close();
  }
}
