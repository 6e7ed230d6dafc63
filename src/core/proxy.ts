import type { Environment } from './settings.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

/** The variables that say how to get out of a company's network, and which certificates to accept on the way. */
export const NETWORK_VARIABLES = [
  ...['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]),
  ...['NODE_EXTRA_CA_CERTS', 'NODE_USE_SYSTEM_CA', 'NODE_USE_ENV_PROXY', 'SSL_CERT_FILE', 'SSL_CERT_DIR'],
  ...['REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO', 'CODEX_CA_CERTIFICATE', 'HERMES_CA_BUNDLE'],
  ...['CLAUDE_CODE_CLIENT_CERT', 'CLAUDE_CODE_CLIENT_KEY', 'CLAUDE_CODE_CLIENT_KEY_PASSPHRASE'],
];

/**
 * Returns the proxy that the environment names for a server, using curl's variables. Loopback is always reached
 * directly.
 */
export function proxyFor(server: URL, env: Environment): string | undefined {
  const variable = proxyVariableFor(server, env);
  const proxy = variable && env[variable]?.trim();
  if (!proxy) return undefined;
  const address = proxy.includes('://') ? proxy : `http://${proxy}`;
  // The error leaves out the proxy's address, because it may hold a password.
  if (!/^https?:/i.test(address) || !isWellEncoded(address)) {
    throw new Error(
      `The proxy for ${server.host} must be an http:// or https:// URL. Check HTTPS_PROXY and ALL_PROXY. ` +
        'A password in it must be percent-encoded.',
    );
  }
  return address;
}

/** The name of the variable that holds a server's proxy, or undefined if the server is reached directly. */
export function proxyVariableFor(server: URL, env: Environment): string | undefined {
  const exceptions =
    (env.no_proxy || env.NO_PROXY)
      ?.trim()
      .toLowerCase()
      .split(/[\s,]+/) ?? [];
  if (LOOPBACK.test(server.hostname) || exceptions.some((exception) => covers(exception, server))) return undefined;
  return [`${server.protocol.slice(0, -1)}_proxy`, 'all_proxy']
    .flatMap((name) => [name, name.toUpperCase()])
    .find((name) => env[name]?.trim());
}

/** An unescaped `/`, `?` or `#` in a password ends the host early, and the `@` then falls into the rest of the URL. */
function isWellEncoded(address: string): boolean {
  try {
    const { username, password, pathname, search, hash } = new URL(address);
    decodeURIComponent(username + password);
    return !(pathname + search + hash).includes('@');
  } catch {
    return false;
  }
}

function covers(exception: string, { protocol, hostname, port }: URL): boolean {
  const domain = exception.replace(/^\*?\./, '');
  const names = [hostname, `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`];
  return exception === '*' || names.some((name) => name === domain || name.endsWith(`.${domain}`));
}
