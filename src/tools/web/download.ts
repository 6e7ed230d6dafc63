import { lookup } from 'node:dns';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import ipaddr from 'ipaddr.js';
import { AccessDeniedError } from '../denial.ts';

const MAX_REDIRECTS = 10;
const MAX_BYTES = 3_000_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);
const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; errand)',
  accept: 'text/markdown, text/html;q=0.9, */*;q=0.8',
  'accept-encoding': 'gzip, br',
};
const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

export interface Download {
  /** Where the redirects led. */
  url: URL;
  status: number;
  contentType: string;
  body: Buffer;
  isCut: boolean;
}

/** Downloads a URL. The rule on private addresses applies to the URL and to every redirect. */
export async function download(start: URL, allowed: boolean | string[], signal: AbortSignal): Promise<Download> {
  let url = start;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const response = await get(url, allowed, signal);
    const { statusCode: status = 0, headers } = response;
    if (!REDIRECTS.includes(status) || !headers.location) {
      return { url, status, contentType: headers['content-type'] ?? '', ...(await bodyOf(response)) };
    }
    response.destroy();
    url = new URL(headers.location, url);
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

function get(url: URL, allowed: boolean | string[], signal: AbortSignal): Promise<IncomingMessage> {
  if (!/^https?:$/.test(url.protocol)) throw new Error(`only http and https can be fetched, not ${url.protocol}`);
  const guarded = !allowsPrivate(allowed, url);
  // An IP address gets no DNS lookup, so it is checked here. `URL` has already normalised spellings such as 0x7f.1.
  if (guarded && isIP(bareHost(url)) && !isPublicAddress(bareHost(url))) throw privateAddress(url);
  // `agent: false` prevents the reuse of a connection that another task was allowed to open.
  const options = { headers: HEADERS, signal, agent: false, lookup: guarded ? publicLookup(url) : undefined };
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).get(url, options, resolve).on('error', reject);
  });
}

/**
 * A DNS lookup that refuses private addresses. The socket connects to the very address that was checked, so a name
 * cannot resolve one way for the check and another way for the connection.
 */
function publicLookup(url: URL): LookupFunction {
  return (hostname, options, done) => {
    lookup(hostname, { ...options, all: true }, (error, found = []) => {
      const [first] = found;
      if (error || !first) done(error, []);
      else if (!found.every(({ address }) => isPublicAddress(address))) done(privateAddress(url), []);
      else if (options.all) done(null, found);
      else done(null, first.address, first.family);
    });
  };
}

function privateAddress(url: URL): AccessDeniedError {
  return new AccessDeniedError(
    `Cannot fetch from ${url.host}: it is a private address`,
    'that host in web_allow_private',
  );
}

/** Reads the body up to the size limit. The limit applies after decompression, which can make a small body huge. */
async function bodyOf(response: IncomingMessage): Promise<Pick<Download, 'body' | 'isCut'>> {
  const decompressor = DECOMPRESSORS.get(response.headers['content-encoding']?.toLowerCase() ?? '');
  const stream: Readable = decompressor ? pipeline(response, decompressor(), () => {}) : response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BYTES) break;
  }
  return { body: Buffer.concat(chunks).subarray(0, MAX_BYTES), isCut: size > MAX_BYTES };
}

/**
 * Whether an IP address is on the public internet. An IPv6 address that wraps an IPv4 address is judged by the latter.
 */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  if (address.kind() === 'ipv4') return address.range() === 'unicast';
  if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(-4).join('.'));
  return address.match(GLOBAL_IPV6) && address.range() === 'unicast';
}

/** Whether `web_allow_private` covers a URL. An entry is a host, or a host with a port. */
function allowsPrivate(allowed: boolean | string[], url: URL): boolean {
  if (typeof allowed === 'boolean') return allowed;
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const names = [url.hostname, bareHost(url), `${url.hostname}:${port}`];
  return allowed.some((entry) => names.includes(entry.toLowerCase()));
}

/** The host without the brackets of an IPv6 address. */
function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}
