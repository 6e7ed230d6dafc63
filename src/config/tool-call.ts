import { isRecord } from '../core/json.ts';
import type { AskRequest, DelegateRequest } from '../core/requests.ts';
import { USER_ONLY } from './options.ts';
import { Place } from './reading/place.ts';
import { embeddedJson } from './reading/values.ts';
import { ASK_SHAPE, DELEGATE_SHAPE, readAskRequest, readDelegateRequest } from './requests.ts';

const CALL = new Place({ code: 'invalid_input', sloppy: true, hidden: USER_ONLY });

/** The arguments of a `delegate_task` call, as models really write them. */
export function readDelegateCall(raw: unknown): DelegateRequest {
  return readDelegateRequest(argumentsOf(raw, DELEGATE_SHAPE), CALL);
}

/** The arguments of an `ask_agent` call. */
export function readAskCall(raw: unknown): AskRequest {
  return readAskRequest(argumentsOf(raw, ASK_SHAPE), CALL);
}

function argumentsOf(raw: unknown, shape: string): unknown {
  const value = typeof raw === 'string' ? embeddedJson(raw, CALL, shape) : raw;
  return isRecord(value) || Array.isArray(value) ? value : {};
}
