import type { DelegationApi, Receipt, SubmitOptions } from '../../core/delegation.ts';
import type { JsonObject } from '../../core/json.ts';
import type { BatchOutcome } from '../../core/outcome.ts';

/** A tool call that a model can copy as it is. */
export type NextCall = { tool: string; arguments: JsonObject };

/** What one call of a delegation tool needs from the place that offers the tool: the MCP server or a toolbox. */
export interface DelegationToolContext {
  delegation: DelegationApi;
  submitOptions: SubmitOptions;
  /** The size limit of the tool's result. */
  maxBytes: number;
  /** Waits for the work that this call started, for as long as the caller is able to wait. */
  collect(receipt: Receipt): Promise<WaitResult>;
  /** The tool call that fetches the next page of an outcome or a diff. Undefined if the caller has no such tool. */
  more(action: 'read' | 'diff', id: string, offset: number): NextCall | undefined;
}

export interface WaitResult {
  outcome: BatchOutcome;
  /** The tool call that continues the wait. Present while a task is still running. */
  next?: NextCall;
}
