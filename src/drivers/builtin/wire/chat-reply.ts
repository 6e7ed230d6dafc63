import { isRecord, type JsonObject } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import { messageIn } from './http.ts';
import { badEnding, type ModelRequest, type RawCall, type Reply, type Usage, WireError } from './model.ts';

const WHOLE = new Set(['stop', 'tool_calls', 'function_call', 'end_turn', 'stop_sequence', 'eos', 'eos_token']);
const CUT = new Set(['length', 'max_tokens', 'model_length']);

type Fields = Record<string, unknown>;

/** Puts a reply together from the chunks of a chat completion. Servers differ, so no field is taken on trust. */
export class ChatReply {
  readonly #onDelta: ModelRequest['onDelta'];
  readonly #calls: RawCall[] = [];
  readonly #callAt = new Map<unknown, RawCall>();
  readonly #sources: Reply['sources'] = [];
  /** OpenRouter's signed form of the reasoning. */
  readonly #details: Fields[] = [];
  #text = '';
  #reasoning = '';
  #reasoningField: string | undefined;
  #finishReason: string | undefined;
  #usage: Usage = {};

  constructor(onDelta: ModelRequest['onDelta']) {
    this.#onDelta = onDelta;
  }

  read(json: string): void {
    const chunk = parse(json);
    if (isRecord(chunk.usage)) this.#usage = usageOf(chunk.usage);
    if (chunk.error) {
      const { code } = fields(chunk.error);
      const status = typeof code === 'number' && code >= 400 && code < 600 ? code : undefined;
      throw new WireError(messageIn(chunk.error), { status, body: json, usage: this.#usage });
    }
    const choice = fields(Array.isArray(chunk.choices) && chunk.choices[0]);
    this.#readDelta(fields(choice.delta ?? choice.message));
    this.#finishReason = string(choice.finish_reason) || this.#finishReason;
  }

  finish(): Reply {
    const reason = this.#finishReason?.toLowerCase() ?? '';
    if (!WHOLE.has(reason) && !CUT.has(reason)) throw badEnding(reason, this.#usage);
    const parts: Reply['parts'] = [];
    if (this.#reasoning || this.#details.length > 0) {
      const details = this.#details.length > 0 ? (this.#details as JsonObject[]) : undefined;
      parts.push({ type: 'reasoning', text: this.#reasoning, meta: { field: this.#reasoningField, details } });
    }
    if (this.#text) parts.push({ type: 'text', text: this.#text });
    return { parts: [...parts, ...this.#calls], cut: CUT.has(reason), usage: this.#usage, sources: this.#sources };
  }

  #readDelta(delta: Fields): void {
    const field = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
    const thought = string(delta[field]);
    if (thought) {
      this.#reasoningField = field;
      this.#reasoning += thought;
      this.#onDelta('reasoning', thought);
    }
    const text = contentOf(delta.content);
    if (text) {
      this.#text += text;
      this.#onDelta('text', text);
    }
    for (const piece of records(delta.tool_calls)) this.#readCall(piece);
    for (const piece of records(delta.reasoning_details)) this.#readDetail(piece);
    for (const annotation of records(delta.annotations)) {
      const { url, title } = fields(annotation.url_citation);
      if (url) this.#sources.push({ url: string(url), title: string(title) });
    }
  }

  /** Some servers send no index, and some give every call the same one. A new id with a name starts a new call. */
  #readCall(piece: Fields): void {
    const { name, arguments: args } = fields(piece.function);
    const id = string(piece.id);
    let call = this.#callAt.get(piece.index);
    if (!call || (name && call.name && (id ? id !== call.id : piece.index === undefined))) {
      call = { type: 'call', id: '', name: '', arguments: '' };
      this.#calls.push(call);
      this.#callAt.set(piece.index, call);
    }
    const text = isRecord(args) ? JSON.stringify(args) : string(args);
    call.id ||= id;
    call.name ||= string(name);
    call.arguments += text;
    if (isRecord(piece.extra_content)) call.meta = { extra_content: piece.extra_content as JsonObject };
    if (name || text) this.#onDelta('arguments', text);
  }

  #readDetail(piece: Fields): void {
    const last = this.#details.at(-1);
    const key = piece.type === 'reasoning.summary' ? 'summary' : 'text';
    if (last && piece.type !== 'reasoning.encrypted' && last.type === piece.type && last.index === piece.index) {
      last[key] = string(last[key]) + string(piece[key]);
      last.signature ||= piece.signature;
    } else {
      this.#details.push(piece);
    }
  }
}

function parse(json: string): Fields {
  try {
    return fields(JSON.parse(json));
  } catch {
    throw new WireError(`the server sent something other than JSON: ${oneLine(json, 100)}`);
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

function fields(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

function records(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

function string(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

function amount(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? value : undefined;
}
