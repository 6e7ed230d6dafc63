import { ErrandError } from '../../src/core/errors.ts';
import { storedText } from '../browser-state.ts';

/** Rejects with an `ErrandError` if errand refused, and with another error if it did not answer. */
export async function request(path: string, init: RequestInit = {}, sent = token.get()): Promise<Response> {
  const headers = { ...init.headers, Authorization: `Bearer ${encodeURI(sent ?? '')}` };
  const response = await fetch(`/api${path}`, { ...init, headers }).catch((cause: unknown) => {
    throw new Error('errand does not answer. Is `errand ui` still running?', { cause });
  });
  if (response.ok) return response;
  if (response.status === 401 && token.get() === sent) token.set(null);
  const { error } = await response.json();
  throw new ErrandError(error.code, error.message);
}

export async function get<Reply>(path: string, signal?: AbortSignal): Promise<Reply> {
  return (await request(path, { signal })).json();
}

/** The keys of requests that got no answer. Sending one again then starts nothing twice. */
const unanswered = new Map<string, string>();

export async function post<Reply>(path: string, content: object = {}): Promise<Reply> {
  const body = JSON.stringify(content);
  const key = unanswered.get(path + body) ?? crypto.randomUUID();
  unanswered.set(path + body, key);
  const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': key };
  const reply = await (await request(path, { method: 'POST', headers, body })).json();
  unanswered.delete(path + body);
  return reply;
}

export function taskPath(id: string, action?: string): string {
  return `/tasks/${encodeURIComponent(id)}${action ? `/${action}` : ''}`;
}

/** Unlike a cookie, this belongs to one port, and is never sent unasked. */
export const token = storedText('token');

export const useToken = token.useValue;

/** Takes the token out of the link that `errand ui` prints, so that it stays in no address bar or bookmark. */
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
