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
  `
  CREATE TABLE handlings (task_seq INTEGER PRIMARY KEY, handling TEXT NOT NULL) STRICT;
  CREATE TABLE dismissals (task_seq INTEGER PRIMARY KEY, by_task INTEGER NOT NULL) STRICT;

  -- Triggers keep the next two tables up to date, because runners of version 1 know neither of them.
  -- A trigger that failed would keep a task from ending, so JSON is read only where SQLite can parse it.

  -- The ended tasks that may wait for a person. See store/inbox.ts.
  CREATE TABLE inbox_candidates (task_seq INTEGER PRIMARY KEY, cwd TEXT NOT NULL, is_certain INTEGER NOT NULL) STRICT;
  CREATE INDEX inbox_candidates_by_folder ON inbox_candidates (is_certain, cwd);
  CREATE VIEW inbox_candidates_source AS
    SELECT seq, cwd, has_failed AND NOT had_changes AND kind != 'ask'
      AND NOT EXISTS (SELECT 1 FROM specs WHERE task_seq = ended.seq AND instr(spec, '"projects":')) AS is_certain
    FROM (
      SELECT seq, id, cwd, kind, resumes_id, exit_reason,
        parent_id IS NULL AND exit_reason NOT IN ('completed', 'stopped') AS has_failed,
        instr(record, '"worktree":{') OR instr(record, '"patchFile":') AS had_changes,
        instr(record, '"evidence":"changed_checks"') AS changed_checks
      FROM tasks JOIN records ON task_seq = seq WHERE ended_at IS NOT NULL
    ) AS ended
    WHERE (has_failed OR had_changes OR changed_checks OR (exit_reason = 'stopped' AND resumes_id IS NOT NULL))
      AND NOT EXISTS (SELECT 1 FROM tasks WHERE resumes_id = ended.id);
  INSERT INTO inbox_candidates SELECT * FROM inbox_candidates_source;

  -- The words of each task, under the task's seq. The text itself is not stored again.
  CREATE VIRTUAL TABLE task_words USING fts5(
    text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
  );
  CREATE VIEW task_texts AS
    SELECT seq, concat_ws(
      char(10), name, iif(json_valid(spec), spec ->> '$.goal', goal), error,
      iif(ended_at IS NOT NULL AND json_valid(record), record ->> '$.text', NULL)
    ) AS text
    FROM tasks JOIN specs ON specs.task_seq = seq LEFT JOIN records ON records.task_seq = seq;
  INSERT INTO task_words (rowid, text) SELECT seq, text FROM task_texts;

  CREATE TRIGGER spec_saved AFTER INSERT ON specs BEGIN
    INSERT OR REPLACE INTO task_words (rowid, text) SELECT seq, text FROM task_texts WHERE seq = new.task_seq;
  END;
  -- A task's last record is saved just after its row has ended.
  CREATE TRIGGER task_ended AFTER INSERT ON records
  WHEN (SELECT ended_at FROM tasks WHERE seq = new.task_seq) IS NOT NULL BEGIN
    INSERT OR REPLACE INTO inbox_candidates SELECT * FROM inbox_candidates_source WHERE seq = new.task_seq;
    INSERT OR REPLACE INTO task_words (rowid, text) SELECT seq, text FROM task_texts WHERE seq = new.task_seq;
  END;
  CREATE TRIGGER task_resumed AFTER INSERT ON tasks WHEN new.resumes_id IS NOT NULL BEGIN
    DELETE FROM inbox_candidates WHERE task_seq = (SELECT seq FROM tasks WHERE id = new.resumes_id);
  END;
  CREATE TRIGGER task_removed AFTER DELETE ON tasks BEGIN
    DELETE FROM handlings WHERE task_seq = old.seq;
    DELETE FROM dismissals WHERE task_seq = old.seq;
    DELETE FROM inbox_candidates WHERE task_seq = old.seq;
    DELETE FROM task_words WHERE rowid = old.seq;
  END;
  `,
  `
  -- Approvals. See store/approvals.ts.
  CREATE TABLE approvals (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    task_seq INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    asker TEXT NOT NULL,
    cwd TEXT NOT NULL,
    call TEXT NOT NULL,
    asked_by TEXT NOT NULL,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    verdict TEXT
  ) STRICT;
  CREATE INDEX approvals_by_task ON approvals (task_seq);
  CREATE INDEX open_approvals ON approvals (expires_at) WHERE verdict IS NULL;
  CREATE TABLE attendants (task_id TEXT NOT NULL, process TEXT NOT NULL, PRIMARY KEY (task_id, process)) STRICT, WITHOUT ROWID;
  CREATE TRIGGER approvals_removed AFTER DELETE ON tasks BEGIN
    DELETE FROM approvals WHERE task_seq = old.seq;
    DELETE FROM attendants WHERE task_id = old.id;
  END;

  -- Conversations that a person has taken over. See store/attachments.ts.
  CREATE TABLE attachments (task_seq INTEGER PRIMARY KEY, attachment TEXT NOT NULL) STRICT;
  CREATE TRIGGER attached_task_removed AFTER DELETE ON tasks BEGIN
    DELETE FROM attachments WHERE task_seq = old.seq;
  END;

  -- What the person has yet to be told, and who waits for a batch. See store/notices.ts.
  CREATE TABLE notices (
    seq INTEGER PRIMARY KEY,
    task_seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    approval_id TEXT,
    command TEXT NOT NULL,
    runner_id TEXT,
    was_awaited INTEGER NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX one_item_notice ON notices (task_seq) WHERE kind = 'item';
  CREATE TABLE waiters (seq INTEGER PRIMARY KEY AUTOINCREMENT, batch_id TEXT NOT NULL, process TEXT NOT NULL) STRICT;
  CREATE TRIGGER task_removed_with_notices AFTER DELETE ON tasks BEGIN
    DELETE FROM notices WHERE task_seq = old.seq;
    DELETE FROM waiters WHERE batch_id = old.batch_id;
  END;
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
