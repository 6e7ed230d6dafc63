import type { Environment } from '../../../core/settings.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

/** The proxy that the environment names for a server, by curl's variables. This machine is always reached directly. */
export function proxyFor(server: URL, env: Environment): string | undefined {
  if (LOOPBACK.test(server.hostname)) return undefined;
  const read = (name: string) => (env[name] || env[name.toUpperCase()])?.trim();
  const proxy = read(`${server.protocol.slice(0, -1)}_proxy`) || read('all_proxy');
  const exceptions = read('no_proxy')?.split(/[\s,]+/) ?? [];
  if (!proxy || exceptions.some((exception) => covers(exception.toLowerCase(), server))) return undefined;
  const address = proxy.includes('://') ? proxy : `http://${proxy}`;
  // The address is left out, since it may hold a password.
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new Error(
      `The proxy for ${server.host} must be an http:// or https:// URL. Check HTTPS_PROXY and ALL_PROXY.`,
    );
  }
  return address;
}

function covers(exception: string, { protocol, hostname, port }: URL): boolean {
  const domain = exception.replace(/^\*?\./, '');
  const names = [hostname, `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`];
  return exception === '*' || names.some((name) => name === domain || name.endsWith(`.${domain}`));
}
