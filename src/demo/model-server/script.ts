import type { IncomingHttpHeaders } from 'node:http';
import type { Json, JsonObject } from '../../core/json.ts';

/** Decides what the model does for one request. A string is a plain answer. */
export type Script = (request: ModelRequest) => Step | string | Promise<Step | string>;

/** A request, in the same terms whatever its wire format. */
export interface ModelRequest {
  dialect: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Record<string, unknown>;
  model: string;
  system: string;
  /** All user text before the first reply. */
  prompt: string;
  /** The latest run of user text. */
  lastPrompt: string;
  /** How many replies the conversation already has. */
  turn: number;
  tools: string[];
  /** The texts of all tool results so far. */
  results: string[];
  /** Becomes true when the response is over, or the client has hung up. */
  closed: boolean;
  /** How many keep-alives its response has had. */
  pings?: number;
}

export interface Step {
  /** An array is sent one chunk at a time. */
  text?: string | string[];
  think?: string | string[];
  calls?: ScriptedCall[];
  /** The pause before each chunk. */
  everyMs?: number;
  /** An HTTP error, with `error` as its message or its whole body. */
  status?: number;
  headers?: Record<string, string>;
  /** Without `status`, an error event that follows the text. */
  error?: string | JsonObject;
  /** Sends no headers; opens the stream and goes silent; or sends only keep-alives. */
  hang?: 'headers' | 'body' | 'ping';
  /** After the text, drops the connection, or with `clean` ends the response as if nothing were missing. */
  cut?: boolean | 'clean';
  /** Ends at the output token limit. */
  truncated?: boolean;
  /** Ends by the content filter. */
  filtered?: boolean;
  /** 100 in and 20 out, unless given. `input` includes `cached`. */
  usage?: { input?: number; output?: number; cached?: number };
}

interface ScriptedCall {
  tool: string;
  /** A string is sent as it is, so it may be broken JSON. */
  args?: Json;
  id?: string;
}
