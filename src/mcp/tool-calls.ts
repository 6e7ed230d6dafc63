import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DelegationApi } from '../core/delegation.ts';
import { describeError, ErrandError } from '../core/errors.ts';
import type { JsonObject } from '../core/json.ts';
import { type BatchOutcome, isLive } from '../core/outcome.ts';
import { oneLine } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import { DelegationArguments } from '../tools/delegation/arguments.ts';
import { askAgent, control, delegateTask, listAgents } from '../tools/delegation/calls.ts';
import type { DelegationToolContext, NextCall, WaitResult } from '../tools/delegation/context.ts';
import { controlTask } from '../tools/delegation/control-task.ts';
import { countBy, outcomeReply } from '../tools/delegation/replies.ts';
import { encode, startOf } from '../tools/delegation/shorten.ts';
import { type Elicitation, InputRequired, type Retry } from './approvals/elicitation.ts';
import type { HostApprovals } from './approvals/host-approvals.ts';
import { UNTIL } from './definitions.ts';
import { defaultLongestWait, HostTimeoutEstimator, type McpHost } from './hosts.ts';
import { Landings, type RunInServer } from './landings.ts';
import type { TrackedCall } from './wake/tracked-call.ts';
import type { WakeUps } from './wake/wake-ups.ts';

// Answers an MCP host's tool calls. A task may run far longer than a host waits for a tool, so each call returns before
// the host's timeout, and its result names the call that continues the wait.

/** No host truncates a tool result of this size. */
const MAX_RESULT_BYTES = 10_000;
/** A call that starts tasks returns this soon, so that the model has their ids before any timeout can strike. */
const FIRST_WAIT_MS = 25_000;
const FIRST_PROGRESS_MS = 500;
const MAX_PROGRESS_INTERVAL_MS = 10_000;
const MAX_IDS_IN_NEXT_CALL = 30;
/** The most that a reminder adds to a tool result. */
export const REMINDER_BYTES = 900;
const MAX_BATCHES_IN_REMINDER = 3;
const GOAL_BYTES_IN_REMINDER = 60;

/** One tool call in flight. */
export interface McpToolCall {
  /** On the clock of `performance.now()`. */
  startedAt: number;
  /** Aborted when the host cancels the call or disconnects. */
  signal: AbortSignal;
  /** Undefined unless the host asked for progress notifications. */
  sendProgress: ((message: string) => Promise<void>) | undefined;
  /** Undefined unless the host can ask its user. */
  elicitation?: Elicitation;
  /** Set if the host repeats the call, to bring its user's answer. */
  retry?: Retry;
  /** The request's `_meta`, by which some hosts tell their sessions apart. */
  meta?: Record<string, unknown>;
  /** Set by the handler, if the host can be woken for the work that the call leaves running. */
  tracker?: TrackedCall;
}

interface McpToolResult {
  text: string;
  isError?: true;
}

type Until = (typeof UNTIL)[number];

interface McpToolContext extends DelegationToolContext {
  wait(ids: string[], until: Until): Promise<WaitResult>;
}

interface HandlerOptions {
  host: McpHost | undefined;
  /** The longest that a call may wait. Default: a little under the host's default timeout. */
  waitMs: number | undefined;
  runInServer: RunInServer;
  /** Undefined inside a task, where the host is a worker with no user to ask or to tell. */
  approvals: HostApprovals | undefined;
  wakeUps?: WakeUps;
}

const TOOLS = {
  delegate_task: delegateTask,
  ask_agent: askAgent,
  list_agents: listAgents,
  wait_task: async (input, context) =>
    outcomeReply(await context.wait(input.ids('ids'), input.choice('until', UNTIL) ?? 'all'), context),
  read_task: (input, context) => control('read', 'id', input, context),
  control_task: controlTask,
} satisfies Record<string, (input: DelegationArguments, context: McpToolContext) => Promise<JsonObject>>;

type ToolName = keyof typeof TOOLS;

export function isToolName(name: string): name is ToolName {
  return Object.hasOwn(TOOLS, name);
}

/** Handles the tool calls of one MCP host. Remembers how long that host waits, and which outcomes it has heard of. */
export class McpToolHandler {
  readonly #delegation: DelegationApi;
  readonly #options: HandlerOptions;
  readonly #landings: Landings;
  readonly #hostTimeout = new HostTimeoutEstimator();
  readonly #reminders = new OutcomeReminders();
  readonly #callsInFlight = new Map<McpToolCall, { signature: string; awaitedIds: string[] }>();

  constructor(delegation: DelegationApi, options: HandlerOptions) {
    this.#delegation = delegation;
    this.#options = options;
    this.#landings = new Landings(delegation, options.runInServer);
  }

  /** A refusal becomes a result with `isError`, which the model can read. Rejects only with `InputRequired`. */
  async handle(tool: ToolName, rawInput: Record<string, unknown>, call: McpToolCall): Promise<McpToolResult> {
    const signature = JSON.stringify([tool, rawInput]);
    this.#detectRepeatedCall(signature, call);
    call.tracker = this.#options.wakeUps?.track({ tool, input: rawInput, meta: call.meta }, call.signal);
    const awaitedIds: string[] = [];
    this.#callsInFlight.set(call, { signature, awaitedIds });
    try {
      const input = new DelegationArguments(rawInput);
      const context = this.#contextFor(call, input.flag('background'), awaitedIds);
      const result = await (call.retry ? this.#afterDialog(call, call.retry, context) : TOOLS[tool](input, context));
      return { text: encode({ ...result, unfetched: await this.#reminderFor(call) }) };
    } catch (error) {
      if (error instanceof InputRequired) throw error;
      return errorResult(error);
    } finally {
      this.#callsInFlight.delete(call);
      call.tracker?.end();
      if (call.signal.aborted) this.#hostTimeout.recordAbandonedCall(call.startedAt, performance.now());
    }
  }

  /** The first call has started the work already, so its repetition only takes the answer and says how the work stands. */
  async #afterDialog(call: McpToolCall, retry: Retry, context: McpToolContext): Promise<JsonObject> {
    const { approvals } = this.#options;
    if (!approvals) throw new ErrandError('access_denied', 'A task cannot answer an approval.');
    const awaited = await approvals.takeRetry(retry);
    return outcomeReply(await waitWithinCall(call, this.#delegation, approvals, { ...awaited, limitMs: 0 }), context);
  }

  /** A host that repeats a call which is still in flight has abandoned the first call without cancelling it. */
  #detectRepeatedCall(signature: string, call: McpToolCall): void {
    const [earlier] = [...this.#callsInFlight].findLast(([, other]) => other.signature === signature) ?? [];
    if (earlier) this.#hostTimeout.recordAbandonedCall(earlier.startedAt, call.startedAt);
  }

  /** The context adds each id that the call waits for to `awaitedIds`. */
  #contextFor(call: McpToolCall, inBackground: boolean, awaitedIds: string[]): McpToolContext {
    const waitMs = this.#options.waitMs ?? defaultLongestWait(this.#options.host, call.sendProgress !== undefined);
    const wait = (ids: string[], until: Until, longestMs: number) => {
      for (const id of ids) awaitedIds.push(id);
      const limitMs = longestMs === 0 ? 0 : this.#hostTimeout.nextWait(longestMs);
      return waitWithinCall(call, this.#delegation, this.#options.approvals, { ids, until, limitMs });
    };
    return {
      delegation: call.tracker?.observe(this.#delegation) ?? this.#delegation,
      submitOptions: { join: true },
      maxBytes: MAX_RESULT_BYTES - REMINDER_BYTES,
      collect: (receipt) => {
        call.tracker?.started(receipt);
        return wait([receipt.batch_id], 'all', inBackground ? 0 : Math.min(FIRST_WAIT_MS, waitMs));
      },
      wait: (ids, until) => wait(ids, until, waitMs),
      land: (request) => {
        const timeoutMs = call.startedAt + this.#hostTimeout.nextWait(waitMs) - performance.now();
        const describe = async () => this.#landings.describe(request);
        return withProgress(call, describe, () => this.#landings.wait(request, timeoutMs, call.signal, call.tracker));
      },
      callFor: (action, fields) =>
        action === 'read'
          ? { tool: 'read_task', arguments: fields }
          : { tool: 'control_task', arguments: { action, ...fields } },
    };
  }

  async #reminderFor(call: McpToolCall): Promise<JsonObject | undefined> {
    // The call's own result must reach the host even if this lookup fails.
    const unfetched = await this.#delegation.unfetched().catch(() => []);
    // A reminder is given only once, so it must not be spent on a result that the host will never read.
    if (call.signal.aborted) return undefined;
    const awaitedIds = [...this.#callsInFlight.values()].flatMap((each) => each.awaitedIds);
    return this.#reminders.take(unfetched, new Set(awaitedIds));
  }
}

export function errorResult(error: unknown): McpToolResult {
  const { code, message } = describeError(error);
  const start = startOf(message, MAX_RESULT_BYTES / 2);
  return {
    text: encode({ error: { code, message: start === message ? message : `${start} [… cut …]` } }),
    isError: true,
  };
}

/**
 * Waits for tasks while sending progress, and never stops them. `limitMs` counts from the start of the tool call, as
 * the host's timeout does.
 */
async function waitWithinCall(
  call: McpToolCall,
  delegation: DelegationApi,
  approvals: HostApprovals | undefined,
  { ids, until, limitMs }: { ids: string[]; until: Until; limitMs: number },
): Promise<WaitResult> {
  const describe = async () => describeProgress(await delegation.list({ ids }));
  const timeoutMs = Math.round(call.startedAt + limitMs - performance.now());
  const { signal, elicitation, tracker } = call;
  tracker?.awaits(ids);
  const outcome = await withProgress(call, describe, () => {
    if (timeoutMs <= 0) return delegation.show(ids);
    if (approvals) return approvals.wait({ ids, until }, { timeoutMs, signal }, elicitation);
    return delegation.wait(ids, { until, timeoutMs, signal });
  });
  const willWake = await tracker?.returns(outcome);
  const reports = signal.aborted ? undefined : approvals?.takeReports();
  return { outcome, next: nextWaitCall(outcome, ids, until), willWake, approvals: reports };
}

async function withProgress<Result>(
  call: McpToolCall,
  describe: () => Promise<string>,
  wait: () => Promise<Result>,
): Promise<Result> {
  const waitEnded = new AbortController();
  void reportProgress(call, describe, waitEnded.signal);
  try {
    return await wait();
  } finally {
    waitEnded.abort();
  }
}

/** Sends progress at growing intervals. Hosts show progress to the user, and some restart their timeout on it. */
async function reportProgress(
  { sendProgress }: McpToolCall,
  describe: () => Promise<string>,
  signal: AbortSignal,
): Promise<void> {
  if (!sendProgress) return;
  let intervalMs = FIRST_PROGRESS_MS;
  while (!signal.aborted) {
    try {
      await sleep(intervalMs, undefined, { signal });
      const message = await describe();
      if (!signal.aborted) await sendProgress(message);
    } catch {
      // Progress is optional. If something is really wrong, the wait itself reports it.
    }
    intervalMs = Math.min(MAX_PROGRESS_INTERVAL_MS, intervalMs * 1.1);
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

/** The tool call that continues a wait. Undefined once every task has ended. */
function nextWaitCall({ results }: BatchOutcome, ids: string[], until: Until): NextCall | undefined {
  const liveIds = results.filter(({ status }) => isLive(status)).map(({ task_id }) => task_id);
  if (liveIds.length === 0) return undefined;
  // With `any`, the model takes outcomes one by one, and does not need the earlier outcomes again.
  const choices = until === 'any' ? [liveIds, ids] : [ids];
  return {
    tool: 'wait_task',
    arguments: {
      ids: choices.find(({ length }) => length <= MAX_IDS_IN_NEXT_CALL) ?? liveIds.slice(0, MAX_IDS_IN_NEXT_CALL),
      until: until === 'any' ? until : undefined,
      // The cursor only makes each call differ, because Gemini CLI ends a run at the fifth identical call.
      cursor: randomBytes(4).toString('hex'),
    },
  };
}

/** Tells a host, once for each task, about tasks that ended while the host was not waiting for them. */
export class OutcomeReminders {
  readonly #mentionedIds = new Set<string>();

  /** The next reminder, if any. It leaves out `awaitedIds`, whose outcomes a call in flight is about to return. */
  take(unfetched: TaskSummary[], awaitedIds: Set<string>): JsonObject | undefined {
    const isAwaited = ({ task_id, batch_id }: TaskSummary) => awaitedIds.has(task_id) || awaitedIds.has(batch_id);
    const unmentioned = unfetched.filter((task) => !this.#mentionedIds.has(task.task_id) && !isAwaited(task));
    const batchIds = [...new Set(unmentioned.map(({ batch_id }) => batch_id))].slice(0, MAX_BATCHES_IN_REMINDER);
    if (batchIds.length === 0) return undefined;
    const batches = batchIds.map((id) => unmentioned.filter(({ batch_id }) => batch_id === id));
    for (const { task_id } of batches.flat()) this.#mentionedIds.add(task_id);
    return { note: 'Earlier work has ended. read_task gives the outcome.', ended: batches.map(describeEndedBatch) };
  }
}

function describeEndedBatch(tasks: TaskSummary[]): JsonObject {
  const [first] = tasks;
  if (first && tasks.length === 1) {
    return { id: first.task_id, status: first.status, goal: startOf(first.goal, GOAL_BYTES_IN_REMINDER) };
  }
  return { id: first?.batch_id, counts: countBy(tasks, ({ status }) => status) };
}
