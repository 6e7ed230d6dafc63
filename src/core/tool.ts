import type { ToolEffect } from './events.ts';
import type { JsonObject } from './json.ts';

/** A tool of the builtin agent. */
export interface Tool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  effect: ToolEffect;
  /** Safe to run again with the same `ToolCall.key` after a crash. Any other call in flight is of unknown effect. */
  repeatable: boolean;
  /** Checks its own input. A throw goes back to the model as an error that it can mend. */
  run(input: unknown, call: ToolCall): Promise<ToolResult>;
}

export interface ToolCall {
  /** Unique to this call, and the same when it is repeated after a crash. */
  key: string;
  signal: AbortSignal;
  /** Output so far, which is a sign of life. */
  output(text: string): void;
}

export interface ToolResult {
  /** What the model reads. */
  text: string;
  failed?: boolean;
  /** The files that a `paths` tool wrote. */
  paths?: string[];
}
