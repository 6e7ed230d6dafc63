import assert from 'node:assert';
import type { TextPart } from '../../conversation.ts';
import type { ModelResponse } from '../model.ts';
import { count, type OnDelta, type ReplyReader, text } from './reader.ts';

interface Event {
  type: string;
  item: Item;
  item_id: string;
  summary_index: number;
  delta: unknown;
  response: {
    incomplete_details?: unknown;
    usage: { input_tokens: unknown; output_tokens: unknown; input_tokens_details?: { cached_tokens?: unknown } };
  };
}

type Item = Record<string, unknown>;

/** These say nothing that other events do not. */
const IGNORED = new Set([
  'response.created',
  'response.in_progress',
  'response.content_part.added',
  'response.content_part.done',
  'response.output_text.done',
  'response.function_call_arguments.done',
  'response.reasoning_summary_part.done',
  'response.reasoning_summary_text.done',
]);

/** OpenAI's Responses API. */
export class OpenAiReader implements ReplyReader<Event> {
  readonly #onDelta: OnDelta;
  readonly #parts: ModelResponse['parts'] = [];
  /** The item that is being written. */
  #item: Item | undefined;
  /** The part that its text goes into. */
  #part: TextPart | undefined;
  #response: ModelResponse | undefined;

  constructor(onDelta: OnDelta) {
    this.#onDelta = onDelta;
  }

  get isOver(): boolean {
    return this.#response !== undefined;
  }

  read(event: Event): void {
    switch (event.type) {
      case 'response.output_item.added':
        this.#begin(event.item);
        break;
      case 'response.output_text.delta':
        this.#extend('text', event);
        break;
      case 'response.reasoning_summary_part.added':
        assert(event.summary_index === 0);
        break;
      case 'response.reasoning_summary_text.delta':
        assert(event.summary_index === 0);
        this.#extend('reasoning', event);
        break;
      case 'response.function_call_arguments.delta':
        if (event.delta) this.#onDelta('arguments', text(event.delta));
        break;
      case 'response.output_item.done':
        this.#end(event.item);
        break;
      case 'response.completed':
        this.#complete(event.response);
        break;
      default:
        assert(IGNORED.has(event.type));
    }
  }

  finish(): ModelResponse | undefined {
    return this.#response;
  }

  #begin(item: Item): void {
    assert(!this.#item);
    this.#item = item;
    if (item.type === 'message') this.#part = { type: 'text', text: '' };
    else if (item.type === 'reasoning') this.#part = { type: 'reasoning', text: '' };
    // Some models wrap several calls in one, named `parallel`.
    else assert(item.type === 'function_call' && item.name !== 'parallel');
  }

  #extend(kind: TextPart['type'], { item_id, delta }: Event): void {
    assert(this.#part?.type === kind && item_id === this.#item?.id);
    this.#part.text += text(delta);
    if (delta) this.#onDelta(kind, text(delta));
  }

  #end(done: Item): void {
    assert(done.id === this.#item?.id);
    const item = { ...this.#item, ...done };
    const itemId = text(item.id);
    const part = this.#part;
    this.#item = this.#part = undefined;
    if (part?.type === 'text') {
      this.#parts.push({ ...part, meta: { openai: { itemId, phase: item.phase ? text(item.phase) : undefined } } });
    } else if (part) {
      const reasoningEncryptedContent = done.encrypted_content ? text(done.encrypted_content) : null;
      this.#parts.push({ ...part, meta: { openai: { itemId, reasoningEncryptedContent } } });
    } else {
      assert(!item.async && !item.namespace);
      const call = { id: text(item.call_id), name: text(item.name), arguments: text(item.arguments) };
      this.#parts.push({ type: 'call', ...call, meta: { openai: { itemId } } });
    }
  }

  #complete({ incomplete_details, usage: counts }: Event['response']): void {
    assert(!this.#item && !incomplete_details);
    const usage = {
      input: count(counts.input_tokens),
      cachedInput: count(counts.input_tokens_details?.cached_tokens ?? 0),
      output: count(counts.output_tokens),
    };
    this.#response = { parts: this.#parts, cut: false, usage, sources: [] };
  }
}
