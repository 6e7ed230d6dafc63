import type { Json } from '../../core/json.ts';

/** One wire format. */
export interface Dialect {
  name: string;
  /** Matches the end of the URL's path. */
  route: RegExp;
  read(body: Record<string, unknown>, path: string): Conversation;
  /** The reply as server-sent events, with cues for the server in between. */
  stream(reply: Reply, body: Record<string, unknown>): Iterable<string | Cue>;
  whole(reply: Reply): Json;
  error(message: string, status: number): Json;
  /** The event that carries an error in mid-stream. */
  errorEvent(error: Json): string;
  ping?: string;
}

export interface Conversation {
  model: string;
  streaming: boolean;
  tools: string[];
  messages: { role: 'system' | 'user' | 'assistant' | 'tool'; text: string }[];
}

/** A step, with its defaults filled in. */
export interface Reply {
  id: string;
  model: string;
  think: string[];
  text: string[];
  calls: { id: string; name: string; args: string }[];
  finish: 'answer' | 'calls' | 'truncated' | 'filtered';
  usage: { input: number; output: number; cached: number };
}

/** The places in a stream where a step may hang, pause or break off. */
export type Cue = { at: 'opened' | 'chunk' | 'text_sent' };

export const OPENED: Cue = { at: 'opened' };
export const CHUNK: Cue = { at: 'chunk' };
export const TEXT_SENT: Cue = { at: 'text_sent' };

export function sse(data: Json, event?: string): string {
  return `${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`;
}
