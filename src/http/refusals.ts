import { type ErrorCode, refusalOf } from '../core/errors.ts';

/** Every other refusal is a 400. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  access_denied: 403,
  untrusted_project: 403,
  not_found: 404,
  wrong_state: 409,
  cycle: 409,
  limit_exceeded: 413,
  git_failed: 500,
  internal: 500,
  store_unavailable: 503,
  store_too_new: 503,
  runner_unreachable: 503,
  closed: 503,
};

/** A thrown value as a response, with the body that `--json` would print. */
export function refuse(error: unknown, init?: ResponseInit): Response {
  const refusal = refusalOf(error);
  return Response.json({ error: refusal }, { status: STATUS[refusal.code] ?? 400, ...init });
}
