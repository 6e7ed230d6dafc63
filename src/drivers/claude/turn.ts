import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, jsonAt, listAt, numberAt, textAt, textsOf } from '../shared/fields.ts';
import { type ProviderErrorReport, providerFailure } from '../shared/provider-failure.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { effectOf, pathsIn } from './tools.ts';
import type { ClaudeUsageTracker } from './usage.ts';

export const LOGIN_ADVICE = 'Run "claude auth login", or set ANTHROPIC_API_KEY.';

/**
 * Reads Claude Code's messages during one of errand's turns, and decides when that turn is over. Background work and
 * late steers make Claude Code take several turns of its own, each with a `result` message.
 */
export class ClaudeTurn {
  readonly #agent: Agent;
  readonly #reporter: TurnReporter;
  readonly #messages: ClaudeMessageReader;
  readonly #finish: (end: TurnEnd) => void;
  /** The steers that Claude Code has not yet passed to the model, by message id. */
  readonly #steers = new Map<string, () => void>();
  /** The last successful `result`. It is cleared when Claude Code begins another turn. */
  #result: unknown;
  #backgroundTasks = 0;
  #idle = true;
  #rateLimit: Pick<ProviderErrorReport, 'outOfQuota' | 'resetsAt'> = {};

  constructor(agent: Agent, reporter: TurnReporter, usage: ClaudeUsageTracker, finish: (end: TurnEnd) => void) {
    this.#agent = agent;
    this.#reporter = reporter;
    this.#messages = new ClaudeMessageReader(reporter, usage);
    this.#finish = finish;
  }

  /** Resolves when the message with this id reaches the model. The turn does not end before that. */
  steerDelivered(id: string): Promise<void> {
    return new Promise((resolve) => this.#steers.set(id, resolve));
  }

  /**
   * `tool_progress` and `keep_alive` are ignored on purpose: Claude Code sends these heartbeats even when it is stuck.
   */
  receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'stream_event') this.#messages.onStream(message);
    else if (type === 'assistant') this.#messages.onAssistant(message);
    else if (type === 'user' && at(message, 'isReplay')) this.#onDelivered(textAt(message, 'uuid'));
    else if (type === 'user') this.#messages.onUser(message);
    else if (type === 'rate_limit_event') this.#onRateLimit(at(message, 'rate_limit_info'));
    else if (type === 'system') this.#onSystem(message);
    else if (type === 'result') this.#onResult(message);
  }

  #onSystem(message: unknown): void {
    switch (textAt(message, 'subtype')) {
      case 'init':
        this.#result = undefined;
        break;
      case 'session_state_changed':
        this.#idle = textAt(message, 'state') === 'idle';
        this.#finishIfDone();
        break;
      case 'background_tasks_changed':
        this.#backgroundTasks = listAt(message, 'tasks').length;
        // When background work ends, Claude Code takes another turn, so the result so far is not the final one.
        this.#result = undefined;
        break;
      case 'task_started':
        this.#messages.onTaskStarted(message);
        break;
      case 'task_notification':
        this.#messages.onTaskEnded(message);
        break;
      case 'api_retry':
        this.#onRetry(message);
        break;
      case 'status':
        if (textAt(message, 'status') === 'compacting') this.#reporter.emit({ type: 'compaction', state: 'started' });
        if (textAt(message, 'compact_result') === 'failed') this.#reporter.emit({ type: 'compaction', state: 'ended' });
        break;
      case 'compact_boundary':
        this.#reporter.emit({ type: 'compaction', state: 'ended' });
        break;
      case 'permission_denied': {
        const why = oneLine(textAt(message, 'message'), 200);
        const text = `${textAt(message, 'tool_name')}: ${why} See "permissions" in Claude Code's own settings.`;
        this.#reporter.emit({ type: 'denied', text });
      }
    }
  }

  #onRetry(notice: unknown): void {
    const status = numberAt(notice, 'error_status');
    const attempt = numberAt(notice, 'attempt') ?? 1;
    const message = `${textAt(notice, 'error') || 'error'}${status ? ` (HTTP ${status})` : ''}`;
    this.#reporter.retry(message);
    // The first retry may renew an expired login. After that, Claude Code would retry in vain for three minutes.
    if (status === 401 && attempt > 1) this.#finish(providerFailure(this.#agent, { message, status }, LOGIN_ADVICE));
  }

  #onRateLimit(limit: unknown): void {
    const seconds = numberAt(limit, 'resetsAt');
    const rejected = textAt(limit, 'status') === 'rejected';
    this.#rateLimit = rejected ? { outOfQuota: true, resetsAt: seconds && seconds * 1000 } : {};
  }

  #onDelivered(id: string): void {
    const resolve = this.#steers.get(id);
    if (!resolve) return;
    this.#steers.delete(id);
    this.#result = undefined;
    resolve();
  }

  #onResult(result: unknown): void {
    const failure = this.#failureIn(result);
    if (failure) {
      this.#finish(failure);
      return;
    }
    this.#reporter.endMessage();
    this.#result = result;
    this.#finishIfDone();
  }

  /** The result's `subtype` is no help here, because it is `success` even after a provider's error. */
  #failureIn(result: unknown): TurnEnd | undefined {
    const reason = textAt(result, 'terminal_reason') || 'completed';
    if (at(result, 'is_error') !== true && reason === 'completed') return undefined;
    const errorText = textAt(result, 'result') || listAt(result, 'errors').join('; ');
    const message = at(result, 'is_error') && errorText ? errorText : `its turn ended with ${reason}`;
    if (reason === 'max_turns') {
      return { type: 'failure', reason: 'max_iterations', error: `${this.#agent.name}: ${message}` };
    }
    const status = numberAt(result, 'api_error_status');
    return providerFailure(this.#agent, { message, status, ...(status === 429 && this.#rateLimit) }, LOGIN_ADVICE);
  }

  #finishIfDone(): void {
    if (!this.#result || !this.#idle || this.#backgroundTasks > 0 || this.#steers.size > 0) return;
    // The streamed text comes first, because `result` holds only the last message, and only the last part of a long
    // one.
    const text = this.#reporter.answer() || textAt(this.#result, 'result');
    this.#finish({ type: 'answer', text: at(this.#result, 'local_command') ? '' : text });
  }
}

/** Reads the model's messages and the tools' results. A message normally arrives twice: as a stream, and then whole. */
class ClaudeMessageReader {
  readonly #reporter: TurnReporter;
  readonly #usage: ClaudeUsageTracker;
  readonly #paths = new Map<string, string[]>();
  /**
   * The ids of tool calls that continue in the background. They are kept open, so that the watchdog sees a running
   * tool.
   */
  readonly #backgrounded = new Set<string>();
  #streamedId = '';

  constructor(reporter: TurnReporter, usage: ClaudeUsageTracker) {
    this.#reporter = reporter;
    this.#usage = usage;
  }

  /** A `ping` is ignored on purpose: Claude Code sends it while the provider is stuck. */
  onStream(message: unknown): void {
    const event = at(message, 'event');
    const type = textAt(event, 'type');
    if (isFromSubagent(message)) {
      if (type === 'content_block_delta') this.#reporter.working("a subagent's output");
    } else if (type === 'message_start') {
      this.#reporter.voidMessage();
      this.#streamedId = textAt(event, 'message.id');
      this.#usage.requestStarted(at(event, 'message'));
    } else if (type === 'content_block_delta') {
      this.#onDelta(at(event, 'delta'));
    } else if (type === 'message_delta') {
      this.#endMessage(textAt(event, 'delta.stop_reason'));
      this.#usage.requestEnded(at(event, 'usage'));
    }
  }

  onAssistant(envelope: unknown): void {
    const message = at(envelope, 'message');
    // Claude Code uses this model name for its own errors and for the output of local commands.
    if (textAt(message, 'model') === '<synthetic>') return;
    const blocks = listAt(message, 'content');
    const bySubagent = isFromSubagent(envelope);
    if (bySubagent) this.#reporter.working("a subagent's message");
    else if (!this.#streamedId || textAt(message, 'id') !== this.#streamedId) this.#readUnstreamed(message);

    for (const block of blocks.filter((one) => textAt(one, 'type') === 'tool_use')) {
      const id = textAt(block, 'id');
      const name = textAt(block, 'name');
      const input = jsonAt(block, 'input');
      const effect = effectOf(name);
      if (effect === 'paths') this.#paths.set(id, pathsIn(input));
      this.#reporter.startTool({ id, name, input, effect }, { bySubagent });
    }
  }

  onUser(envelope: unknown): void {
    for (const block of listAt(envelope, 'message.content')) {
      const id = textAt(block, 'tool_use_id');
      const output = textAt(block, 'content') || textsOf(listAt(block, 'content'), 'text').join('\n');
      if (this.#backgrounded.has(id)) this.#reporter.toolOutput(id, output);
      else this.#reporter.endTool(id, { output, failed: at(block, 'is_error') === true, paths: this.#paths.get(id) });
      this.#paths.delete(id);
    }
  }

  onTaskStarted(task: unknown): void {
    if (at(task, 'is_backgrounded') === true) this.#backgrounded.add(textAt(task, 'tool_use_id'));
  }

  onTaskEnded(task: unknown): void {
    const id = textAt(task, 'tool_use_id');
    if (!this.#backgrounded.delete(id)) return;
    this.#reporter.endTool(id, { output: textAt(task, 'summary'), failed: textAt(task, 'status') === 'failed' });
  }

  #onDelta(delta: unknown): void {
    const type = textAt(delta, 'type');
    if (type === 'text_delta') this.#reporter.text(textAt(delta, 'text'));
    else if (textAt(delta, 'thinking')) this.#reporter.reasoning(textAt(delta, 'thinking'));
    else this.#reporter.working(type === 'input_json_delta' ? "a tool's arguments" : 'reasoning');
  }

  /** After a broken stream, Claude Code repeats the request without streaming. */
  #readUnstreamed(message: unknown): void {
    this.#reporter.voidMessage();
    this.#reporter.text(textsOf(listAt(message, 'content'), 'text').join(''));
    this.#endMessage(textAt(message, 'stop_reason'));
    this.#usage.requestStarted(message);
    this.#usage.requestEnded();
  }

  #endMessage(stopReason: string): void {
    if (stopReason === 'max_tokens') this.#reporter.carryMessage();
    else this.#reporter.endMessage();
  }
}

function isFromSubagent(message: unknown): boolean {
  return textAt(message, 'parent_tool_use_id') !== '';
}
