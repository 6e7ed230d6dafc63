import type { Delegation, Receipt, SubmitOptions } from '../../core/delegation.ts';
import type { JsonObject } from '../../core/json.ts';
import type { BatchOutcome } from '../../core/outcome.ts';

/** A tool call that a model can copy as it is. */
export type NextCall = { tool: string; arguments: JsonObject };

/** What differs between the places that offer the delegation tools, for the length of one call. */
export interface Door {
  delegation: Delegation;
  submitOptions: SubmitOptions;
  /** The size that a reply must keep to. */
  maxBytes: number;
  /** Waits for work that this call started, as long as the caller can. */
  collect(receipt: Receipt): Promise<Collected>;
  /** The call that gives more of an outcome or a diff, if the caller has a tool for it. */
  more(action: 'read' | 'diff', id: string, offset: number): NextCall | undefined;
}

export interface Collected {
  outcome: BatchOutcome;
  /** The call that waits on, while something is still running. */
  next?: NextCall;
}
