import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import type { AgentEvent, ToolEffect } from '../../core/events.ts';
import type { Json } from '../../core/json.ts';
import { REFUSED_GIT_WRITE } from '../../core/refused-git.ts';
import { clipMiddle, oneLine, plural } from '../../core/text.ts';
import { BoundedText } from './bounded-text.ts';

/**
 * In characters. A transcript keeps far less, so this cut cannot leave half of an unredacted secret in the part that is
 * kept.
 */
const TOOL_OUTPUT_KEPT = 500_000;
/** The line that a command prints when the sandbox stops it from writing. */
const BLOCKED_WRITE = /^.*read-only file system.*$/im;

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
  readonly #context: DriverContext;
  readonly #openTools = new Map<string, ToolEffect>();
  #answer = new AnswerPicker();
  /** The earlier parts of a message that was cut off by the output limit and is being continued. */
  #carried = '';
  #message: BoundedText | undefined;
  #retries = 0;
  #lastRetry = '';
  #closed = false;

  constructor(context: DriverContext) {
    this.#context = context;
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
   * Text that came before a tool call is narration, so the search for the answer starts again. A call by one of the
   * program's own subagents leaves the agent's text alone.
   */
  startTool(tool: ToolStart, { bySubagent = false } = {}): void {
    if (this.#openTools.has(tool.id)) return;
    if (!bySubagent) {
      this.endMessage({ aside: true });
      this.#answer = new AnswerPicker();
    }
    this.#openTools.set(tool.id, tool.effect);
    this.emit({ type: 'tool_start', ...tool });
  }

  toolOutput(id: string, text: string): void {
    if (text && this.#openTools.has(id)) this.emit({ type: 'tool_output', id, text: clip(text) });
  }

  endTool(id: string, result: { output: string; failed: boolean; paths?: string[] }): void {
    const effect = this.#openTools.get(id);
    if (!effect) return;
    this.#openTools.delete(id);
    const output = clip(result.output);
    const paths = effect === 'paths' && !result.failed ? result.paths : undefined;
    this.emit({ type: 'tool_end', id, output, failed: result.failed, ...(paths && { paths }) });
    if (effect === 'any') this.#noteBlockedWrite(output);
  }

  answer(): string {
    this.endMessage();
    return this.#answer.toString();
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

  #takeMessage(): string {
    const message = this.#carried + (this.#message ?? '');
    if (this.#message) this.emit({ type: 'message_end' });
    this.#carried = '';
    this.#message = undefined;
    return message;
  }

  #noteBlockedWrite(output: string): void {
    const { access } = this.#context.spec.settings;
    if (access === 'full') return;
    const line = (BLOCKED_WRITE.exec(output) ?? REFUSED_GIT_WRITE.exec(output))?.[0];
    if (!line) return;
    const setting = access === 'read' ? 'write' : 'full';
    this.emit({
      type: 'denied',
      text: `A command could not write: ${oneLine(line, 200)}. It needs access: ${setting}.`,
    });
  }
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
    this.#reportLength = message.length > LONGEST_REMARK || message.includes('\n') ? message.length : 0;
  }

  toString(): string {
    return this.#text.toString();
  }
}
