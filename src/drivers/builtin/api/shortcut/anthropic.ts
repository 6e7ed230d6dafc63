import assert from 'node:assert';
import type { ModelResponse } from '../model.ts';
import { count, type OnDelta, type ReplyReader, text } from './reader.ts';

interface Event {
  type: string;
  index: number;
  message: { content?: unknown[]; usage: Counts };
  content_block: { type: string; id: unknown; name: unknown; input?: object; caller?: { type: string } };
  delta: { type: string; stop_reason: string } & Record<'text' | 'thinking' | 'signature' | 'partial_json', unknown>;
  usage: Counts;
}

type Counts = Record<string, unknown>;

const STOP_REASONS = new Set(['end_turn', 'tool_use', 'max_tokens']);

/** Anthropic's Messages API. */
export class AnthropicReader implements ReplyReader<Event> {
  isOver = false;
  readonly #onDelta: OnDelta;
  readonly #parts: ModelResponse['parts'] = [];
  #open: ModelResponse['parts'][number] | undefined;
  #counts: Counts | undefined;
  #stopReason = '';

  constructor(onDelta: OnDelta) {
    this.#onDelta = onDelta;
  }

  read(event: Event): void {
    switch (event.type) {
      case 'message_start':
        assert(!this.#counts && !event.message.content?.length);
        this.#counts = event.message.usage;
        break;
      case 'content_block_start':
        assert(!this.#open);
        this.#open = partOf(event.content_block);
        break;
      case 'content_block_delta':
        assert(event.index === this.#parts.length);
        this.#extend(event.delta);
        break;
      case 'content_block_stop':
        assert(this.#open);
        if (this.#open.type === 'call') this.#open.arguments ||= '{}';
        this.#parts.push(this.#open);
        this.#open = undefined;
        break;
      case 'message_delta':
        assert(this.#counts);
        for (const [name, value] of Object.entries(event.usage)) this.#counts[name] = value ?? this.#counts[name];
        this.#stopReason = event.delta.stop_reason;
        break;
      case 'message_stop':
        this.isOver = true;
        break;
      default:
        assert(event.type === 'ping');
    }
  }

  finish(): ModelResponse | undefined {
    const counts = this.#counts;
    if (!this.isOver || this.#open || !counts || counts.iterations || !STOP_REASONS.has(this.#stopReason)) return;
    const cachedInput = count(counts.cache_read_input_tokens ?? 0);
    const input = count(counts.input_tokens) + count(counts.cache_creation_input_tokens ?? 0) + cachedInput;
    const usage = { input, cachedInput, output: count(counts.output_tokens) };
    return { parts: this.#parts, cut: this.#stopReason === 'max_tokens', usage, sources: [] };
  }

  #extend(delta: Event['delta']): void {
    const part = this.#open;
    assert(part);
    if (part.type === 'call') {
      const piece = text(delta.partial_json);
      part.arguments += piece;
      if (piece) this.#onDelta('arguments', piece);
    } else if (part.type === 'reasoning' && delta.type === 'signature_delta') {
      part.meta = { anthropic: { signature: text(delta.signature) } };
    } else {
      const piece = text(part.type === 'text' ? delta.text : delta.thinking);
      part.text += piece;
      if (piece) this.#onDelta(part.type, piece);
    }
  }
}

function partOf({ type, id, name, input = {}, caller }: Event['content_block']): ModelResponse['parts'][number] {
  if (type === 'text') return { type: 'text', text: '' };
  if (type === 'thinking') return { type: 'reasoning', text: '' };
  assert(type === 'tool_use' && Object.keys(input).length === 0 && (!caller || caller.type === 'direct'));
  const meta = caller && { anthropic: { caller: { type: caller.type } } };
  return { type: 'call', id: text(id), name: text(name), arguments: '', meta };
}
