// OpenCode's database of conversations.

import type { Connection } from '../../../../store/sqlite.ts';
import { at, numberAt, parseObject, sumAt, textAt } from '../../../shared/fields.ts';
import { sumUsage, type Usage } from '../../../shared/usage.ts';
import type { SessionRecord } from '../dialect.ts';

export function readSessionRecord(database: Connection, sessionId: string): SessionRecord {
  const inSessionOrChild = 'session_id IN (SELECT id FROM session WHERE id = ?1 OR parent_id = ?1)';
  const responses = database
    .prepare(
      `SELECT id, session_id, data FROM message WHERE ${inSessionOrChild} AND data ->> 'role' = 'assistant' ORDER BY id`,
    )
    .all(sessionId)
    .map((row) => ({ row, data: parseObject(textAt(row, 'data')) }));
  const last = responses.findLast(({ row }) => at(row, 'session_id') === sessionId);
  const finished = responses.filter(({ data }) => at(data, 'finish'));
  const userMessage = database
    .prepare('SELECT time_created FROM message WHERE id = ?')
    .get(textAt(last?.data, 'parentID'));
  return {
    lastHeardAt: numberAt(userMessage, 'time_created'),
    size: finished.length,
    usage: sumUsage(finished.map(({ data }) => usageOf(data))),
    model: textAt(last?.data, 'modelID') || undefined,
    lastResponse: last && {
      text: textOfLastTry(database, textAt(last.row, 'id')),
      truncated: at(last.data, 'finish') === 'length',
      errorStatus: numberAt(last.data, 'error.data.statusCode'),
    },
  };
}

export function readSessionFolder(database: Connection, sessionId: string): string {
  return textAt(database.prepare('SELECT directory FROM session WHERE id = ?').get(sessionId), 'directory');
}

/** Each try at a request begins with a `step-start` part, and the parts of a failed try stay in the message. */
function textOfLastTry(database: Connection, messageId: string): string {
  const parts = database
    .prepare("SELECT data ->> 'type' AS type, data ->> 'text' AS text FROM part WHERE message_id = ? ORDER BY id")
    .all(messageId);
  return parts
    .slice(parts.findLastIndex((part) => at(part, 'type') === 'step-start') + 1)
    .map((part) => (at(part, 'type') === 'text' ? textAt(part, 'text') : ''))
    .join('');
}

function usageOf(response: unknown): Usage {
  return {
    requests: 1,
    input: sumAt(response, 'tokens.input', 'tokens.cache.read', 'tokens.cache.write'),
    cachedInput: sumAt(response, 'tokens.cache.read'),
    output: sumAt(response, 'tokens.output', 'tokens.reasoning'),
    costUsd: numberAt(response, 'cost'),
  };
}
