import type { DelegationApi, Receipt, SubmitOptions } from '../../core/delegation.ts';
import type { JsonObject } from '../../core/json.ts';
import type { LandOutcome, LandRequest } from '../../core/landing.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import type { Action } from './definitions.ts';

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
  /** Lands work, and waits for as long as the caller is able to wait. */
  land(request: LandRequest): Promise<LandingState>;
  /** The tool call that takes an action. Undefined if the caller has no such tool. */
  callFor(action: Action, fields: JsonObject): NextCall | undefined;
}

/** A landing that has ended, or one that goes on and that the same request joins. */
export type LandingState = { outcome: LandOutcome } | { progress: string; cursor: string };

export interface WaitResult {
  outcome: BatchOutcome;
  /** The tool call that continues the wait. Present while a task is still running. */
  next?: NextCall;
  /** The caller will be woken when the running tasks end or need an answer, so it need not wait for them. */
  willWake?: boolean;
  /** What the model should know of calls that wait, or have waited, for a person. */
  approvals?: JsonObject[];
}
