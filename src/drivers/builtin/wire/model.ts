import type { JsonObject } from '../../../core/json.ts';
import type { Tool } from '../../../core/tool.ts';
import type { Part, Prose, ResultEntry } from '../entries.ts';

/** Makes one request. Resolves only with a reply that came to a proper end, and else rejects with a `WireError`. */
export type Model = (request: ModelRequest) => Promise<Reply>;

export interface ModelRequest {
  system: string;
  messages: Message[];
  tools: Tool[];
  /** Lets the provider search the web. */
  search?: boolean;
  signal: AbortSignal;
  /** Called for tokens only, never for a keep-alive. */
  onDelta(kind: Delta, text: string): void;
}

export type Delta = 'text' | 'reasoning' | 'arguments';

export type Message =
  { role: 'user'; text: string } | { role: 'assistant'; parts: Part[]; results: Map<string, ResultEntry> };

export interface Reply {
  parts: (Prose | RawCall)[];
  /** It ended at the output token limit. */
  cut: boolean;
  usage: Usage;
  /** The pages that a search found. */
  sources: { url: string; title?: string }[];
}

/** A call as the model wrote it. Any field may be empty or wrong. */
export interface RawCall {
  type: 'call';
  id: string;
  name: string;
  arguments: string;
  meta?: JsonObject;
}

export interface Usage {
  input?: number;
  cachedInput?: number;
  output?: number;
  costUsd?: number;
}

export interface WireErrorDetails {
  status?: number;
  headers?: Record<string, unknown>;
  body?: string;
  /** The system's code, when the server could not be reached. */
  code?: string;
  /** What the failed request cost all the same. */
  usage?: Usage;
  /** Another try would end the same way. */
  hopeless?: boolean;
}

export class WireError extends Error {
  readonly details: WireErrorDetails;

  constructor(message: string, details: WireErrorDetails = {}) {
    super(message);
    this.details = details;
  }
}

/** For a stream that ended for no reason, or for one that makes its text no answer. */
export function badEnding(reason: string | undefined, usage: Usage): WireError {
  const message = reason ? `the provider ended the reply with "${reason}"` : 'the reply broke off before its end';
  return new WireError(message, { usage });
}

export const USER_AGENT = 'errand';
