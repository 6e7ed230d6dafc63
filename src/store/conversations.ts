import type { Json } from '../core/json.ts';
import { conversationKindOf } from '../core/record.ts';
import type { Agent } from '../core/settings.ts';
import type { Database } from './database.ts';

/**
 * The id of the conversation that a named agent keeps under `key`. If it has none, or `fresh` is set, a new
 * conversation begins with the id `candidate`.
 */
export function namedConversation(db: Database, key: string, candidate: string, fresh: boolean): string {
  const sql = `INSERT OR ${fresh ? 'REPLACE' : 'IGNORE'} INTO named_conversations (key, conversation_id) VALUES (?, ?)`;
  db.run(sql, key, candidate);
  return (
    db.get<{ id: string }>('SELECT conversation_id AS id FROM named_conversations WHERE key = ?', key)?.id ?? candidate
  );
}

/** What each kind of agent needs in order to continue the conversation. */
export function sessionsOf(db: Database, conversationId: string): Map<string, Json> {
  const sql = 'SELECT agent_kind, session FROM sessions WHERE conversation_id = ?';
  const rows = db.all<{ agent_kind: string; session: string }>(sql, conversationId);
  return new Map(rows.map((row) => [row.agent_kind, JSON.parse(row.session)]));
}

export function saveSession(db: Database, conversationId: string, agent: Agent, session: Json): void {
  const sql = 'INSERT OR REPLACE INTO sessions (conversation_id, agent_kind, session) VALUES (?, ?, ?)';
  db.run(sql, conversationId, conversationKindOf(agent), db.json(session));
}

/** A journal is the history of a conversation whose agent keeps none itself, such as the builtin one. */
export function readJournal(db: Database, conversationId: string): Json[] {
  return db.allJson('SELECT entry AS json FROM journal WHERE conversation_id = ? ORDER BY seq', conversationId);
}

export function appendJournal(db: Database, conversationId: string, entries: Json[]): void {
  for (const entry of entries) {
    db.run('INSERT INTO journal (conversation_id, entry) VALUES (?, ?)', conversationId, db.json(entry));
  }
}
