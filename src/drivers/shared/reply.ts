import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import type { AgentEvent, ToolEffect } from '../../core/events.ts';
import type { Json } from '../../core/json.ts';
import { REFUSED_GIT_WRITE } from '../../core/refused-git.ts';
import { clipMiddle, oneLine, plural } from '../../core/text.ts';
import { BoundedText } from './bounded-text.ts';
import { FinalAnswer } from './final-answer.ts';

/** Far more than a transcript keeps, so that this cut never splits a secret that must still be redacted. */
const TOOL_OUTPUT_KEPT = 500_000;
/** How a command fails when the sandbox stops a write. */
const BLOCKED_WRITE = /^.*read-only file system.*$/im;

export interface ToolStart {
  id: string;
  name: string;
  input: Json;
  effect: ToolEffect;
}

/** What an agent program says and does in one turn. It emits the events, and works out the final answer. */
export class Reply {
  readonly #context: DriverContext;
  readonly #openTools = new Map<string, ToolEffect>();
  #answer = new FinalAnswer();
  /** The earlier parts of a message that ran into the output limit. */
  #carried = '';
  #message: BoundedText | undefined;
  #retries = 0;
  #lastRetry = '';
  #closed = false;

  constructor(context: DriverContext) {
    this.#context = context;
  }

  /** Whether a message has begun and not ended. */
  get speaking(): boolean {
    return this.#message !== undefined;
  }

  /** Events that come after the turn are dropped, so that they cannot count for the next. */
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

  /** The program says that it is making its request again. */
  retry(why: string): void {
    this.voidMessage();
    this.#retries++;
    this.#lastRetry = oneLine(why, 300);
    this.emit({ type: 'retry', text: this.#lastRetry });
  }

  /** The message so far is void, because its request is made again. */
  voidMessage(): void {
    if (this.#message) this.emit({ type: 'text_void' });
    this.#message = undefined;
  }

  /** The program's own record has the message as `text`. If the stream had more before that, it was a failed attempt. */
  correctMessage(text: string): void {
    const streamed = String(this.#message ?? '').trim();
    if (!text.trim() || streamed === text.trim() || !streamed.endsWith(text.trim())) return;
    this.voidMessage();
    this.text(text);
  }

  /** The message ran into the output limit, and the next text continues it. */
  carryMessage(): void {
    this.#carried = this.#takeMessage();
  }

  /** A message that is an `aside` stays in the transcript but is no answer. */
  endMessage({ aside = false } = {}): void {
    const message = this.#takeMessage().trim();
    if (message && !aside) this.#answer.add(message);
  }

  /** Whatever was said before a tool call was narration. A subagent's call says nothing of the agent's own text. */
  startTool(tool: ToolStart, { bySubagent = false } = {}): void {
    if (this.#openTools.has(tool.id)) return;
    if (!bySubagent) {
      this.endMessage({ aside: true });
      this.#answer = new FinalAnswer();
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
    const line = access === 'full' ? undefined : (BLOCKED_WRITE.exec(output) ?? REFUSED_GIT_WRITE.exec(output))?.[0];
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
