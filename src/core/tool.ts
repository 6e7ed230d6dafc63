import type { ToolEffect } from './events.ts';
import type { JsonObject } from './json.ts';

/** A tool of the builtin agent. */
export interface Tool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  effect: ToolEffect;
  /**
   * Whether a call may run again with the same `ToolCall.key` after a crash. If not, the model is told that the effect
   * of the interrupted call is unknown.
   */
  repeatable: boolean;
  /** The tool checks its own input. A thrown error goes back to the model, which can correct the call. */
  run(input: unknown, call: ToolCall): Promise<ToolResult>;
}

export interface ToolCall {
  /** Identifies the call. The key stays the same when the call is repeated after a crash. */
  key: string;
  signal: AbortSignal;
  /** Reports output while the tool is running, which counts as a sign of life. */
  output(text: string): void;
}

export interface ToolResult {
  /** What the model reads. */
  text: string;
  failed?: boolean;
  /** The files that were written, for a tool whose effect is `paths`. */
  paths?: string[];
}
