import type { Dispatcher } from 'undici';
import { proxyFor } from '../../core/proxy.ts';
import type { Environment } from '../../core/settings.ts';

/** Node's own fetch gives up on a response after five silent minutes, and a tool may take longer. */
const withoutTimeouts: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (request, handler) =>
  dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler);

/** One pool of connections for each proxy, and one for direct requests. */
const dispatchers = new Map<string | undefined, Dispatcher>();

/** Like `fetch`, but through the proxy that `env` names for the URL, and with no timeout of its own. */
export async function fetchByProxy(env: Environment, url: string | URL, init?: RequestInit): Promise<Response> {
  const { Agent, ProxyAgent, fetch } = await import('undici');
  const uri = proxyFor(new URL(url), env);
  // Most proxies open a tunnel only to port 443, so plain HTTP is sent without one.
  const open = () => (uri ? new ProxyAgent({ uri, proxyTunnel: false }) : new Agent()).compose(withoutTimeouts);
  const dispatcher = dispatchers.get(uri) ?? open();
  dispatchers.set(uri, dispatcher);
  return fetch(url, { ...init, dispatcher } as Parameters<typeof fetch>[1]);
}
