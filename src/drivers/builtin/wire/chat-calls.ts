import { isRecord, type JsonObject } from '../../../core/json.ts';
import { type Fields, fields, parsed, string } from './loose.ts';
import type { ModelRequest, RawCall } from './model.ts';

/** Puts a chat completion's tool calls together from their pieces. */
export class ChatCalls {
  readonly all: RawCall[] = [];
  readonly #onDelta: ModelRequest['onDelta'];
  readonly #latestAt = new Map<unknown, RawCall>();

  constructor(onDelta: ModelRequest['onDelta']) {
    this.#onDelta = onDelta;
  }

  read(piece: Fields): void {
    const { name, arguments: args } = fields(piece.function);
    let call = this.#latestAt.get(piece.index);
    if (!call || (name && call.name && isAnother(call, piece))) {
      call = { type: 'call', id: '', name: '', arguments: '' };
      this.all.push(call);
      this.#latestAt.set(piece.index, call);
    }
    const text = isRecord(args) ? JSON.stringify(args) : string(args);
    call.id ||= string(piece.id);
    call.name ||= string(name);
    call.arguments += text;
    if (isRecord(piece.extra_content)) call.meta = { extra_content: piece.extra_content as JsonObject };
    if (name || text) this.#onDelta('arguments', text);
  }
}

/** Some servers send no index or no id, some give every call the same index, and some name a call in every piece. */
function isAnother(call: RawCall, piece: Fields): boolean {
  if (string(piece.id)) return piece.id !== call.id;
  if (piece.index === undefined || fields(piece.function).name !== call.name) return true;
  return call.arguments.trimEnd().endsWith('}') && parsed(call.arguments) !== undefined;
}
