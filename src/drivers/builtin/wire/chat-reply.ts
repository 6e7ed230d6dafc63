import { isRecord, type JsonObject } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import { ChatCalls } from './chat-calls.ts';
import { ChunkMould } from './chat-mould.ts';
import { messageIn } from './http.ts';
import { amount, type Fields, fields, parsed, records, string } from './loose.ts';
import { badEnding, type ModelRequest, type Reply, type Usage, WireError } from './model.ts';
import { ThinkTags } from './think-tags.ts';

const CALLS = new Set(['tool_calls', 'function_call']);
const WHOLE = new Set(['stop', 'end_turn', 'stop_sequence', 'eos', 'eos_token', ...CALLS]);
const CUT = new Set(['length', 'max_tokens', 'model_length']);
/** In chunks that had to be parsed whole. The first ones are unlike the rest, and some servers never repeat one. */
const FIRST_MOULD = 6;
const MOULD_EVERY = 16;

/** Puts a reply together from the chunks of a chat completion. */
export class ChatReply {
  readonly #onDelta: ModelRequest['onDelta'];
  readonly #calls: ChatCalls;
  readonly #content = new ThinkTags((kind, text) => this.#say(kind, text));
  readonly #said = { text: '', reasoning: '' };
  readonly #sources: Reply['sources'] = [];
  /** OpenRouter's signed form of the reasoning. */
  readonly #details: Record<string, unknown>[] = [];
  #mould: ChunkMould | undefined;
  #chunks = 0;
  #reasoningField: string | undefined;
  #refusal = '';
  #finishReason = '';
  #usage: Usage | undefined;
  #done = false;

  constructor(onDelta: ModelRequest['onDelta']) {
    this.#onDelta = onDelta;
    this.#calls = new ChatCalls(onDelta);
  }

  get awaits(): 'content' | 'usage' | 'nothing' {
    if (this.#done) return 'nothing';
    if (!this.#finishReason) return 'content';
    return this.#usage ? 'nothing' : 'usage';
  }

  /** One event of a stream. */
  read(data: string, event?: string): void {
    const text = event === 'error' ? undefined : this.#mould?.textOf(data);
    if (text !== undefined) this.#content.feed(text);
    else if (data.startsWith('[DONE]')) this.#done = true;
    else this.#readJson(data, event);
  }

  /** The whole completion, from a server that cannot stream. Or whatever else lives at that address. */
  readDocument(body: string): void {
    const document = parsed(body);
    const { choices, error } = fields(document);
    if (!Array.isArray(choices)) throw this.#failure(error ?? document ?? body.replace(/<[^<>]*>/g, ' '), body, 200);
    this.#readChunk(fields(document), body);
    this.#done = true;
  }

  finish(): Reply {
    this.#content.end();
    const usage = this.#usage ?? {};
    const calls = this.#calls.all;
    const reason = this.#finishReason.toLowerCase() || (this.#done ? 'stop' : '');
    if (this.#refusal) throw new WireError(`the model refused: ${this.#refusal}`, { usage, hopeless: true });
    if (!WHOLE.has(reason) && !CUT.has(reason)) throw badEnding(reason, usage);
    if (CALLS.has(reason) && calls.length === 0) throw new WireError('its tool call never arrived', { usage });

    const { text, reasoning } = this.#said;
    const parts: Reply['parts'] = [];
    if (reasoning || this.#details.length > 0) {
      const details = this.#details.length > 0 ? (this.#details as JsonObject[]) : undefined;
      parts.push({ type: 'reasoning', text: reasoning, meta: { field: this.#reasoningField, details } });
    }
    if (text) parts.push({ type: 'text', text });
    return { parts: [...parts, ...calls], cut: CUT.has(reason), usage, sources: this.#sources };
  }

  #readJson(data: string, event: string | undefined): void {
    const chunk = parsed(data);
    if (event === 'error') throw this.#failure(fields(chunk).error ?? chunk ?? data, data);
    if (chunk === undefined) throw new WireError(`the server sent something other than JSON: ${oneLine(data, 100)}`);
    this.#readChunk(fields(chunk), data);
    if (++this.#chunks % MOULD_EVERY === FIRST_MOULD) this.#mould = ChunkMould.of(data);
  }

  #readChunk(chunk: Fields, json: string): void {
    if (isRecord(chunk.usage)) this.#usage = usageOf(chunk.usage);
    if (chunk.error || chunk.object === 'error') throw this.#failure(chunk.error || chunk, json);
    const choice = fields(Array.isArray(chunk.choices) && chunk.choices[0]);
    this.#readDelta(fields(choice.delta ?? choice.message));
    this.#finishReason = string(choice.finish_reason) || this.#finishReason;
  }

  #readDelta(delta: Fields): void {
    const thought = string(delta.reasoning_content || delta.reasoning);
    if (thought) {
      this.#reasoningField = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
      this.#say('reasoning', thought);
    }
    this.#content.feed(contentOf(delta.content));
    this.#refusal += string(delta.refusal);
    const pieces = records(delta.tool_calls);
    for (const piece of pieces) this.#calls.read(piece);
    // The older form, which some servers send as well as the newer, and some send empty.
    const older = fields(delta.function_call);
    if (pieces.length === 0 && (older.name || older.arguments)) this.#calls.read({ index: 0, function: older });
    for (const piece of records(delta.reasoning_details)) this.#readDetail(piece);
    for (const annotation of records(delta.annotations)) {
      const { url, title } = fields(annotation.url_citation);
      if (url) this.#sources.push({ url: string(url), title: string(title) });
    }
  }

  #readDetail(piece: Fields): void {
    const last = this.#details.at(-1);
    const key = piece.type === 'reasoning.summary' ? 'summary' : 'text';
    if (last && piece.type !== 'reasoning.encrypted' && last.type === piece.type && last.index === piece.index) {
      last[key] = string(last[key]) + string(piece[key]);
      last.signature ||= piece.signature;
    } else {
      this.#details.push({ ...piece });
    }
  }

  #say(kind: 'text' | 'reasoning', text: string): void {
    this.#said[kind] += text;
    this.#onDelta(kind, text);
  }

  #failure(error: unknown, body: string, otherwise?: number): WireError {
    const { code } = fields(error);
    const status = typeof code === 'number' && code >= 400 && code < 600 ? code : otherwise;
    return new WireError(messageIn(error), { status, body, usage: this.#usage });
  }
}

function usageOf(usage: Fields): Usage {
  return {
    input: amount(usage.prompt_tokens),
    cachedInput: amount(fields(usage.prompt_tokens_details).cached_tokens),
    output: amount(usage.completion_tokens),
    costUsd: amount(usage.cost),
  };
}

function contentOf(content: unknown): string {
  if (typeof content === 'string') return content;
  return records(content)
    .map(({ text }) => string(text))
    .join('');
}
