import { setTimeout as sleep } from 'node:timers/promises';
import type { CancelNotification, PromptRequest, StopReason } from '@agentclientprotocol/sdk';
import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, enumAt, textAt } from '../shared/fields.ts';
import { type JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import { asPlainText, type Prompt } from '../shared/program-conversation.ts';
import { providerFailure } from '../shared/provider-failure.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import type { Dialect, SessionRecord } from './dialects/dialect.ts';
import type { AcpLogin } from './login.ts';
import { AcpToolCalls, type NamedCall } from './tool-calls.ts';
import { AcpUpdateReader } from './updates.ts';
import type { AcpUsageTracker } from './usage.ts';

const CUT_SHORT = 'its reply was cut off at the limit on tokens';
const FILTERED = "its reply was stopped by the provider's content filter";
const BROKEN_OFF = 'its reply broke off at every attempt';
const LOOK_FOR_CALLS_EVERY_MS = 200;

export interface OpenSession {
  id: string;
  agent: Agent;
  rpc: JsonRpcClient;
  dialect: Dialect;
  usage: AcpUsageTracker;
  login: AcpLogin;
  hasExited(): boolean;
}

/** One of errand's turns with an ACP agent: a prompt, and a further prompt whenever steers had to wait for its end. */
export class AcpTurn {
  readonly tools: AcpToolCalls;
  readonly updates: AcpUpdateReader;
  readonly #session: OpenSession;
  readonly #reporter: TurnReporter;
  readonly #waitingSteers: { text: string; delivered(): void }[] = [];
  readonly #joinedPrompts: Promise<unknown>[] = [];
  /** What the agent says while this is set is its reply to a slash command, and not the model's text. */
  isRunningCommand = false;
  /** How many requests for permission have no answer yet. The agent may not have reported their calls. */
  openRequests = 0;
  #prompting = false;
  #cancelled = false;
  #followsCancel = false;

  constructor(session: OpenSession, reporter: TurnReporter) {
    this.#session = session;
    this.#reporter = reporter;
    this.tools = new AcpToolCalls(reporter, session.dialect, (call) => void this.reportDenial(call));
    this.updates = new AcpUpdateReader(reporter, this.tools, session.dialect);
  }

  async run(first: Prompt): Promise<TurnEnd> {
    let prompt = first;
    while (true) {
      const { response, error } = await this.#prompt(prompt);
      const record = await this.#session.usage.onPromptResponse(response);
      const end = this.#endOf(response, error, record);
      // A prompt that errand cancelled to make room for a steer has not really failed.
      const failed = end.type !== 'answer' && !this.#cancelled;
      if (failed || this.#waitingSteers.length === 0) return end;
      const { pauseAfterCancelMs } = this.#session.dialect;
      if (this.#cancelled && pauseAfterCancelMs) await sleep(pauseAfterCancelMs);
      const steers = this.#waitingSteers.splice(0);
      for (const steer of steers) steer.delivered();
      prompt = { text: asPlainText(steers.map((steer) => steer.text).join('\n\n')), images: [] };
    }
  }

  async steer(text: string): Promise<boolean> {
    const { addToResultCommand } = this.#session.dialect;
    // A request may wait long for a person, and a cancel after it would cut off the call that they have just approved.
    if (addToResultCommand && this.openRequests > 0) {
      await this.#runCommand(`${addToResultCommand} ${text}`);
      return true;
    }
    if (this.#session.dialect.steering === 'join' && this.#prompting) {
      const sentAt = Date.now();
      const joined = this.#send(asPlainText(text));
      this.#joinedPrompts.push(joined.catch(() => undefined));
      // The response to a joined prompt comes only when the whole turn ends. The agent's record shows the delivery
      // sooner.
      await Promise.race([joined, this.#session.usage.steerDelivered(sentAt)]);
      return true;
    }
    await new Promise<void>((delivered) => {
      this.#waitingSteers.push({ text, delivered });
      if (this.#session.dialect.steering === 'cancel') void this.#cancelBetweenCalls();
    });
    return true;
  }

  /**
   * Hermes never takes another prompt after a cancel that comes while it handles a call. It reports neither a call's
   * hooks nor the end of an edit, so only its record tells. It also needs a moment after it has recorded a result.
   */
  async #cancelBetweenCalls(): Promise<void> {
    const { usage, hasExited } = this.#session;
    let wasInCall = false;
    while (this.#waitingSteers.length > 0 && this.#prompting && !this.#cancelled && !hasExited()) {
      const isInCall = this.tools.isAnyRunning || (await usage.readRecord())?.hasOpenCalls === true;
      if (!isInCall && !wasInCall) this.cancelIfSteerWaits();
      wasInCall = isInCall;
      await sleep(LOOK_FOR_CALLS_EVERY_MS, undefined, { ref: false });
    }
  }

  async #runCommand(command: string): Promise<void> {
    this.isRunningCommand = true;
    try {
      await this.#send(command);
    } finally {
      this.isRunningCommand = false;
    }
  }

  /**
   * Cancels the prompt, for an agent that is steered that way. A cancel would kill a running tool, so it waits until
   * none runs.
   */
  cancelIfSteerWaits(): void {
    const { id, rpc, dialect } = this.#session;
    if (dialect.steering !== 'cancel' || this.#waitingSteers.length === 0) return;
    if (!this.#prompting || this.#cancelled || this.tools.isAnyRunning || this.openRequests > 0) return;
    this.#cancelled = true;
    rpc.notify('session/cancel', { sessionId: id } satisfies CancelNotification);
  }

  /** Finds a call's arguments in the agent's record, and words the call for a person: its command, or its tool. */
  async describe({ id, name, title }: NamedCall): Promise<{ args: unknown; text: string }> {
    const args = (await this.#session.usage.readRecord())?.argumentsOf?.(id);
    const fromArguments = textAt(args, 'command') || `${name} ${textAt(args, 'file_path')}`.trim();
    return { args, text: args || !title ? fromArguments : title };
  }

  /** Lists in `denied` a call that a "deny" rule of the user's has stopped. */
  async reportDenial(call: NamedCall, rule = 'a rule'): Promise<void> {
    const { text } = await this.describe(call);
    const source = `${oneLine(rule, 200)} in ${this.#session.agent.name}'s own settings`;
    this.#reporter.emit({ type: 'denied', text: `"${oneLine(text, 200)}" is forbidden by ${source}.` });
  }

  async #prompt({ text, images }: Prompt): Promise<{ response?: unknown; error?: JsonRpcError }> {
    this.#prompting = true;
    this.#followsCancel = this.#cancelled;
    this.#cancelled = false;
    this.updates.beginPrompt();
    try {
      // Some agents open a session for anyone, and ask for a login only when they get a prompt.
      const response = await this.#session.login.whenAsked(() => this.#send(text, images));
      while (this.#joinedPrompts.length > 0) await this.#joinedPrompts.shift();
      return { response };
    } catch (error) {
      if (error instanceof JsonRpcError) return { error };
      throw error;
    } finally {
      this.#prompting = false;
    }
  }

  #send(text: string, images: Prompt['images'] = []): Promise<unknown> {
    const blocks = images.map(
      ({ mediaType, base64 }) => ({ type: 'image', mimeType: mediaType, data: base64 }) as const,
    );
    const request: PromptRequest = { sessionId: this.#session.id, prompt: [{ type: 'text', text }, ...blocks] };
    return this.#session.rpc.call('session/prompt', request);
  }

  #endOf(response: unknown, error: JsonRpcError | undefined, record: SessionRecord | undefined): TurnEnd {
    const { agent, dialect, login } = this.#session;
    const recorded = record?.lastResponse;
    const advice = `${dialect.loginAdvice} ${login.advice}`.trim();
    const fail = (message: string, status?: number) => providerFailure(agent, { message, status }, advice);
    if (error) return fail(error.message, recorded?.errorStatus ?? error.code);

    const noticedError = this.updates.settleNotices(recorded?.text);
    if (noticedError) return fail(noticedError, recorded?.errorStatus);
    if (recorded?.filtered) return fail(FILTERED);

    const reason = enumAt<StopReason>(response, 'stopReason');
    if (reason === 'max_turn_requests') {
      const error = `${agent.name} stopped at its own limit on turns, or because it saw itself in a loop.`;
      return { type: 'failure', reason: 'max_iterations', error };
    }
    if (reason === 'max_tokens' || recorded?.truncated) return fail(CUT_SHORT);
    if (reason !== 'end_turn') {
      this.#reporter.endMessage({ aside: true });
      return fail(`its turn ended with "${reason}"`);
    }
    if (dialect.hidesBrokenStreams && this.updates.retrying && this.#reporter.hasOpenMessage) return fail(BROKEN_OFF);
    if (recorded) this.#reporter.correctMessage(recorded.text);
    if (this.#followsCancel && record?.lastAnswer) this.#reporter.correctMessage(record.lastAnswer);
    const text = this.updates.answer(record?.firstAnswer);
    if (!dialect.hidesFailures || at(response, 'usage')) return { type: 'answer', text };
    return fail(recorded?.error ?? text, recorded?.errorStatus);
  }
}
