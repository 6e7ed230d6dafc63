import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delegation } from '../core/delegation.ts';
import { ErrandError, refusalOf } from '../core/errors.ts';
import type { JsonObject } from '../core/json.ts';
import { type BatchOutcome, isLive } from '../core/outcome.ts';
import { oneLine } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import { Arguments } from '../tools/delegation/arguments.ts';
import { askAgent, control, delegateTask, listAgents } from '../tools/delegation/calls.ts';
import { ACTIONS } from '../tools/delegation/definitions.ts';
import type { Collected, Door, NextCall } from '../tools/delegation/door.ts';
import { encode, startOf } from '../tools/delegation/encode.ts';
import { countBy } from '../tools/delegation/entries.ts';
import { outcomeReply } from '../tools/delegation/replies.ts';
import { UNTIL } from './definitions.ts';
import { defaultLongestWait, HostTimeoutEstimator, type McpHost } from './hosts.ts';

/** No host cuts a reply of this size. */
const MAX_REPLY_BYTES = 10_000;

/** A call that starts work is back this soon, so the model holds the id before anything can time out. */
const FIRST_WAIT_MS = 25_000;

interface McpDoor extends Door {
  wait(ids: string[], until: Wait['until']): Promise<Collected>;
}

const TOOLS = {
  delegate_task: delegateTask,
  ask_agent: askAgent,
  list_agents: listAgents,
  wait_task: async (input, door) =>
    outcomeReply(await door.wait(input.ids('ids'), input.choice('until', UNTIL) ?? 'all'), door),
  read_task: (input, door) => control('read', 'id', input, door),
  control_task: (input, door) => control(input.choice('action', ACTIONS) ?? missingAction(), 'id', input, door),
} satisfies Record<string, (input: Arguments, door: McpDoor) => Promise<JsonObject>>;

type ToolName = keyof typeof TOOLS;

interface Answer {
  text: string;
  isError?: true;
}

export function isToolName(name: string): name is ToolName {
  return Object.hasOwn(TOOLS, name);
}

/** One MCP client: answers its calls, and remembers how long it waits and what it has been told. */
export class McpToolHandler {
  readonly #delegation: Delegation;
  readonly #options: { host: McpHost | undefined; waitMs: number | undefined };
  readonly #patience = new HostTimeoutEstimator();
  readonly #reminders = new OutcomeReminders();
  readonly #inFlight = new Map<McpToolCall, { signature: string; awaited: string[] }>();

  constructor(delegation: Delegation, options: { host: McpHost | undefined; waitMs: number | undefined }) {
    this.#delegation = delegation;
    this.#options = options;
  }

  /** Never rejects: a refusal is an answer too. */
  async answer(tool: ToolName, raw: Record<string, unknown>, call: McpToolCall): Promise<Answer> {
    const signature = JSON.stringify([tool, raw]);
    this.#noticeRepeat(signature, call);
    const awaited: string[] = [];
    this.#inFlight.set(call, { signature, awaited });
    try {
      const input = new Arguments(raw);
      const reply = await TOOLS[tool](input, this.#doorFor(call, input.flag('background'), awaited));
      return { text: encode({ ...reply, unfetched: await this.#reminder(call) }) };
    } catch (error) {
      return errorResult(error);
    } finally {
      this.#inFlight.delete(call);
      if (call.signal.aborted) this.#patience.gaveUp(call.startedAt, performance.now());
    }
  }

  /** A host that repeats a call which is still in flight has stopped listening to the first, without saying so. */
  #noticeRepeat(signature: string, call: McpToolCall): void {
    const earlier = [...this.#inFlight].findLast(([, other]) => other.signature === signature)?.[0];
    if (earlier) this.#patience.gaveUp(earlier.startedAt, call.startedAt);
  }

  #doorFor(call: McpToolCall, background: boolean, awaited: string[]): McpDoor {
    const { host, waitMs = defaultLongestWait(host, call.progress !== undefined) } = this.#options;
    const wait = (ids: string[], until: Wait['until'], longestMs: number) => {
      for (const id of ids) awaited.push(id);
      const limitMs = longestMs && this.#patience.nextWait(longestMs);
      return waitWithin(call, this.#delegation, { ids, until, limitMs });
    };
    return {
      delegation: this.#delegation,
      submitOptions: { join: true },
      maxBytes: MAX_REPLY_BYTES - REMINDER_BYTES,
      collect: ({ batch_id }) => wait([batch_id], 'all', background ? 0 : Math.min(FIRST_WAIT_MS, waitMs)),
      wait: (ids, until) => wait(ids, until, waitMs),
      more: (action, id, offset) =>
        action === 'read'
          ? { tool: 'read_task', arguments: { id, offset } }
          : { tool: 'control_task', arguments: { action, id, offset } },
    };
  }

  async #reminder(call: McpToolCall): Promise<JsonObject | undefined> {
    // The reply in hand must get through even if this lookup fails.
    const unfetched = await this.#delegation.unfetched().catch(() => []);
    if (call.signal.aborted) return undefined;
    return this.#reminders.about(unfetched, new Set([...this.#inFlight.values()].flatMap(({ awaited }) => awaited)));
  }
}

export function errorResult(error: unknown): Answer {
  const { code, message } = refusalOf(error);
  const start = startOf(message, MAX_REPLY_BYTES / 2);
  return {
    text: encode({ error: { code, message: start === message ? message : `${start} [… cut …]` } }),
    isError: true,
  };
}

function missingAction(): never {
  throw new ErrandError('invalid_input', `\`action\` must be one of ${ACTIONS.join(', ')}, but it is missing.`);
}

/** One tool call in flight. */
export interface McpToolCall {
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
export async function waitWithin(call: McpToolCall, delegation: Delegation, wait: Wait): Promise<Collected> {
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
async function reportProgress(
  call: McpToolCall,
  list: () => Promise<TaskSummary[]>,
  signal: AbortSignal,
): Promise<void> {
  for (let pause = FIRST_PROGRESS_MS; call.progress && !signal.aborted; ) {
    try {
      await sleep(pause, undefined, { signal });
      const message = describeProgress(await list());
      if (!signal.aborted) await call.progress(message);
    } catch {
      // Progress is a courtesy: the wait itself reports whatever is wrong.
    }
    pause = Math.min(SLOWEST_PROGRESS_MS, pause * 1.1);
  }
}

function describeProgress(tasks: TaskSummary[]): string {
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

/** The most that a reminder adds to a reply. */
export const REMINDER_BYTES = 900;

const BATCHES_AT_ONCE = 3;
const GOAL_BYTES = 60;

/** Tells a client, once, of work that ended while it was not waiting. */
export class OutcomeReminders {
  #mentioned = new Set<string>();

  /** `awaited` are ids whose outcomes are on their way in a reply of their own. */
  about(unfetched: TaskSummary[], awaited: Set<string>): JsonObject | undefined {
    const fresh = unfetched.filter(
      ({ task_id, batch_id }) => !this.#mentioned.has(task_id) && !awaited.has(task_id) && !awaited.has(batch_id),
    );
    const batchIds = [...new Set(fresh.map(({ batch_id }) => batch_id))].slice(0, BATCHES_AT_ONCE);
    if (batchIds.length === 0) return undefined;
    const batches = batchIds.map((id) => fresh.filter(({ batch_id }) => batch_id === id));
    for (const { task_id } of batches.flat()) this.#mentioned.add(task_id);
    return { note: 'Earlier work has ended. read_task gives the outcome.', ended: batches.map(describeEnded) };
  }
}

function describeEnded(tasks: TaskSummary[]): JsonObject {
  const [only] = tasks;
  return only && tasks.length === 1
    ? { id: only.task_id, status: only.status, goal: startOf(only.goal, GOAL_BYTES) }
    : { id: only?.batch_id, counts: countBy(tasks, ({ status }) => status) };
}
