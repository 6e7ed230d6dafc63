import { lookup } from 'node:dns';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { Refusal } from '../refusal.ts';
import { allowsPrivate, bareHost, isPublicAddress } from './addresses.ts';

const MOST_REDIRECTS = 10;
const MOST_BYTES = 3_000_000;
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

export interface Download {
  /** Where the redirects led. */
  url: URL;
  status: number;
  contentType: string;
  body: Buffer;
  isCut: boolean;
}

/** GETs a URL, holding every hop to the rule on private addresses. */
export async function download(start: URL, allowed: boolean | string[], signal: AbortSignal): Promise<Download> {
  let url = start;
  for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
    const response = await get(url, allowed, signal);
    const { statusCode: status = 0, headers } = response;
    if (!REDIRECTS.includes(status) || !headers.location) {
      return { url, status, contentType: headers['content-type'] ?? '', ...(await bodyOf(response)) };
    }
    response.destroy();
    url = new URL(headers.location, url);
  }
  throw new Error(`it redirects more than ${MOST_REDIRECTS} times`);
}

function get(url: URL, allowed: boolean | string[], signal: AbortSignal): Promise<IncomingMessage> {
  if (!/^https?:$/.test(url.protocol)) throw new Error(`only http and https can be fetched, not ${url.protocol}`);
  const guarded = !allowsPrivate(allowed, url);
  // URL has already turned odd spellings, such as 0x7f.1, into plain addresses. For those there is no lookup.
  if (guarded && isIP(bareHost(url)) && !isPublicAddress(bareHost(url))) throw privateAddress(url);
  // With no shared agent, no connection that another task was allowed to open is reused.
  const options = { headers: HEADERS, signal, agent: false, lookup: guarded ? publicLookup(url) : undefined };
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).get(url, options, resolve).on('error', reject);
  });
}

/** The socket connects to what this returns, so a name cannot resolve one way for the check and another for use. */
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

function privateAddress(url: URL): Refusal {
  return new Refusal(`Cannot fetch from ${url.host}: it is a private address`, 'that host in web_allow_private');
}

/** The bound applies after decompression, which can make a small body huge. */
async function bodyOf(response: IncomingMessage): Promise<Pick<Download, 'body' | 'isCut'>> {
  const decompressor = DECOMPRESSORS.get(response.headers['content-encoding']?.toLowerCase() ?? '');
  const stream: Readable = decompressor ? pipeline(response, decompressor(), () => {}) : response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MOST_BYTES) break;
  }
  return { body: Buffer.concat(chunks).subarray(0, MOST_BYTES), isCut: size > MOST_BYTES };
}
