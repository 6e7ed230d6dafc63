import { ErrandError } from '../core/errors.ts';
import type { Database } from './database.ts';

/**
 * Entry N takes a store from version N to N + 1. A released entry never changes, and a new one only adds, because
 * runners of older builds go on writing. A migration that would break them must raise `oldest_writer`.
 */
const MIGRATIONS = [
  `
  CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;
  INSERT INTO meta VALUES ('oldest_writer', 1);

  CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    keeper TEXT,
    process TEXT,
    crashes INTEGER NOT NULL DEFAULT 0,
    released INTEGER NOT NULL DEFAULT 0,
    closed_at INTEGER
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX open_runners ON runners (id) WHERE closed_at IS NULL;

  CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    caller_id TEXT NOT NULL,
    key TEXT,
    fingerprint TEXT,
    max_tokens REAL,
    max_cost_usd REAL,
    key_variables TEXT NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE UNIQUE INDEX batches_by_key ON batches (key) WHERE key IS NOT NULL;
  CREATE INDEX batches_by_caller ON batches (caller_id);

  CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    batch_id TEXT NOT NULL,
    task_index INTEGER NOT NULL,
    parent_id TEXT,
    root_id TEXT,
    ancestors TEXT NOT NULL,
    resumes_id TEXT,
    conversation_id TEXT NOT NULL,
    runner_id TEXT NOT NULL,
    needs TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT,
    goal TEXT NOT NULL,
    agent TEXT NOT NULL,
    project TEXT,
    address TEXT COLLATE NOCASE,
    cwd TEXT NOT NULL,
    access TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    attempt INTEGER NOT NULL DEFAULT 0,
    exit_reason TEXT,
    error TEXT,
    phase TEXT NOT NULL DEFAULT 'queued',
    step TEXT,
    last_sign TEXT,
    last_sign_at INTEGER,
    window_ms INTEGER,
    input_tokens REAL,
    output_tokens REAL,
    cost_usd REAL,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at INTEGER,
    fetched INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX tasks_by_batch ON tasks (batch_id, ended_at);
  CREATE INDEX live_tasks ON tasks (runner_id, seq) WHERE ended_at IS NULL;
  CREATE INDEX ended_roots ON tasks (ended_at) WHERE ended_at IS NOT NULL AND parent_id IS NULL;
  CREATE INDEX tasks_by_root ON tasks (root_id) WHERE root_id IS NOT NULL;
  CREATE INDEX tasks_by_address ON tasks (address, ended_at) WHERE address IS NOT NULL;
  CREATE INDEX tasks_by_conversation ON tasks (conversation_id);
  CREATE INDEX tasks_by_resumed ON tasks (resumes_id) WHERE resumes_id IS NOT NULL;

  -- Apart from tasks, whose rows stay small because they are listed and updated all the time.
  CREATE TABLE specs (task_seq INTEGER PRIMARY KEY, spec TEXT NOT NULL) STRICT;
  CREATE TABLE records (task_seq INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;

  CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    task_seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event TEXT NOT NULL
  ) STRICT;
  CREATE INDEX events_by_task ON events (task_seq);

  CREATE TABLE controls (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL,
    runner_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
  ) STRICT;
  CREATE INDEX controls_by_task ON controls (task_id);

  CREATE TABLE named_conversations (key TEXT PRIMARY KEY, conversation_id TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE sessions (
    conversation_id TEXT NOT NULL,
    agent_kind TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (conversation_id, agent_kind)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE journal (seq INTEGER PRIMARY KEY, conversation_id TEXT NOT NULL, entry TEXT NOT NULL) STRICT;
  CREATE INDEX journal_by_conversation ON journal (conversation_id);

  CREATE TABLE processes (task_id TEXT NOT NULL, identity TEXT NOT NULL, PRIMARY KEY (task_id, identity)) STRICT, WITHOUT ROWID;
  CREATE TABLE exhausted_quotas (quota TEXT PRIMARY KEY, resets_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;

  CREATE TABLE footprints (
    task_id TEXT NOT NULL,
    path TEXT NOT NULL,
    from_at REAL NOT NULL,
    to_at REAL,
    folder TEXT NOT NULL,
    footprint TEXT NOT NULL,
    PRIMARY KEY (task_id, path, from_at)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX footprints_by_end ON footprints (to_at);

  CREATE TABLE modified_files (path TEXT NOT NULL, task_seq INTEGER NOT NULL, PRIMARY KEY (path, task_seq)) STRICT, WITHOUT ROWID;
  `,
];

export const SCHEMA_VERSION = MIGRATIONS.length;

/** Brings a store up to this build's version. A store that needs a newer build is refused, and left as it is. */
export function migrate(db: Database): void {
  const { connection } = db;
  if (requireWritableVersion(db) >= SCHEMA_VERSION) return;
  connection.exec('PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE');
  try {
    // Another process may have migrated while this one waited for the lock.
    const version = requireWritableVersion(db);
    for (const migration of MIGRATIONS.slice(version)) connection.exec(migration);
    connection.exec(`PRAGMA user_version = ${Math.max(version, SCHEMA_VERSION)}; COMMIT`);
  } finally {
    if (connection.isTransaction) connection.exec('ROLLBACK');
  }
}

/**
 * Gives the store's version, or throws if this build is too old to write to it. Every transaction checks, since a newer
 * build may migrate the store at any time.
 */
export function requireWritableVersion(db: Database): number {
  const version = db.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
  if (version <= SCHEMA_VERSION) return version;
  const oldestWriter = db.get<{ value: number }>("SELECT value FROM meta WHERE key = 'oldest_writer'")?.value;
  if ((oldestWriter ?? version) <= SCHEMA_VERSION) return version;
  throw new ErrandError(
    'store_too_new',
    `The store ${db.file} needs a newer errand: it has version ${version}, and this build knows ${SCHEMA_VERSION}. It was left unchanged. Upgrade errand, or set ERRAND_HOME to another folder.`,
  );
}
