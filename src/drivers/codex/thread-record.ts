import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { textAt } from '../shared/fields.ts';
import { TranscriptFileReader } from '../shared/transcript-file.ts';

export interface ThreadState {
  /** The program that started the thread, such as `codex-tui`. */
  originator: string | undefined;
  /** How many turns have begun. */
  turns: number;
  lastTurn: 'running' | 'ended' | 'interrupted' | undefined;
}

const TURN_AFTER_EVENT: Record<string, ThreadState['lastTurn']> = {
  task_started: 'running',
  task_complete: 'ended',
  turn_aborted: 'interrupted',
};

/** Follows Codex's record of a thread that another process runs. The returned function reads how the thread stands. */
export function followThread(codexHome: string, threadId: string): () => Promise<ThreadState> {
  const state: ThreadState = { originator: undefined, turns: 0, lastTurn: undefined };

  async function locate(): Promise<string | undefined> {
    const folder = join(codexHome, 'sessions');
    const name = (await readdir(folder, { recursive: true })).find((each) => each.endsWith(`${threadId}.jsonl`));
    return name && join(folder, name);
  }

  const file = new TranscriptFileReader(locate, (entry) => {
    const type = textAt(entry, 'type');
    if (type === 'session_meta') state.originator ??= textAt(entry, 'payload.originator');
    const turn = type === 'event_msg' ? TURN_AFTER_EVENT[textAt(entry, 'payload.type')] : undefined;
    if (turn === 'running') state.turns++;
    state.lastTurn = turn ?? state.lastTurn;
  });
  return () => file.read().then(() => ({ ...state }));
}
