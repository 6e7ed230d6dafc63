// The two ways in which MCP lets a server put a dialog before the host's user.

import {
  CLIENT_CAPABILITIES_META_KEY,
  type InputRequiredResult,
  inputRequired,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { LONGEST_TIMER_MS } from '../../core/clock.ts';
import { isRecord } from '../../core/json.ts';
import type { Dialog } from './dialog.ts';

/** Before the 2026 protocol, the server sends the host a request, which `signal` withdraws. */
export type SendDialog = (dialog: Dialog, signal: AbortSignal) => Promise<unknown>;

export type Elicitation = { by: 'request'; send: SendDialog } | { by: 'retry' };

/** In the 2026 protocol, the tool call ends with the dialog as its result, and the host repeats the call with this. */
export interface Retry {
  ticket: string;
  response: unknown;
}

const INPUT_KEY = 'approval';

/** Thrown to end a tool call with a dialog. The host's `Retry` brings the ticket back. */
export class InputRequired extends Error {
  readonly result: InputRequiredResult;

  constructor(dialog: Dialog, ticket: string) {
    super('The host has to ask its user.');
    this.result = inputRequired({ requestState: ticket, inputRequests: { [INPUT_KEY]: inputRequired.elicit(dialog) } });
  }
}

/** Undefined if the host cannot show a form. */
export function elicitationOf({ mcpReq }: ServerContext, server: Server): Elicitation | undefined {
  const envelope: Record<string, unknown> = { ...mcpReq.envelope };
  const declared = envelope[CLIENT_CAPABILITIES_META_KEY];
  if (isRecord(declared)) return showsForms(declared.elicitation) ? { by: 'retry' } : undefined;
  if (!showsForms(server.getClientCapabilities()?.elicitation)) return undefined;
  return { by: 'request', send: (dialog, signal) => server.elicitInput(dialog, { signal, timeout: LONGEST_TIMER_MS }) };
}

/** Both parts are fields of the protocol beside the tool's arguments, so a model cannot write them. */
export function retryOf({ mcpReq }: ServerContext): Retry | undefined {
  const ticket = mcpReq.requestState();
  return typeof ticket === 'string' ? { ticket, response: mcpReq.inputResponses?.[INPUT_KEY] } : undefined;
}

/** A capability that names no mode means forms. */
function showsForms(capability: unknown): boolean {
  return isRecord(capability) && (capability.form !== undefined || capability.url === undefined);
}
