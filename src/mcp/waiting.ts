import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delegation } from '../core/delegation.ts';
import { type BatchOutcome, isLive } from '../core/outcome.ts';
import { oneLine } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import type { Collected, NextCall } from '../tools/delegation/door.ts';

/** One tool call in flight. */
export interface Call {
  /** On the clock of `performance.now()`. */
  startedAt: number;
  /** Aborted when the host cancels the call or goes away. */
  signal: AbortSignal;
  /** Absent unless the host asked for progress. */
  progress: ((message: string) => Promise<void>) | undefined;
}

export interface Wait {
  ids: string[];
  until: 'all' | 'any';
  /** Counted from the start of the call, as the host counts. */
  limitMs: number;
}

const FIRST_PROGRESS_MS = 500;
const SLOWEST_PROGRESS_MS = 10_000;
const MOST_IDS_IN_NEXT = 30;

/** Waits within one call, with progress, and says how to wait on. It never stops the work. */
export async function waitWithin(call: Call, delegation: Delegation, wait: Wait): Promise<Collected> {
  const { ids, until, limitMs } = wait;
  const over = new AbortController();
  void reportProgress(call, () => delegation.list({ ids }), over.signal);
  try {
    const timeoutMs = Math.round(call.startedAt + limitMs - performance.now());
    const outcome = await (timeoutMs > 0
      ? delegation.wait(ids, { until, timeoutMs, signal: call.signal })
      : delegation.show(ids));
    return { outcome, next: nextWait(outcome, wait) };
  } finally {
    over.abort();
  }
}

/** Soon at first, then more and more rarely. Hosts show it to the user, and some restart their timeout on it. */
async function reportProgress(call: Call, list: () => Promise<TaskSummary[]>, signal: AbortSignal): Promise<void> {
  for (let pause = FIRST_PROGRESS_MS; call.progress && !signal.aborted; ) {
    try {
      await sleep(pause, undefined, { signal });
      const message = describe(await list());
      if (!signal.aborted) await call.progress(message);
    } catch {
      // Progress is a courtesy: the wait itself reports whatever is wrong.
    }
    pause = Math.min(SLOWEST_PROGRESS_MS, pause * 1.1);
  }
}

function describe(tasks: TaskSummary[]): string {
  const live = tasks.filter(({ status }) => isLive(status));
  const current = live.findLast(({ status }) => status === 'running') ?? live[0];
  const ended = `${tasks.length - live.length} of ${tasks.length} ended`;
  if (!current) return ended;
  const step = `${current.address ?? current.agent}: ${current.step ?? current.phase}`;
  return `${ended}; ${oneLine(step.replace(/\p{Cc}/gu, ' '), 120)}`;
}

function nextWait({ results }: BatchOutcome, { ids, until }: Wait): NextCall | undefined {
  const live = results.filter(({ status }) => isLive(status)).map(({ task_id }) => task_id);
  if (live.length === 0) return undefined;
  // Whoever takes outcomes one by one has no use for the earlier ones again.
  const candidates = until === 'any' ? [live, ids] : [ids];
  return {
    tool: 'wait_task',
    arguments: {
      ids: candidates.find(({ length }) => length <= MOST_IDS_IN_NEXT) ?? live.slice(0, MOST_IDS_IN_NEXT),
      until: until === 'any' ? until : undefined,
      // Gemini CLI ends a run at the fifth identical call.
      cursor: randomBytes(4).toString('hex'),
    },
  };
}
