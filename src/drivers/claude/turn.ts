import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, listAt, numberAt, textAt } from '../shared/fields.ts';
import { type ProviderTrouble, providerFailure } from '../shared/provider-failure.ts';
import type { Reply } from '../shared/reply.ts';
import { Messages } from './messages.ts';
import type { Spending } from './spending.ts';

export const LOGIN = 'Run "claude auth login", or set ANTHROPIC_API_KEY.';

/** One of errand's turns. Background work and late steers make Claude Code take several, each with its own `result`. */
export class ClaudeTurn {
  readonly #agent: Agent;
  readonly #reply: Reply;
  readonly #messages: Messages;
  readonly #finish: (end: TurnEnd) => void;
  /** Steers that Claude Code has not taken up yet, by message id. */
  readonly #steers = new Map<string, () => void>();
  /** The last successful result, until a further turn begins. */
  #result: unknown;
  #backgroundTasks = 0;
  #idle = true;
  #limit: Pick<ProviderTrouble, 'outOfQuota' | 'resetsAt'> = {};

  constructor(agent: Agent, reply: Reply, spending: Spending, finish: (end: TurnEnd) => void) {
    this.#agent = agent;
    this.#reply = reply;
    this.#messages = new Messages(reply, spending);
    this.#finish = finish;
  }

  /** Resolves when the message with this id reaches the model. The turn does not end before that. */
  expect(id: string): Promise<void> {
    return new Promise((resolve) => this.#steers.set(id, resolve));
  }

  /** `tool_progress` and `keep_alive` are not among these: they are heartbeats, sent while stuck too. */
  receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'stream_event') this.#messages.onStream(message);
    else if (type === 'assistant') this.#messages.onAssistant(message);
    else if (type === 'user' && at(message, 'isReplay')) this.#delivered(textAt(message, 'uuid'));
    else if (type === 'user') this.#messages.onUser(message);
    else if (type === 'rate_limit_event') this.#onLimit(at(message, 'rate_limit_info'));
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
        // The end of background work starts a further turn, so the result so far was an interim one.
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
        if (textAt(message, 'status') === 'compacting') this.#reply.emit({ type: 'compaction', state: 'started' });
        if (textAt(message, 'compact_result') === 'failed') this.#reply.emit({ type: 'compaction', state: 'ended' });
        break;
      case 'compact_boundary':
        this.#reply.emit({ type: 'compaction', state: 'ended' });
        break;
      case 'permission_denied': {
        const why = oneLine(textAt(message, 'message'), 200);
        const text = `${textAt(message, 'tool_name')}: ${why} See "permissions" in Claude Code's own settings.`;
        this.#reply.emit({ type: 'denied', text });
      }
    }
  }

  #onRetry(notice: unknown): void {
    const status = numberAt(notice, 'error_status');
    const attempt = numberAt(notice, 'attempt') ?? 1;
    const message = `${textAt(notice, 'error') || 'error'}${status ? ` (HTTP ${status})` : ''}`;
    this.#reply.retry(message);
    // One retry may renew an expired login. Left alone, it would try for three minutes.
    if (status === 401 && attempt > 1) this.#finish(providerFailure(this.#agent, { message, status }, LOGIN));
  }

  #onLimit(limit: unknown): void {
    const seconds = numberAt(limit, 'resetsAt');
    const rejected = textAt(limit, 'status') === 'rejected';
    this.#limit = rejected ? { outOfQuota: true, resetsAt: seconds && seconds * 1000 } : {};
  }

  #delivered(id: string): void {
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
    this.#reply.endMessage();
    this.#result = result;
    this.#finishIfDone();
  }

  /** `subtype` says `success` for a provider's error too. */
  #failureIn(result: unknown): TurnEnd | undefined {
    const reason = textAt(result, 'terminal_reason') || 'completed';
    if (at(result, 'is_error') !== true && reason === 'completed') return undefined;
    const said = at(result, 'is_error') ? textAt(result, 'result') || listAt(result, 'errors').join('; ') : '';
    const message = said || `its turn ended with ${reason}`;
    if (reason === 'max_turns') {
      return { type: 'failure', reason: 'max_iterations', error: `${this.#agent.name}: ${message}` };
    }
    const status = numberAt(result, 'api_error_status');
    return providerFailure(this.#agent, { message, status, ...(status === 429 && this.#limit) }, LOGIN);
  }

  #finishIfDone(): void {
    if (!this.#result || !this.#idle || this.#backgroundTasks > 0 || this.#steers.size > 0) return;
    // `result` holds only the last part of a long answer, and only the last of several messages.
    const text = this.#reply.answer() || textAt(this.#result, 'result');
    this.#finish({ type: 'answer', text: at(this.#result, 'local_command') ? '' : text });
  }
}
