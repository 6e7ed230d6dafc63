import type { AgentEvent, ToolEffect } from '../../core/events.ts';
import { addNote, type TaskRecord } from '../../core/record.ts';

/** Of a message that is still streaming. A final answer comes whole, with the end of its turn. */
const LONGEST_PARTIAL_TEXT = 200_000;

/** Keeps a task's record up to date with what its agent does. */
export class Tally {
  readonly #record: TaskRecord;
  readonly #openCalls = new Map<string, ToolEffect>();
  /** The message that is streaming, and the last one before it. */
  #message = '';
  #finished: string;

  constructor(record: TaskRecord) {
    this.#record = record;
    this.#finished = record.text;
  }

  observe(event: AgentEvent): void {
    const record = this.#record;
    switch (event.type) {
      case 'text':
        if (this.#message === '') this.#show(event.text.trimStart().slice(0, LONGEST_PARTIAL_TEXT));
        else if (this.#message.length < LONGEST_PARTIAL_TEXT) this.#show(this.#message + event.text);
        break;
      case 'text_void':
        this.#show('');
        break;
      case 'tool_start':
        record.toolCalls = (record.toolCalls ?? 0) + 1;
        this.#openCalls.set(event.id, event.effect);
        this.endMessage();
        break;
      case 'tool_end':
        if (event.failed) this.#countFailure(this.#openCalls.get(event.id));
        this.#openCalls.delete(event.id);
        break;
      case 'message_end':
        this.endMessage();
        break;
      case 'warning':
        addNote(record.warnings, event.text);
        break;
      case 'denied':
        addNote(record.denied, event.text);
        break;
    }
  }

  endMessage(): void {
    this.#finished = this.#record.text;
    this.#message = '';
  }

  #countFailure(effect: ToolEffect | undefined): void {
    if (effect !== 'none' && effect !== 'paths') return;
    this.#record.failedCalls ??= { edits: 0, others: 0 };
    this.#record.failedCalls[effect === 'paths' ? 'edits' : 'others']++;
  }

  #show(message: string): void {
    this.#message = message;
    if (!this.#record.answered) this.#record.text = message || this.#finished;
  }
}
