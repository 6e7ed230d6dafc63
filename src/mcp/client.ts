import type { Delegation } from '../core/delegation.ts';
import { ErrandError, refusalOf } from '../core/errors.ts';
import type { JsonObject } from '../core/json.ts';
import { Arguments } from '../tools/delegation/arguments.ts';
import { askAgent, control, delegateTask, listAgents } from '../tools/delegation/calls.ts';
import { ACTIONS } from '../tools/delegation/definitions.ts';
import type { Collected, Door } from '../tools/delegation/door.ts';
import { encode, startOf } from '../tools/delegation/encode.ts';
import { outcomeReply } from '../tools/delegation/replies.ts';
import { UNTIL } from './definitions.ts';
import { type Host, longestWaitOf } from './hosts.ts';
import { Patience } from './patience.ts';
import { REMINDER_BYTES, Reminders } from './reminders.ts';
import { type Call, type Wait, waitWithin } from './waiting.ts';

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
export class Client {
  readonly #delegation: Delegation;
  readonly #options: { host: Host | undefined; waitMs: number | undefined };
  readonly #patience = new Patience();
  readonly #reminders = new Reminders();
  readonly #inFlight = new Map<Call, { signature: string; awaited: string[] }>();

  constructor(delegation: Delegation, options: { host: Host | undefined; waitMs: number | undefined }) {
    this.#delegation = delegation;
    this.#options = options;
  }

  /** Never rejects: a refusal is an answer too. */
  async answer(tool: ToolName, raw: Record<string, unknown>, call: Call): Promise<Answer> {
    const signature = JSON.stringify([tool, raw]);
    this.#noticeRepeat(signature, call);
    const awaited: string[] = [];
    this.#inFlight.set(call, { signature, awaited });
    try {
      const input = new Arguments(raw);
      const reply = await TOOLS[tool](input, this.#doorFor(call, input.flag('background'), awaited));
      return { text: encode({ ...reply, unfetched: await this.#reminder(call) }) };
    } catch (error) {
      return refusal(error);
    } finally {
      this.#inFlight.delete(call);
      if (call.signal.aborted) this.#patience.gaveUp(call.startedAt, performance.now());
    }
  }

  /** A host that repeats a call which is still in flight has stopped listening to the first, without saying so. */
  #noticeRepeat(signature: string, call: Call): void {
    const earlier = [...this.#inFlight].findLast(([, other]) => other.signature === signature)?.[0];
    if (earlier) this.#patience.gaveUp(earlier.startedAt, call.startedAt);
  }

  #doorFor(call: Call, background: boolean, awaited: string[]): McpDoor {
    const { host, waitMs = longestWaitOf(host, call.progress !== undefined) } = this.#options;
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

  async #reminder(call: Call): Promise<JsonObject | undefined> {
    // The reply in hand must get through even if this lookup fails.
    const unfetched = await this.#delegation.unfetched().catch(() => []);
    if (call.signal.aborted) return undefined;
    return this.#reminders.about(unfetched, new Set([...this.#inFlight.values()].flatMap(({ awaited }) => awaited)));
  }
}

export function refusal(error: unknown): Answer {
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
