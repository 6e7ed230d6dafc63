import assert from 'node:assert';
import { isRecord, type JsonObject } from '../../../../core/json.ts';
import type { TextPart } from '../../conversation.ts';
import type { ModelResponse } from '../model.ts';
import { count, type OnDelta, type ReplyReader, text } from './reader.ts';

interface Event {
  error?: unknown;
  promptFeedback?: { blockReason?: unknown };
  candidates: [{ content?: { parts?: Piece[] }; finishReason?: string; groundingMetadata?: unknown }];
  usageMetadata?: Record<string, unknown>;
}

interface Piece {
  text?: unknown;
  thought?: unknown;
  thoughtSignature?: unknown;
  functionCall?: { id?: unknown; name: unknown; args: unknown; willContinue?: unknown };
}

/** Google's Gemini API. */
export class GoogleReader implements ReplyReader<Event> {
  /** This API has no last event: the usage may follow the reason for finishing. */
  readonly isOver = false;
  readonly #onDelta: OnDelta;
  readonly #provider: string;
  readonly #parts: ModelResponse['parts'] = [];
  #open: TextPart | undefined;
  #counts: Event['usageMetadata'];
  #finishReason: string | undefined;

  /** `provider` is the name under which the SDK looks for a part's signature. */
  constructor(onDelta: OnDelta, provider: 'google' | 'vertex') {
    this.#onDelta = onDelta;
    this.#provider = provider;
  }

  read({ error, promptFeedback, candidates, usageMetadata }: Event): void {
    const { content, finishReason, groundingMetadata } = candidates[0];
    assert(!error && !promptFeedback?.blockReason && !groundingMetadata);
    assert(!finishReason || finishReason === 'STOP' || finishReason === 'MAX_TOKENS');
    const pieces = content?.parts ?? [];
    for (const piece of pieces) if (!piece.functionCall) this.#readText(piece);
    for (const piece of pieces) if (piece.functionCall) this.#readCall(piece.functionCall, this.#metaOf(piece));
    this.#counts = usageMetadata ?? this.#counts;
    this.#finishReason = finishReason ?? this.#finishReason;
  }

  finish(): ModelResponse | undefined {
    const counts = this.#counts;
    if (!this.#finishReason || !counts) return;
    const usage = {
      input: count(counts.promptTokenCount ?? 0),
      cachedInput: count(counts.cachedContentTokenCount ?? 0),
      output: count(counts.candidatesTokenCount ?? 0) + count(counts.thoughtsTokenCount ?? 0),
    };
    return { parts: this.#parts, cut: this.#finishReason === 'MAX_TOKENS', usage, sources: [] };
  }

  #readText(piece: Piece): void {
    const delta = text(piece.text);
    if (delta) {
      const type = piece.thought === true ? 'reasoning' : 'text';
      if (this.#open?.type !== type) {
        this.#open = { type, text: '' };
        this.#parts.push(this.#open);
      }
      this.#open.text += delta;
      this.#onDelta(type, delta);
    }
    // The signature of an answer may come after it, in a piece with no text.
    if (this.#open && (delta || this.#open.type === 'text')) this.#open.meta = this.#metaOf(piece) ?? this.#open.meta;
  }

  #readCall({ id, name, args, willContinue }: NonNullable<Piece['functionCall']>, meta?: JsonObject): void {
    assert(isRecord(args) && !willContinue);
    const written = JSON.stringify(args);
    this.#parts.push({ type: 'call', id: text(id ?? ''), name: text(name), arguments: written, meta });
    this.#onDelta('arguments', written);
  }

  #metaOf({ thoughtSignature }: Piece): JsonObject | undefined {
    return thoughtSignature ? { [this.#provider]: { thoughtSignature: text(thoughtSignature) } } : undefined;
  }
}
