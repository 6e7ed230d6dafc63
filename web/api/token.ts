import { stored } from './stored.ts';

/** Unlike a cookie, this belongs to one port, and is never sent unasked. */
export const token = stored('token');

export const useToken = token.useValue;

/** Takes the token out of the link that `errand ui` prints, so that it stays in no address bar or bookmark. */
export function watchForTokens(): void {
  const take = () => {
    const given = tokenIn(location.hash);
    if (!given) return;
    token.set(given);
    history.replaceState(null, '', location.pathname + location.search);
  };
  addEventListener('hashchange', take);
  take();
}

export function tokenIn(link: string): string | null {
  return new URLSearchParams(link.split('#')[1]).get('token');
}
