// The checks that a request passes before it reaches a route.

import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { secureHeaders } from 'hono/secure-headers';
import { ErrandError } from '../core/errors.ts';
import { isTextTooDeep, tooDeepError } from '../core/json.ts';
import type { Environment } from '../core/settings.ts';
import { refusalResponse } from './operation.ts';

const BODY_MEGABYTES = 16;
export const MAX_BODY_BYTES = BODY_MEGABYTES * 1024 * 1024;

/**
 * The values of `Host` that are accepted. Any port will do, because a tunnel may use another port than the server's.
 * Other names are refused even if they resolve to loopback, because that is how DNS rebinding works.
 */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

/**
 * Makes a new token for each start, unless the user has set one in ERRAND_UI_TOKEN. The token is never written to disk,
 * because agents can read files.
 */
export function chooseToken({ ERRAND_UI_TOKEN: configured }: Environment): string {
  if (!configured) return randomBytes(24).toString('hex');
  if (/^[\w.~+/=-]{32,}$/.test(configured)) return configured;
  throw new ErrandError(
    'invalid_settings',
    'ERRAND_UI_TOKEN must be 32 or more random letters and digits. `openssl rand -hex 24` makes one.',
  );
}

/**
 * The token that opens only /mcp. An agent can read its host's settings, so the token that is kept there must not open
 * the API, through which approvals are answered. It lasts as long as the main token, which it does not reveal.
 */
export function mcpTokenOf(token: string): string {
  return createHmac('sha256', token).update('mcp').digest('hex');
}

export const strictHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
  strictTransportSecurity: false,
  xFrameOptions: 'DENY',
});

export const ownOriginOnly: MiddlewareHandler = async ({ req }, next) => {
  const host = req.header('Host') ?? '';
  const origin = req.header('Origin');
  if (!LOOPBACK.test(host)) {
    throw new ErrandError('access_denied', 'This server answers only to the hosts 127.0.0.1 and localhost.');
  }
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`) {
    throw new ErrandError('access_denied', 'This server takes no requests from the pages of other origins.');
  }
  await next();
};

/**
 * Accepts the token only in the `Authorization` header. A browser would send a cookie to every port of this machine,
 * and a query string would end up in logs.
 */
export function requireToken(token: string): MiddlewareHandler {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  const [mainDigest, mcpDigest] = [digest(token), digest(mcpTokenOf(token))];
  return async (context, next) => {
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(context.req.header('Authorization') ?? '') ?? [];
    const isMcpToken = timingSafeEqual(digest(given), mcpDigest);
    if (isMcpToken && context.req.path !== '/mcp')
      throw new ErrandError('access_denied', 'This token opens only /mcp.');
    if (isMcpToken || timingSafeEqual(digest(given), mainDigest)) {
      await next();
      return context.header('Cache-Control', 'no-store');
    }
    const message = 'Send the token that `errand ui` printed, as the header "Authorization: Bearer TOKEN".';
    return refusalResponse(new ErrandError('access_denied', message), {
      status: 401,
      headers: { 'WWW-Authenticate': 'Bearer' },
    });
  };
}

export const limitBodySize = bodyLimit({
  maxSize: MAX_BODY_BYTES,
  onError: () =>
    refusalResponse(new ErrandError('limit_exceeded', `The body is over the limit of ${BODY_MEGABYTES} MB.`)),
});

/** Reads a copy of the body, because the MCP route passes the request itself on to the SDK. */
export const limitNesting: MiddlewareHandler = async ({ req }, next) => {
  if (req.method === 'POST' && isTextTooDeep(await req.raw.clone().text())) throw tooDeepError('The body');
  await next();
};
