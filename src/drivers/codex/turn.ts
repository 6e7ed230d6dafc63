import type { TurnEnd } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, jsonAt, listAt, numberAt, textAt, textsOf } from '../shared/fields.ts';
import { ERRAND_SERVER } from '../shared/launch-settings.ts';
import { type ProviderErrorReport, providerFailure } from '../shared/provider-failure.ts';
import type { ToolStart, TurnReporter } from '../shared/turn-reporter.ts';
import type { RateLimits } from './rate-limits.ts';

export const LOGIN_ADVICE = 'Run "codex login", or check the key that its settings name.';
const REASONING_METHODS = ['item/reasoning/summaryTextDelta', 'item/reasoning/textDelta', 'item/plan/delta'];

/** Reads Codex's notifications during one turn. Notifications of other threads come from Codex's own subagents. */
export class CodexTurn {
  /** The files of each change in progress, by the change's id. A request for approval gives only that id. */
  readonly pathsByChange = new Map<string, string[]>();
  readonly #agent: Agent;
  readonly #reporter: TurnReporter;
  readonly #limits: RateLimits;
  readonly #finish: (end: TurnEnd) => void;
  readonly #runningCommands = new Map<string, string>();
  readonly #steers = new Map<string, () => void>();
  #refusedLogins = 0;
  /** Why a hook of the user's kept a prompt from the model, if one did. */
  #promptBlocked: string | undefined;

  constructor(agent: Agent, reporter: TurnReporter, limits: RateLimits, finish: (end: TurnEnd) => void) {
    this.#agent = agent;
    this.#reporter = reporter;
    this.#limits = limits;
    this.#finish = finish;
  }

  /** Resolves when the user message with this id joins the conversation. */
  steerDelivered(id: string): Promise<void> {
    return new Promise((resolve) => this.#steers.set(id, resolve));
  }

  receive(method: string, params: unknown, bySubagent: boolean): void {
    const delta = textAt(params, 'delta');
    if (method === 'item/started') this.#onItemStarted(at(params, 'item'), bySubagent);
    else if (method === 'item/completed') this.#onItemCompleted(at(params, 'item'), bySubagent);
    else if (method.endsWith('/outputDelta')) this.#reporter.toolOutput(textAt(params, 'itemId'), delta);
    else if (method === 'hook/completed') this.#onHook(at(params, 'run'), bySubagent);
    else if (!bySubagent) this.#onMainThread(method, params, delta);
    else if (delta) this.#reporter.working("a subagent's output");
  }

  #onMainThread(method: string, params: unknown, delta: string): void {
    if (method === 'item/agentMessage/delta') this.#reporter.text(delta);
    else if (REASONING_METHODS.includes(method)) this.#reporter.reasoning(delta);
    else if (method === 'item/fileChange/patchUpdated') this.#reporter.working("a tool's arguments");
    else if (method === 'turn/plan/updated') this.#reporter.working('a new plan');
    else if (method === 'error' && at(params, 'willRetry')) this.#onRetry(errorReportOf(at(params, 'error')));
    else if (method === 'turn/completed') this.#finish(this.#endOf(at(params, 'turn')));
  }

  #onItemStarted(item: unknown, bySubagent: boolean): void {
    const tool = toolOf(item);
    const type = textAt(item, 'type');
    if (tool) {
      if (type === 'fileChange') this.pathsByChange.set(tool.id, pathsOf(item));
      if (type === 'commandExecution') this.#runningCommands.set(tool.id, textAt(item, 'command'));
      this.#reporter.startTool(tool, { bySubagent });
    } else if (type === 'contextCompaction') {
      this.#reporter.emit({ type: 'compaction', state: 'started' });
    } else if (type === 'userMessage') {
      this.#steers.get(textAt(item, 'clientId'))?.();
    } else if (type === 'agentMessage' && !bySubagent) {
      // If the previous message is still open, a steer cut it short, so it cannot be the answer.
      this.#reporter.endMessage({ aside: true });
    }
  }

  #onItemCompleted(item: unknown, bySubagent: boolean): void {
    const id = textAt(item, 'id');
    const type = textAt(item, 'type');
    if (toolOf(item)) {
      this.pathsByChange.delete(id);
      this.#runningCommands.delete(id);
      this.#reporter.endTool(id, resultOf(item));
    } else if (type === 'contextCompaction') {
      this.#reporter.emit({ type: 'compaction', state: 'ended' });
    } else if (type === 'reasoning') {
      this.#reporter.working('reasoning');
    } else if (type === 'agentMessage' && !bySubagent) {
      if (!this.#reporter.hasOpenMessage) this.#reporter.text(textAt(item, 'text'));
      // A progress note is labelled `final_answer` too, and only `delivery` tells it apart.
      this.#reporter.endMessage({
        aside: textAt(item, 'phase') === 'commentary' || textAt(item, 'delivery') === 'async',
      });
    }
  }

  #onHook(run: unknown, bySubagent: boolean): void {
    const event = textAt(run, 'eventName');
    const status = textAt(run, 'status');
    const why = oneLine(textsOf(listAt(run, 'entries'), 'text').join(' '), 200) || 'it gave no reason';
    const hook = `A hook in ${this.#agent.name}'s own settings`;
    if (status === 'failed') this.#reporter.emit({ type: 'warning', text: `${hook} failed: ${why}` });
    if (status !== 'blocked' && status !== 'stopped') return;
    if (event === 'preToolUse' || event === 'permissionRequest') {
      this.#reporter.emit({ type: 'denied', text: `${hook} refused a call: ${why}` });
    } else if (event === 'stop' && !bySubagent) {
      this.#reporter.keepAnswer();
    } else if (event === 'userPromptSubmit' || event === 'sessionStart') {
      this.#promptBlocked = `${hook} refused the prompt: ${why}`;
    }
  }

  #onRetry(report: ProviderErrorReport): void {
    this.#reporter.retry(report.message);
    // The first retry may renew an expired login. A second refusal is final.
    if (report.status === 401 && ++this.#refusedLogins > 1)
      this.#finish(providerFailure(this.#agent, report, LOGIN_ADVICE));
  }

  #endOf(turn: unknown): TurnEnd {
    const status = textAt(turn, 'status');
    if (status !== 'completed') {
      const report = at(turn, 'error') ? errorReportOf(at(turn, 'error')) : { message: `its turn was ${status}` };
      return providerFailure(this.#agent, { ...report, resetsAt: this.#limits.resetsAt }, LOGIN_ADVICE);
    }
    for (const command of this.#runningCommands.values()) {
      const text = `${this.#agent.name} answered while a command was still running: ${oneLine(command, 120)}`;
      this.#reporter.emit({ type: 'warning', text });
    }
    const text = this.#reporter.answer();
    if (!text && this.#promptBlocked) return { type: 'failure', reason: 'no_answer', error: this.#promptBlocked };
    return { type: 'answer', text };
  }
}

function errorReportOf(error: unknown): ProviderErrorReport {
  const info = at(error, 'codexErrorInfo');
  const status = isRecord(info) ? numberAt(Object.values(info)[0], 'httpStatusCode') : undefined;
  return {
    message: [textAt(error, 'message'), textAt(error, 'additionalDetails')].filter(Boolean).join(': '),
    status: info === 'rateLimitExceeded' ? 429 : status,
    outOfQuota: typeof info === 'string' && /(usage|Spend)LimitExceeded$/.test(info),
  };
}

/** Describes a Codex item as a tool call. Returns `undefined` for any other kind of item. */
function toolOf(item: unknown): ToolStart | undefined {
  const id = textAt(item, 'id');
  const type = textAt(item, 'type');
  switch (type) {
    case 'commandExecution':
      return { id, name: 'shell', input: { command: textAt(item, 'command') }, effect: 'any' };
    case 'fileChange': {
      const input = { files: pathsOf(item).join(', '), changes: jsonAt(item, 'changes') };
      return { id, name: 'apply_patch', input, effect: 'paths' };
    }
    case 'mcpToolCall': {
      const server = textAt(item, 'server');
      const effect = server === ERRAND_SERVER || at(item, 'readOnlyHint') === true ? 'none' : 'any';
      return { id, name: `mcp__${server}__${textAt(item, 'tool')}`, input: jsonAt(item, 'arguments'), effect };
    }
    case 'dynamicToolCall':
      return { id, name: textAt(item, 'tool'), input: jsonAt(item, 'arguments'), effect: 'any' };
    case 'collabAgentToolCall':
      return { id, name: textAt(item, 'tool'), input: { prompt: textAt(item, 'prompt') }, effect: 'none' };
    case 'webSearch':
      return { id, name: 'web_search', input: { query: textAt(item, 'query') }, effect: 'none' };
    case 'imageView':
      return { id, name: 'view_image', input: { path: textAt(item, 'path') }, effect: 'none' };
    case 'sleep':
      return { id, name: type, input: {}, effect: 'none' };
    case 'imageGeneration':
      return { id, name: 'generate_image', input: {}, effect: 'any' };
    default:
      return undefined;
  }
}

function resultOf(item: unknown): { output: string; failed: boolean; paths: string[] } {
  const output =
    textAt(item, 'aggregatedOutput') ||
    textAt(item, 'error.message') ||
    textsOf(listAt(item, 'result.content'), 'text').join('\n') ||
    // Codex gives a search's query only at the end. Without it, all searches would look like one call repeated in a
    // loop.
    textAt(item, 'query');
  const failed = ['failed', 'declined'].includes(textAt(item, 'status')) || Boolean(numberAt(item, 'exitCode'));
  return { output, failed, paths: pathsOf(item) };
}

function pathsOf(item: unknown): string[] {
  const changes = listAt(item, 'changes');
  return [...textsOf(changes, 'path'), ...textsOf(changes, 'kind.move_path')];
}
