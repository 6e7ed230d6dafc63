// How one operation of the API is declared, how its input is validated, and how an error becomes a response.

import type { Context } from 'hono';
import { z } from 'zod';
import type { DelegationApi } from '../core/delegation.ts';
import { describeError, ErrandError, type ErrorCode, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import type { Landings } from './landings.ts';

/** The HTTP status of each error code. A code that is not listed gives 400. */
const STATUS_OF_CODE: Partial<Record<ErrorCode, number>> = {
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

export const IdempotencyKey = z.string().min(1).max(255).optional();

/** What the server gives to every operation. */
export interface ServerContext {
  /** Each request gets a `DelegationApi` of its own, and so counts as a separate caller, as each command does. */
  delegation: DelegationApi;
  env: Environment;
  cwd: string;
  landings: Landings;
  /** The server runs in the shell of an agent program. */
  startedByAgent: boolean;
}

interface OperationInput<Query, Body> extends ServerContext {
  /** The `{id}` of the path. */
  id: string;
  query: Query;
  body: Body;
  /** The `Idempotency-Key` header. */
  key: string | undefined;
  context: Context;
}

interface OperationSpec<Query = unknown, Body = unknown, Result = unknown> {
  name: string;
  route: `${'GET' | 'POST'} /${string}`;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  response: z.ZodType<Result>;
  /** A submission takes an idempotency key and responds with 202. For a stream, `response` describes one event. */
  kind?: 'submission' | 'stream';
}

/** One route of the API. The router and the OpenAPI document are both made from the list of operations. */
export interface Operation extends OperationSpec {
  method: string;
  path: string;
  respond(server: ServerContext, context: Context): Promise<Response>;
}

/** Declares an operation. `handle` gets the validated input, and returns the JSON body or a whole `Response`. */
export function operation<Query, Body, Result>(
  spec: OperationSpec<Query, Body, Result>,
  handle: (call: OperationInput<Query, Body>) => Promise<NoInfer<Result> | Response>,
): Operation {
  const { route, query = z.strictObject({}), body = z.unknown(), kind } = spec;
  const [method = '', path = ''] = route.split(' ');
  return {
    ...spec,
    method,
    path,
    async respond(server, context) {
      const { req } = context;
      const result = await handle({
        ...server,
        id: req.param('id') ?? '',
        query: validate<unknown>(query, req.query(), 'The query') as Query,
        body: validate(body, await readJsonBody(context), 'The body') as Body,
        key: validate(IdempotencyKey, req.header('Idempotency-Key'), 'Idempotency-Key'),
        context,
      });
      return result instanceof Response ? result : context.json(result as object, kind === 'submission' ? 202 : 200);
    },
  };
}

/** The schema of an optional number in a query or a header. */
export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER) {
  return z.coerce.number('expected a whole number').int().min(least).max(most).optional();
}

/** The schema of an optional list in a query. */
export function commaSeparated<Item extends string>(item: z.ZodType<Item>) {
  return z.preprocess((text) => String(text).split(','), z.array(item)).optional();
}

export function validate<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path = [], message = '' } = result.error.issues[0] ?? {};
  const where = path.length > 0 ? ` at ${z.core.toDotPath(path)}` : '';
  throw new ErrandError('invalid_input', `${what} is wrong${where}: ${message.replace(/^Invalid \w+: /, '')}.`);
}

/**
 * Parses the body as JSON whatever its `Content-Type`, because curl labels a body as a form by default. This lets in no
 * forged request, since a browser never sends the token by itself.
 */
async function readJsonBody({ req }: Context): Promise<unknown> {
  const text = req.method === 'POST' ? await req.text() : '';
  try {
    return JSON.parse(text || '{}');
  } catch (cause) {
    throw new ErrandError('invalid_input', `The body is not JSON: ${messageOf(cause)}.`, { cause });
  }
}

/** Turns a thrown value into a response, with the body that `--json` would print. */
export function refusalResponse(error: unknown, init?: ResponseInit): Response {
  const refusal = describeError(error);
  return Response.json({ error: refusal }, { status: STATUS_OF_CODE[refusal.code] ?? 400, ...init });
}
