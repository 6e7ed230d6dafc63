import assert from 'node:assert';
import type { ModelRequest, ModelResponse } from '../model.ts';

/**
 * Reads an ordinary reply of one API, and gives what the AI SDK would give for it. It need not understand errors,
 * refusals or rare features: it throws at them, and the SDK then reads the reply.
 */
export interface ReplyReader<Event = never> {
  /** Nothing has checked that an event fits its type, so each value that is kept goes through `text` or `count`. */
  read(event: Event): void;
  /** True once the API's last event has come. */
  readonly isOver: boolean;
  /** Undefined unless the reply has ended properly. */
  finish(): ModelResponse | undefined;
}

export type OnDelta = ModelRequest['onDelta'];

export function text(value: unknown): string {
  assert(typeof value === 'string', 'not a text');
  return value;
}

export function count(value: unknown): number {
  assert(typeof value === 'number', 'not a number');
  return value;
}
