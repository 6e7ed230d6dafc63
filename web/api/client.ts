// Requests to errand's HTTP API, and the token that they carry.

import { ErrandError } from '../../src/core/errors.ts';
import { storedText } from '../browser-state.ts';

/**
 * The token is in local storage. Unlike a cookie, that belongs to one port, and the browser never sends it by itself.
 */
export const token = storedText('token');

/**
 * The idempotency keys of the requests that have not succeeded, by path and body. Sending such a request again reuses
 * its key, so that no task is started twice.
 */
const pendingKeys = new Map<string, string>();

/**
 * Sends a request to the API. Rejects with an `ErrandError` if errand refused the request, and with a plain `Error` if
 * the server could not be reached.
 */
export async function request(path: string, init: RequestInit = {}, sentToken = token.get()): Promise<Response> {
  const headers = { ...init.headers, Authorization: `Bearer ${encodeURI(sentToken ?? '')}` };
  const response = await fetch(`/api${path}`, { ...init, headers }).catch((cause: unknown) => {
    throw new Error('errand does not answer. Is `errand ui` still running?', { cause });
  });
  if (response.ok) return response;
  // Forget a token that was refused, unless a new token has arrived since this request was sent.
  if (response.status === 401 && token.get() === sentToken) token.set(null);
  const { error } = await response.json();
  throw new ErrandError(error.code, error.message);
}

export async function get<Result>(path: string, signal?: AbortSignal): Promise<Result> {
  return (await request(path, { signal })).json();
}

export async function post<Result>(path: string, content: object = {}): Promise<Result> {
  const body = JSON.stringify(content);
  const key = pendingKeys.get(path + body) ?? crypto.randomUUID();
  pendingKeys.set(path + body, key);
  const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': key };
  const result = await (await request(path, { method: 'POST', headers, body })).json();
  pendingKeys.delete(path + body);
  return result;
}

/** Resumes a task or a batch, and returns the id of the first new task. */
export async function resume(id: string, request: object = {}): Promise<string> {
  return (await post<{ task_ids: [string] }>(taskPath(id, 'resume'), request)).task_ids[0];
}

export function taskPath(id: string, action?: string): string {
  return `/tasks/${encodeURIComponent(id)}${action ? `/${action}` : ''}`;
}

export const useToken = token.useValue;

/**
 * Stores the token from the link that `errand ui` prints, and removes it from the address, so that it does not stay in
 * the address bar or in a bookmark.
 */
export function watchForTokens(): void {
  const take = () => {
    const given = tokenFromLink(location.hash);
    if (!given) return;
    token.set(given);
    history.replaceState(null, '', location.pathname + location.search);
  };
  addEventListener('hashchange', take);
  take();
}

export function tokenFromLink(link: string): string | null {
  return new URLSearchParams(link.split('#')[1]).get('token');
}
