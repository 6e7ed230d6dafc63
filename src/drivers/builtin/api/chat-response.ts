import { isRecord, isTextTooDeep, type JsonObject, TOO_DEEP } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import { messageIn } from './http.ts';
import {
  badEnding,
  type ModelRequest,
  ModelRequestError,
  type ModelResponse,
  type RawToolCall,
  type Usage,
} from './model.ts';
import { ThinkTagSplitter } from './think-tags.ts';

const TOOL_CALL_REASONS = new Set(['tool_calls', 'function_call']);
const COMPLETE_REASONS = new Set(['stop', 'end_turn', 'stop_sequence', 'eos', 'eos_token', ...TOOL_CALL_REASONS]);
const CUT_OFF_REASONS = new Set(['length', 'max_tokens', 'model_length']);

const NO_FIELDS: Fields = {};
const NO_RECORDS: readonly Fields[] = [];

/** Builds a model's response from the chunks of a chat completion. */
export class ChatResponseReader {
  readonly #onDelta: ModelRequest['onDelta'];
  readonly #calls: ToolCallAssembler;
  readonly #content = new ThinkTagSplitter((kind, text) => this.#collect(kind, text));
  readonly #collected = { text: '', reasoning: '' };
  readonly #sources: ModelResponse['sources'] = [];
  /** OpenRouter's signed form of the reasoning. */
  readonly #reasoningDetails: Record<string, unknown>[] = [];
  #reasoningField: string | undefined;
  #refusal = '';
  #finishReason = '';
  #usage: Usage | undefined;
  #done = false;

  constructor(onDelta: ModelRequest['onDelta']) {
    this.#onDelta = onDelta;
    this.#calls = new ToolCallAssembler(onDelta);
  }

  /** What the stream has yet to deliver. The usage may come in a chunk of its own, after the content has ended. */
  get awaits(): 'content' | 'usage' | 'nothing' {
    if (this.#done) return 'nothing';
    if (!this.#finishReason) return 'content';
    return this.#usage ? 'nothing' : 'usage';
  }

  /** Reads one event of a stream. */
  read(data: string, event?: string): void {
    if (data.startsWith('[DONE]')) this.#done = true;
    else this.#readJson(data, event);
  }

  /**
   * Reads a whole completion from a server that cannot stream. Throws for any other body, such as a web page at a wrong
   * address.
   */
  readDocument(body: string): void {
    const document = parseReply(body);
    const { choices, error } = asRecord(document);
    if (!Array.isArray(choices)) throw this.#failure(error ?? document ?? body.replace(/<[^<>]*>/g, ' '), body, 200);
    this.#readChunk(asRecord(document), body);
    this.#done = true;
  }

  finish(): ModelResponse {
    this.#content.end();
    const usage = this.#usage ?? {};
    const calls = this.#calls.all;
    const reason = this.#finishReason.toLowerCase() || (this.#done ? 'stop' : '');
    if (this.#refusal) throw new ModelRequestError(`the model refused: ${this.#refusal}`, { usage, permanent: true });
    if (!COMPLETE_REASONS.has(reason) && !CUT_OFF_REASONS.has(reason)) throw badEnding(reason, usage);
    if (TOOL_CALL_REASONS.has(reason) && calls.length === 0)
      throw new ModelRequestError('its tool call never arrived', { usage });

    const { text, reasoning } = this.#collected;
    const parts: ModelResponse['parts'] = [];
    if (reasoning || this.#reasoningDetails.length > 0) {
      const details = this.#reasoningDetails.length > 0 ? (this.#reasoningDetails as JsonObject[]) : undefined;
      parts.push({ type: 'reasoning', text: reasoning, meta: { field: this.#reasoningField, details } });
    }
    if (text) parts.push({ type: 'text', text });
    return { parts: [...parts, ...calls], cut: CUT_OFF_REASONS.has(reason), usage, sources: this.#sources };
  }

  #readJson(data: string, event: string | undefined): void {
    const chunk = parseReply(data);
    if (event === 'error') throw this.#failure(asRecord(chunk).error ?? chunk ?? data, data);
    if (chunk === undefined)
      throw new ModelRequestError(`the server sent something other than JSON: ${oneLine(data, 100)}`);
    this.#readChunk(asRecord(chunk), data);
  }

  #readChunk(chunk: Fields, json: string): void {
    if (isRecord(chunk.usage)) this.#usage = usageOf(chunk.usage);
    if (chunk.error || chunk.object === 'error') throw this.#failure(chunk.error || chunk, json);
    const choice = asRecord(Array.isArray(chunk.choices) && chunk.choices[0]);
    this.#readDelta(asRecord(choice.delta ?? choice.message));
    this.#finishReason = asString(choice.finish_reason) || this.#finishReason;
  }

  #readDelta(delta: Fields): void {
    const thought = asString(delta.reasoning_content || delta.reasoning);
    if (thought) {
      this.#reasoningField = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
      this.#collect('reasoning', thought);
    }
    this.#content.feed(contentOf(delta.content));
    this.#refusal += asString(delta.refusal);
    const pieces = asRecords(delta.tool_calls);
    for (const piece of pieces) this.#calls.read(piece);
    // `function_call` is the older form of `tool_calls`. Some servers send both forms, and some send this one empty.
    const older = asRecord(delta.function_call);
    if (pieces.length === 0 && (older.name || older.arguments)) this.#calls.read({ index: 0, function: older });
    for (const piece of asRecords(delta.reasoning_details)) this.#readReasoningDetail(piece);
    for (const annotation of asRecords(delta.annotations)) {
      const { url, title } = asRecord(annotation.url_citation);
      if (url) this.#sources.push({ url: asString(url), title: asString(title) });
    }
  }

  #readReasoningDetail(piece: Fields): void {
    const last = this.#reasoningDetails.at(-1);
    const key = piece.type === 'reasoning.summary' ? 'summary' : 'text';
    if (last && piece.type !== 'reasoning.encrypted' && last.type === piece.type && last.index === piece.index) {
      last[key] = asString(last[key]) + asString(piece[key]);
      last.signature ||= piece.signature;
    } else {
      this.#reasoningDetails.push({ ...piece });
    }
  }

  #collect(kind: 'text' | 'reasoning', text: string): void {
    this.#collected[kind] += text;
    this.#onDelta(kind, text);
  }

  #failure(error: unknown, body: string, defaultStatus?: number): ModelRequestError {
    const { code } = asRecord(error);
    const status = typeof code === 'number' && code >= 400 && code < 600 ? code : defaultStatus;
    return new ModelRequestError(messageIn(error), { status, body, usage: this.#usage });
  }
}

function usageOf(usage: Fields): Usage {
  return {
    input: asAmount(usage.prompt_tokens),
    cachedInput: asAmount(asRecord(usage.prompt_tokens_details).cached_tokens),
    output: asAmount(usage.completion_tokens),
    costUsd: asAmount(usage.cost),
  };
}

function contentOf(content: unknown): string {
  if (typeof content === 'string') return content;
  return asRecords(content)
    .map(({ text }) => asString(text))
    .join('');
}

/** Builds a chat completion's tool calls from their streamed pieces. */
class ToolCallAssembler {
  readonly all: RawToolCall[] = [];
  readonly #onDelta: ModelRequest['onDelta'];
  readonly #latestAt = new Map<unknown, RawToolCall>();

  constructor(onDelta: ModelRequest['onDelta']) {
    this.#onDelta = onDelta;
  }

  read(piece: Fields): void {
    const { name, arguments: args } = asRecord(piece.function);
    let call = this.#latestAt.get(piece.index);
    if (!call || (name && call.name && startsAnotherCall(call, piece))) {
      call = { type: 'call', id: '', name: '', arguments: '' };
      this.all.push(call);
      this.#latestAt.set(piece.index, call);
    }
    const text = isRecord(args) ? JSON.stringify(args) : asString(args);
    call.id ||= asString(piece.id);
    call.name ||= asString(name);
    call.arguments += text;
    if (isRecord(piece.extra_content)) call.meta = { extra_content: piece.extra_content as JsonObject };
    if (name || text) this.#onDelta('arguments', text);
  }
}

/**
 * Decides whether a piece that has a name begins a new call. Some servers send no index or no id, some give every call
 * the same index, and some repeat the name in every piece.
 */
function startsAnotherCall(call: RawToolCall, piece: Fields): boolean {
  if (asString(piece.id)) return piece.id !== call.id;
  if (piece.index === undefined || asRecord(piece.function).name !== call.name) return true;
  return (
    call.arguments.trimEnd().endsWith('}') && !isTextTooDeep(call.arguments) && tryParse(call.arguments) !== undefined
  );
}

// Servers differ, so no field is trusted. These readers treat a field of the wrong type as absent.

type Fields = Readonly<Record<string, unknown>>;

function asRecord(value: unknown): Fields {
  return isRecord(value) ? value : NO_FIELDS;
}

function asRecords(value: unknown): readonly Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : NO_RECORDS;
}

function asString(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

function asAmount(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? value : undefined;
}

/** Parses what the server itself wrote, as opposed to the model. */
function parseReply(json: string): unknown {
  if (isTextTooDeep(json)) throw new ModelRequestError(`the reply is ${TOO_DEEP}`, { permanent: true });
  return tryParse(json);
}

/** Returns `undefined` if the text is not JSON. */
function tryParse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
