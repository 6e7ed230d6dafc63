import type { Context } from 'hono';
import { z } from 'zod';
import type { Delegation } from '../core/delegation.ts';
import { ErrandError, type ErrorCode, messageOf, refusalOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';

/** What the server holds for every request. */
export interface ServerContext {
  /** A caller of its own for each request, as each command is. */
  errand: Delegation;
  env: Environment;
  cwd: string;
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

interface OperationSpec<Query = unknown, Body = unknown, Reply = unknown> {
  name: string;
  route: `${'GET' | 'POST'} /${string}`;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  reply: z.ZodType<Reply>;
  /** A submission takes an idempotency key and answers 202. A stream's `reply` is that of one event. */
  kind?: 'submission' | 'stream';
}

/** One route. The router and the OpenAPI document are both made from these. */
export interface Operation extends OperationSpec {
  method: string;
  path: string;
  answer(site: ServerContext, context: Context): Promise<Response>;
}

export const IdempotencyKey = z.string().min(1).max(255).optional();

export function operation<Query, Body, Reply>(
  description: OperationSpec<Query, Body, Reply>,
  handle: (call: OperationInput<Query, Body>) => Promise<NoInfer<Reply> | Response>,
): Operation {
  const { route, query = z.strictObject({}), body = z.unknown(), kind } = description;
  const [method = '', path = ''] = route.split(' ');
  return {
    ...description,
    method,
    path,
    async answer(site, context) {
      const { req } = context;
      const reply = await handle({
        ...site,
        id: req.param('id') ?? '',
        query: validate<unknown>(query, req.query(), 'The query') as Query,
        body: validate(body, await readJsonBody(context), 'The body') as Body,
        key: validate(IdempotencyKey, req.header('Idempotency-Key'), 'Idempotency-Key'),
        context,
      });
      return reply instanceof Response ? reply : context.json(reply as object, kind === 'submission' ? 202 : 200);
    },
  };
}

export function validate<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path = [], message = '' } = result.error.issues[0] ?? {};
  const where = path.length > 0 ? ` at ${z.core.toDotPath(path)}` : '';
  throw new ErrandError('invalid_input', `${what} is wrong${where}: ${message.replace(/^Invalid \w+: /, '')}.`);
}

/** The type of the content is not checked: no browser can send the token by itself, and curl's default is a form. */
async function readJsonBody({ req }: Context): Promise<unknown> {
  const text = req.method === 'POST' ? await req.text() : '';
  try {
    return JSON.parse(text || '{}');
  } catch (cause) {
    throw new ErrandError('invalid_input', `The body is not JSON: ${messageOf(cause)}.`, { cause });
  }
}

/** Every other refusal is a 400. */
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

/** A thrown value as a response, with the body that `--json` would print. */
export function refusalResponse(error: unknown, init?: ResponseInit): Response {
  const refusal = refusalOf(error);
  return Response.json({ error: refusal }, { status: STATUS_OF_CODE[refusal.code] ?? 400, ...init });
}
