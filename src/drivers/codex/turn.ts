import type { TurnEnd } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';
import { type ProviderTrouble, providerFailure } from '../shared/provider-failure.ts';
import type { Reply } from '../shared/reply.ts';
import { pathsOf, resultOf, toolOf } from './items.ts';

export const LOGIN = 'Run "codex login", or check the key that its settings name.';
const THINKING = ['item/reasoning/summaryTextDelta', 'item/reasoning/textDelta', 'item/plan/delta'];

/** Reads the notifications of one turn. Those of other threads come from Codex's own subagents. */
export class CodexTurn {
  /** Files by the id of a change in progress, which is all that a request for approval names. */
  readonly changes = new Map<string, string[]>();
  readonly #agent: Agent;
  readonly #reply: Reply;
  readonly #finish: (end: TurnEnd) => void;
  readonly #running = new Map<string, string>();
  readonly #steers = new Map<string, () => void>();
  #refusedLogins = 0;
  #resetsAt: number | undefined;

  constructor(agent: Agent, reply: Reply, finish: (end: TurnEnd) => void) {
    this.#agent = agent;
    this.#reply = reply;
    this.#finish = finish;
  }

  /** Resolves when the user message with this id joins the conversation. */
  expect(id: string): Promise<void> {
    return new Promise((resolve) => this.#steers.set(id, resolve));
  }

  receive(method: string, params: unknown, bySubagent: boolean): void {
    const delta = textAt(params, 'delta');
    if (method === 'item/started') this.#onItemStarted(at(params, 'item'), bySubagent);
    else if (method === 'item/completed') this.#onItemCompleted(at(params, 'item'), bySubagent);
    else if (method.endsWith('/outputDelta')) this.#reply.toolOutput(textAt(params, 'itemId'), delta);
    else if (!bySubagent) this.#onOwn(method, params, delta);
    else if (delta) this.#reply.working("a subagent's output");
  }

  #onOwn(method: string, params: unknown, delta: string): void {
    if (method === 'item/agentMessage/delta') this.#reply.text(delta);
    else if (THINKING.includes(method)) this.#reply.reasoning(delta);
    else if (method === 'item/fileChange/patchUpdated') this.#reply.working("a tool's arguments");
    else if (method === 'turn/plan/updated') this.#reply.working('a new plan');
    else if (method === 'account/rateLimits/updated') this.#resetsAt = resetOf(at(params, 'rateLimits'));
    else if (method === 'error' && at(params, 'willRetry')) this.#onRetry(troubleOf(at(params, 'error')));
    else if (method === 'turn/completed') this.#finish(this.#endOf(at(params, 'turn')));
  }

  #onItemStarted(item: unknown, bySubagent: boolean): void {
    const tool = toolOf(item);
    const type = textAt(item, 'type');
    if (tool) {
      if (type === 'fileChange') this.changes.set(tool.id, pathsOf(item));
      if (type === 'commandExecution') this.#running.set(tool.id, textAt(item, 'command'));
      this.#reply.startTool(tool, { bySubagent });
    } else if (type === 'contextCompaction') {
      this.#reply.emit({ type: 'compaction', state: 'started' });
    } else if (type === 'userMessage') {
      this.#steers.get(textAt(item, 'clientId'))?.();
    } else if (type === 'agentMessage' && !bySubagent) {
      // A message that never completed was cut short by a steer.
      this.#reply.endMessage({ aside: true });
    }
  }

  #onItemCompleted(item: unknown, bySubagent: boolean): void {
    const [id, type] = [textAt(item, 'id'), textAt(item, 'type')];
    if (toolOf(item)) {
      this.changes.delete(id);
      this.#running.delete(id);
      this.#reply.endTool(id, resultOf(item));
    } else if (type === 'contextCompaction') {
      this.#reply.emit({ type: 'compaction', state: 'ended' });
    } else if (type === 'reasoning') {
      this.#reply.working('reasoning');
    } else if (type === 'agentMessage' && !bySubagent) {
      if (!this.#reply.speaking) this.#reply.text(textAt(item, 'text'));
      // A progress note is labelled `final_answer` too, and only `delivery` tells it apart.
      this.#reply.endMessage({ aside: textAt(item, 'phase') === 'commentary' || textAt(item, 'delivery') === 'async' });
    }
  }

  #onRetry(trouble: ProviderTrouble): void {
    this.#reply.retry(trouble.message);
    // One retry may renew an expired login.
    if (trouble.status === 401 && ++this.#refusedLogins > 1) this.#finish(providerFailure(this.#agent, trouble, LOGIN));
  }

  #endOf(turn: unknown): TurnEnd {
    const status = textAt(turn, 'status');
    if (status !== 'completed') {
      const trouble = at(turn, 'error') ? troubleOf(at(turn, 'error')) : { message: `its turn was ${status}` };
      return providerFailure(this.#agent, { ...trouble, resetsAt: this.#resetsAt }, LOGIN);
    }
    for (const command of this.#running.values()) {
      const text = `${this.#agent.name} answered while a command was still running: ${oneLine(command, 120)}`;
      this.#reply.emit({ type: 'warning', text });
    }
    return { type: 'answer', text: this.#reply.answer() };
  }
}

function troubleOf(error: unknown): ProviderTrouble {
  const info = at(error, 'codexErrorInfo');
  return {
    message: [textAt(error, 'message'), textAt(error, 'additionalDetails')].filter(Boolean).join(': '),
    status: isRecord(info) ? numberAt(Object.values(info)[0], 'httpStatusCode') : undefined,
    outOfQuota: typeof info === 'string' && /(usage|Spend)LimitExceeded$/.test(info),
  };
}

/** When the last of the used-up windows opens again. */
function resetOf(limits: unknown): number | undefined {
  const resets = ['primary', 'secondary']
    .filter((window) => (numberAt(limits, `${window}.usedPercent`) ?? 0) >= 100)
    .flatMap((window) => numberAt(limits, `${window}.resetsAt`) ?? []);
  return resets.length > 0 ? Math.max(...resets) * 1000 : undefined;
}
