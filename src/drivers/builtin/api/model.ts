import type { Image } from '../../../core/images.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { Effort } from '../../../core/settings.ts';
import type { Tool } from '../../../core/tool.ts';
import type { EncodedImage } from '../../shared/images.ts';
import type { Message, TextPart } from '../conversation.ts';

/**
 * Makes one request, in any API's format. Resolves only with a response that ended properly, and otherwise rejects with
 * a `ModelRequestError`.
 */
export type Model = (request: ModelRequest) => Promise<ModelResponse>;

export interface ModelRequest {
  system: string;
  messages: Message[];
  tools: Tool[];
  /** False forbids calls. The tools are still sent, because reasoning and cached prompts are bound to them. */
  mayCall?: boolean;
  /** Lets the provider search the web. */
  search?: boolean;
  effort?: Level;
  signal: AbortSignal;
  /** Called for tokens only, never for a keep-alive. */
  onDelta(kind: DeltaKind, text: string): void;
}

/** A level of effort as providers name it. */
export type Level = Effort | 'xhigh';

/** Reads a picture when a request is written, so that no conversation holds its bytes. */
export type ImageReader = (image: Image) => EncodedImage;

export type DeltaKind = 'text' | 'reasoning' | 'arguments';

export interface ModelResponse {
  parts: (TextPart | RawToolCall)[];
  /** True if the response was cut off by the limit on output tokens. */
  cut: boolean;
  usage: Usage;
  /** The pages that a search found. */
  sources: { url: string; title?: string }[];
  /** True if the request's effort was left out, because the model is known to have none. */
  ignoredEffort?: boolean;
}

/** A tool call as the model wrote it. Any field may be empty or wrong. */
export interface RawToolCall {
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

export interface RequestErrorDetails {
  status?: number;
  headers?: Record<string, unknown>;
  body?: string;
  /** The system's error code, such as `ECONNREFUSED`, if the server could not be reached. */
  code?: string;
  /** The usage that the request was charged for, although it failed. */
  usage?: Usage;
  /** True if a retry would fail in the same way. */
  permanent?: boolean;
  /** True if the request was never sent, because the login to a cloud failed. */
  isLogin?: boolean;
}

/** One failed try at a request. `classifyFailure` decides whether it is retried. */
export class ModelRequestError extends Error {
  readonly details: RequestErrorDetails;

  constructor(message: string, details: RequestErrorDetails = {}) {
    super(message);
    this.details = details;
  }
}

/** The error for a stream that stopped with no reason given, or with a reason that makes its text unusable. */
export function badEnding(reason: string | undefined, usage: Usage): ModelRequestError {
  const message = reason ? `the provider ended the reply with "${reason}"` : 'the reply broke off before its end';
  return new ModelRequestError(message, { usage });
}

export const USER_AGENT = 'errand';
