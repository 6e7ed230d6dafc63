import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import type { AgentEvent, ToolEffect } from '../../core/events.ts';
import type { Json } from '../../core/json.ts';
import { clipMiddle, oneLine, plural } from '../../core/text.ts';
import { RefusalWatcher } from '../../tools/refusals/watcher.ts';
import { BoundedText } from './bounded-text.ts';
import { textAt } from './fields.ts';

/**
 * In characters. A transcript keeps far less, so this cut cannot leave half of an unredacted secret in the part that is
 * kept.
 */
const TOOL_OUTPUT_KEPT = 500_000;

/** A one-line message of up to this many characters is a remark. Any other message is a report. */
const LONGEST_REMARK = 200;

export interface ToolStart {
  id: string;
  name: string;
  input: Json;
  effect: ToolEffect;
}

/**
 * A driver tells this what the agent program says and does in one turn. It emits the matching events, and works out the
 * final answer.
 */
export class TurnReporter {
  /** A driver sets this if the program runs its commands in a sandbox of its own, and not in errand's. */
  inOwnSandbox = false;
  readonly #context: DriverContext;
  readonly #openTools = new Map<string, ToolStart & { startedAt: number }>();
  readonly #refusals: RefusalWatcher;
  #refusalsNoted = Promise.resolve();
  #answer = new AnswerPicker();
  /** The answers that the agent gave before it was made to go on. */
  #keptAnswer = '';
  /** The earlier parts of a message that was cut off by the output limit and is being continued. */
  #carried = '';
  #message: BoundedText | undefined;
  #retries = 0;
  #lastRetry = '';
  #closed = false;

  constructor(context: DriverContext) {
    this.#context = context;
    this.#refusals = new RefusalWatcher(context);
  }

  /** Whether a message has begun and not ended. */
  get hasOpenMessage(): boolean {
    return this.#message !== undefined;
  }

  /** Events that arrive after the turn has ended are dropped, so that they cannot count towards the next turn. */
  emit(event: AgentEvent): void {
    if (!this.#closed) this.#context.emit(event);
  }

  working(what: string): void {
    this.emit({ type: 'working', what });
  }

  reasoning(text: string): void {
    if (text) this.emit({ type: 'reasoning', text });
  }

  text(text: string): void {
    if (!text) return;
    this.#message ??= new BoundedText();
    this.emit(this.#message.overflowing ? { type: 'working', what: 'text' } : { type: 'text', text });
    this.#message.add(text);
  }

  /** Records that the program is retrying a request to its model. */
  retry(why: string): void {
    this.voidMessage();
    this.#retries++;
    this.#lastRetry = oneLine(why, 300);
    this.emit({ type: 'retry', text: this.#lastRetry });
  }

  /** Discards the open message, because the request that produced it is being made again. */
  voidMessage(): void {
    if (this.#message) this.emit({ type: 'text_void' });
    this.#message = undefined;
  }

  /**
   * Corrects the open message to `text`, which comes from the program's own record of the conversation. Anything that
   * was streamed before that text came from a failed request.
   */
  correctMessage(text: string): void {
    const streamed = String(this.#message ?? '').trim();
    if (!text.trim() || streamed === text.trim() || !streamed.endsWith(text.trim())) return;
    this.voidMessage();
    this.text(text);
  }

  /** Records that the open message was cut off by the output limit, and that the next text continues it. */
  carryMessage(): void {
    this.#carried = this.#takeMessage();
  }

  /** Ends the open message. An `aside` stays in the transcript, but cannot be the answer. */
  endMessage({ aside = false } = {}): void {
    const message = this.#takeMessage().trim();
    if (message && !aside) this.#answer.add(message);
  }

  /**
   * Keeps the answer so far over later tool calls. Call it when the agent has finished and is made to go on, as by a
   * user's Stop hook. What it then says is added, unless that is a report at least as long, which takes its place.
   */
  keepAnswer({ onlyReport = false } = {}): void {
    this.endMessage();
    const text = this.#answer.toString();
    if (!text || (onlyReport && !isReport(text))) return;
    this.#keptAnswer = joinAnswers(this.#keptAnswer, text);
    this.#answer = new AnswerPicker();
  }

  /**
   * Text that came before a tool call is narration, so the search for the answer starts again. A call by one of the
   * program's own subagents leaves the agent's text alone.
   */
  startTool(tool: ToolStart, { bySubagent = false } = {}): void {
    if (this.#openTools.has(tool.id)) return;
    if (!bySubagent) {
      this.endMessage({ aside: true });
      this.#answer = new AnswerPicker();
    }
    this.#openTools.set(tool.id, { ...tool, startedAt: Date.now() });
    this.emit({ type: 'tool_start', ...tool });
  }

  /** For a call that errand learns of only afterwards. The agent may have gone on, so its text is left alone. */
  reportEndedTool(tool: ToolStart, result: { output: string; failed: boolean }): void {
    this.startTool(tool, { bySubagent: true });
    this.endTool(tool.id, result);
  }

  toolOutput(id: string, text: string): void {
    if (text && this.#openTools.has(id)) this.emit({ type: 'tool_output', id, text: clip(text) });
  }

  endTool(id: string, result: { output: string; failed: boolean; paths?: string[] }): void {
    const tool = this.#openTools.get(id);
    if (!tool) return;
    const { effect } = tool;
    this.#openTools.delete(id);
    const output = clip(result.output);
    const paths = effect === 'paths' && !result.failed ? result.paths : undefined;
    this.emit({ type: 'tool_end', id, output, failed: result.failed, ...(paths && { paths }) });
    if (effect === 'any') this.#noteRefusal(tool, output, result.failed);
  }

  answer(): string {
    this.endMessage();
    return joinAnswers(this.#keptAnswer, this.#answer.toString());
  }

  close(end: TurnEnd): void {
    if (end.type === 'answer') {
      for (const id of this.#openTools.keys()) this.endTool(id, { output: 'No result was reported.', failed: false });
    }
    if (end.type === 'answer' && this.#retries > 0) {
      const text = `${this.#context.agent.name} had to retry ${plural(this.#retries, 'request')}: ${this.#lastRetry}`;
      this.emit({ type: 'warning', text });
    }
    this.#closed = true;
  }

  /** Resolves once every command that has ended has been checked for a refusal by the sandbox. */
  settled(): Promise<void> {
    return this.#refusalsNoted;
  }

  #takeMessage(): string {
    const message = this.#carried + (this.#message ?? '');
    if (this.#message) this.emit({ type: 'message_end' });
    this.#carried = '';
    this.#message = undefined;
    return message;
  }

  #noteRefusal({ input, startedAt }: ToolStart & { startedAt: number }, output: string, failed: boolean): void {
    const command = textAt(input, 'command') || textAt(input, 'title') || undefined;
    this.#refusalsNoted = this.#refusalsNoted.then(async () => {
      const { inOwnSandbox } = this;
      const refusal = await this.#refusals.refusalOf({ command, output, failed, startedAt, inOwnSandbox });
      if (refusal) this.#context.emit({ type: 'denied', text: refusal.message });
    });
  }
}

export function isReport(message: string): boolean {
  return message.length > LONGEST_REMARK || message.includes('\n');
}

function joinAnswers(earlier: string, later: string): string {
  if (!earlier || (isReport(later) && later.length >= earlier.length)) return later;
  if (!later || earlier.endsWith(later)) return earlier;
  const joined = new BoundedText();
  joined.add(`${earlier}\n\n${later}`);
  return joined.toString();
}

function clip(output: string): string {
  return clipMiddle(output, TOOL_OUTPUT_KEPT);
}

/**
 * Picks the answer from the messages since the last tool call. The answer is the last message, unless an earlier one is
 * a longer report. Agents often follow a report with a short sign-off, which is then added to the report instead of
 * replacing it.
 */
class AnswerPicker {
  #text = new BoundedText();
  /** The length of the report that the answer starts with, or 0 if the answer is only a remark. */
  #reportLength = 0;

  add(message: string): void {
    if (message.length < this.#reportLength) {
      this.#text.add(`\n\n${message}`);
      return;
    }
    this.#text = new BoundedText();
    this.#text.add(message);
    this.#reportLength = isReport(message) ? message.length : 0;
  }

  toString(): string {
    return this.#text.toString();
  }
}
