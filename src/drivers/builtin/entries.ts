import type { JsonObject } from '../../core/json.ts';

/** What the journal stores. Old journals must always be readable, so types and fields are only ever added. */
export type Entry =
  /** A caller's words: a turn's prompt or a steer. What follows belongs to `task`. */
  | { type: 'prompt'; task: string; text: string }
  /** errand's own words to the model. */
  | { type: 'note'; text: string }
  | ReplyEntry
  /** A call of the last reply is about to change something. Without this entry, it has changed nothing. */
  | { type: 'started'; id: string }
  | ResultEntry
  /** Takes the place of everything before it. */
  | { type: 'summary'; text: string };

export type ReplyEntry = {
  type: 'reply';
  model: string;
  parts: Part[];
  /** The size of the conversation with this reply, as the provider counted it. */
  tokens?: number;
  /** Why its text is not a final answer, though it makes no call. */
  unfinished?: 'cut' | 'wrap_up';
};

export type ResultEntry = { type: 'result'; id: string; text: string; failed?: boolean };

export type Part = Prose | Call;

/** `meta`, such as a signature, means something only to the model that sent it, which wants it back. */
export type Prose = { type: 'text' | 'reasoning'; text: string; meta?: JsonObject };

export type Call = { type: 'call'; id: string; name: string; input: JsonObject; meta?: JsonObject };

export function textOf(parts: readonly (Prose | { type: 'call' })[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function callsOf(parts: readonly Part[]): Call[] {
  return parts.filter((part) => part.type === 'call');
}
