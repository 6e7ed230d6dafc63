import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import { paragraphs } from '../../core/prompts.ts';
import { at, listAt, numberAt, textAt } from '../shared/fields.ts';
import { type ProviderErrorReport, providerFailure } from '../shared/provider-failure.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { type BackgroundTask, backgroundWork, patienceMs, questionAbout, readReply } from './background.ts';
import type { ClaudeControlChannel } from './control.ts';
import { ClaudeMessageReader } from './messages.ts';
import type { ClaudeUsageTracker } from './usage.ts';

export const LOGIN_ADVICE = 'Run "claude auth login", or set ANTHROPIC_API_KEY.';

/** What a turn uses of its session. */
interface TurnSession {
  context: DriverContext;
  control: ClaudeControlChannel;
  usage: ClaudeUsageTracker;
  /** Sends a user message, and returns its id. */
  send(text: string): string;
}

/**
 * Reads Claude Code's messages during one of errand's turns, and decides when that turn is over. Background work and
 * late steers make Claude Code take several turns of its own, each with a `result` message.
 */
export class ClaudeTurn {
  readonly #session: TurnSession;
  readonly #reporter: TurnReporter;
  readonly #messages: ClaudeMessageReader;
  readonly #finish: (end: TurnEnd) => void;
  /** The steers that Claude Code has not yet passed to the model, by message id. */
  readonly #steers = new Map<string, () => void>();
  /** The last successful `result`. It is cleared when Claude Code begins another turn. */
  #result: unknown;
  #background: BackgroundTask[] = [];
  #questionTimer: NodeJS.Timeout | undefined;
  /** The answer that the agent had given when it was asked about its background commands. */
  #answerBeforeQuestion = '';
  /** The reply to that question, if a `Stop` hook has made the agent say more after it. */
  #replyBeforeHook: string | undefined;
  #hasPrompt = false;
  #idle = true;
  #rateLimit: Pick<ProviderErrorReport, 'outOfQuota' | 'resetsAt'> = {};

  constructor(session: TurnSession, reporter: TurnReporter, finish: (end: TurnEnd) => void) {
    this.#session = session;
    this.#reporter = reporter;
    this.#messages = new ClaudeMessageReader(reporter, session.usage, session.control.refusedCalls);
    this.#finish = (end) => {
      this.#dropResult();
      finish(end);
    };
  }

  /** Resolves when the message with this id reaches the model. The turn does not end before that. */
  steerDelivered(id: string): Promise<void> {
    return new Promise((resolve) => this.#steers.set(id, resolve));
  }

  /** Ends the turn for a fault that Claude Code itself would work around. */
  fail(error: string): void {
    this.#finish({ type: 'failure', reason: 'provider_error', error });
  }

  /**
   * `tool_progress` and `keep_alive` are ignored on purpose: Claude Code sends these heartbeats even when it is stuck.
   */
  receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'stream_event') this.#messages.onStream(message);
    else if (type === 'assistant') this.#messages.onAssistant(message);
    else if (type === 'user' && at(message, 'isReplay')) this.#onDelivered(textAt(message, 'uuid'));
    else if (type === 'user' && isStopHookFeedback(message)) this.#onStopHook();
    else if (type === 'user') this.#messages.onUser(message);
    else if (type === 'rate_limit_event') this.#onRateLimit(at(message, 'rate_limit_info'));
    else if (type === 'system') this.#onSystem(message);
    else if (type === 'result') this.#onResult(message);
  }

  #onSystem(message: unknown): void {
    switch (textAt(message, 'subtype')) {
      case 'init':
        this.#dropResult();
        break;
      case 'session_state_changed':
        this.#idle = textAt(message, 'state') === 'idle';
        this.#finishIfDone();
        break;
      case 'background_tasks_changed':
        this.#onBackgroundChanged(backgroundWork(listAt(message, 'tasks')));
        break;
      case 'task_updated':
        this.#messages.onTaskUpdated(message);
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
      case 'permission_denied':
        this.#messages.onRefused(textAt(message, 'tool_use_id'), textAt(message, 'message'), 'permissions');
    }
  }

  #onBackgroundChanged(tasks: BackgroundTask[]): void {
    const idsOf = (list: BackgroundTask[]) =>
      list
        .map(({ id }) => id)
        .sort()
        .join();
    // When background work ends, Claude Code takes another turn, so the result so far is not the final one.
    if (idsOf(tasks) !== idsOf(this.#background)) this.#dropResult();
    this.#background = tasks;
  }

  #onStopHook(): void {
    if (this.#messages.isAside) this.#replyBeforeHook ??= this.#messages.lastText;
    else this.#reporter.keepAnswer();
  }

  #onRetry(notice: unknown): void {
    const status = numberAt(notice, 'error_status');
    const attempt = numberAt(notice, 'attempt') ?? 1;
    const message = `${textAt(notice, 'error') || 'error'}${status ? ` (HTTP ${status})` : ''}`;
    this.#reporter.retry(message);
    // The first retry may renew an expired login. After that, Claude Code would retry in vain for three minutes.
    if (status === 401 && attempt > 1)
      this.#finish(providerFailure(this.#session.context.agent, { message, status }, LOGIN_ADVICE));
  }

  #onRateLimit(limit: unknown): void {
    const seconds = numberAt(limit, 'resetsAt');
    const rejected = textAt(limit, 'status') === 'rejected';
    this.#rateLimit = rejected ? { outOfQuota: true, resetsAt: seconds && seconds * 1000 } : {};
  }

  #onDelivered(id: string): void {
    this.#hasPrompt = true;
    const resolve = this.#steers.get(id);
    if (!resolve) return;
    this.#steers.delete(id);
    this.#dropResult();
    resolve();
  }

  #onResult(result: unknown): void {
    // On a resume, Claude Code first takes an empty turn for any background command that the last run left unfinished.
    if (!this.#hasPrompt && textAt(result, 'origin.kind') === 'task-notification') return;
    const failure = this.#failureIn(result);
    if (failure) {
      this.#finish(failure);
      return;
    }
    this.#reporter.endMessage({ aside: this.#messages.isAside });
    if (this.#messages.isAside) {
      this.#onReply((this.#replyBeforeHook ?? textAt(result, 'result')).trim());
      return;
    }
    // A report must outlast the turn that the end of a background command starts.
    if (this.#background.length > 0) this.#reporter.keepAnswer({ onlyReport: true });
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
      return { type: 'failure', reason: 'max_iterations', error: `${this.#session.context.agent.name}: ${message}` };
    }
    const status = numberAt(result, 'api_error_status');
    const quota =
      this.#messages.lastError === 'billing_error' ? { outOfQuota: true } : status === 429 && this.#rateLimit;
    return providerFailure(this.#session.context.agent, { message, status, ...quota }, LOGIN_ADVICE);
  }

  #dropResult(): void {
    this.#result = undefined;
    clearTimeout(this.#questionTimer);
  }

  #finishIfDone(): void {
    if (!this.#result || !this.#idle || this.#steers.size > 0) return;
    // The streamed text comes first, because `result` holds only the last message, and only the last part of a long
    // one.
    const text = this.#reporter.answer() || textAt(this.#result, 'result');
    if (this.#background.length === 0) {
      this.#finish({ type: 'answer', text: at(this.#result, 'local_command') ? '' : text });
    } else if (this.#background.every(({ isCommand }) => isCommand)) {
      clearTimeout(this.#questionTimer);
      const patience = patienceMs(text, this.#session.context.spec.settings);
      this.#questionTimer = setTimeout(() => this.#askAboutCommands(text), patience).unref();
    }
  }

  #askAboutCommands(answer: string): void {
    if (this.#session.context.signal.aborted || this.#steers.size > 0) return;
    this.#answerBeforeQuestion = answer;
    this.#replyBeforeHook = undefined;
    this.#steers.set(this.#session.send(questionAbout(this.#background)), () => {
      this.#messages.isAside = true;
    });
  }

  /** If the agent is waiting, the end of a command starts its next turn, and the watchdog bounds the wait. */
  #onReply(reply: string): void {
    this.#messages.isAside = false;
    const meaning = readReply(reply);
    if (meaning === 'waiting' || this.#steers.size > 0) return;
    const before = this.#answerBeforeQuestion;
    void this.#stopCommandsAndFinish(paragraphs(before, meaning === 'more' && !before.includes(reply) && reply));
  }

  /** The commands are stopped now, so that a check neither relies on the agent's server nor finds its port taken. */
  async #stopCommandsAndFinish(answer: string): Promise<void> {
    const { context, control } = this.#session;
    const commands = this.#background;
    for (const { description } of commands) {
      const text = `${context.agent.name} left a background command running, which was ended: ${description}`;
      this.#reporter.emit({ type: 'warning', text });
    }
    await Promise.all(commands.map(({ id }) => control.stopTask(id)));
    this.#finish({ type: 'answer', text: answer });
  }
}

/** A `Stop` hook of the user's makes the agent go on after its answer. Older versions mark that only in the text. */
function isStopHookFeedback(message: unknown): boolean {
  if (textAt(message, 'parent_tool_use_id') || at(message, 'isSynthetic') !== true) return false;
  const [block] = listAt(message, 'message.content');
  return textAt(message, 'hook_feedback.event') === 'Stop' || textAt(block, 'text').startsWith('Stop hook feedback');
}
