import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as bodyOf } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished } from 'vitest';
import { isPublicAddress } from '../../src/tools/web/download.ts';
import { PROXY_PASSWORD, startProxy } from '../support/proxy.ts';
import { restOf, test } from './support.ts';

/** `routes` maps a path to `[status, headers, body]`. Any other path is never answered. */
async function serve(routes) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await bodyOf(request) });
    const route = routes[request.url.split('?')[0]];
    if (route) response.writeHead(route[0], route[1]).end(route[2]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { port, requests, url: `http://127.0.0.1:${port}` };
}

const typed = (type, body, more) => [200, { 'content-type': type, ...more }, body];
const json = (value) => typed('application/json', JSON.stringify(value));
const OPEN = { settings: { web_allow_private: true } };

test('only addresses of the public internet count as public', () => {
  const others = `0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::7f00:1
    64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 nonsense`;
  expect(others.split(/\s+/).filter(isPublicAddress)).toEqual([]);
  const publics = ['8.8.8.8', '172.32.0.1', '2606:4700::1111', '::ffff:8.8.8.8', '64:ff9b::808:808'];
  expect(publics.filter(isPublicAddress)).toEqual(publics);
});

describe('web_fetch', () => {
  test('refuses a private address in any spelling, or behind a name', async ({ open }) => {
    const { port, requests } = await serve({ '/': typed('text/plain', 'private') });
    const box = await open();
    const hosts = ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '0177.0.0.1', '[::ffff:127.0.0.1]', 'a@127.1'];
    for (const host of hosts) await box.call('web_fetch', { url: `http://${host}:${port}/` });
    expect(box.denied()).toEqual(hosts.map(() => expect.stringContaining('web_allow_private')));
    expect(requests).toEqual([]);
  });

  test('holds each redirect to the same rule', async ({ world, open }) => {
    const hidden = await serve({ '/': typed('text/plain', 'private') });
    const to = (location) => [302, { location }];
    const allowed = await serve({
      '/address': to(hidden.url),
      '/name': to(`http://localhost:${hidden.port}`),
      '/file': to(`file://${world.write('a', 'local')}`),
      '/loop': to('/loop'),
      '/moved': to('/page'),
      '/page': typed('text/plain', 'here'),
    });
    const box = await open({ settings: { web_allow_private: [`127.0.0.1:${allowed.port}`] } });
    const fetch = (path) => box.text('web_fetch', { url: allowed.url + path });
    expect(await fetch('/moved')).toBe(`[Redirected to ${allowed.url}/page]\nhere`);
    expect(await fetch('/address')).toMatch(/^Denied/);
    expect(await fetch('/name')).toMatch(/^Denied/);
    expect(await fetch('/file')).toContain('only http and https');
    expect(await fetch('/loop')).toContain('redirects more than 10 times');
    expect(hidden.requests).toEqual([]);
  });

  test('gives readable text', async ({ open }) => {
    const html = `<html><head><title>Guide</title><style>p{}</style></head><body><nav>Menu</nav><h1>Set up</h1>
      <script>track()</script><p>Tom &amp; <a href="../next">more</a></p><pre>a\n  b</pre>
      <table><tr><th>k</th><th>v</th></tr><tr><td>x</td><td>1</td></tr></table></body></html>`;
    const { url } = await serve({
      '/docs/page': typed('text/html', gzipSync(html), { 'content-encoding': 'gzip' }),
      '/json': typed('application/json', brotliCompressSync('{"a":"<b>"}'), { 'content-encoding': 'br' }),
      '/header': typed('text/plain; charset=windows-1252', Buffer.from([0x80, 0xe9])),
      '/meta': typed('text/html', Buffer.from('<meta charset="shift_jis"><p>\x93\xfa\x96\x7b', 'latin1')),
      '/marked': typed('text/plain; charset=latin1', Buffer.from('\ufeffé', 'utf16le')),
      '/shifting': typed('text/plain; charset=iso-2022-jp', '\x1b$BF|K\\\x1b(B'),
      '/unknown': typed('text/plain; charset=nonsense', 'é'),
      '/commented': typed('text/html', '<!-- <meta charset="koi8-r"> --><p>é'),
      '/deep': typed('text/html', `<p>top</p>${'<div>'.repeat(500_000)}<script>track()</script>`),
      '/pdf': typed('application/pdf', '%PDF'),
      '/gone': [404, {}, 'No such page'],
    });
    const box = await open(OPEN);
    const fetch = (path) => box.text('web_fetch', { url: url + path });
    expect(await fetch('/docs/page')).toBe(`Guide\n\nSet up\n\nTom & more [${url}/next]\n\na\n  b\n\nk | v |\nx | 1 |`);
    expect(await fetch('/json')).toBe('{"a":"<b>"}');
    expect(await fetch('/header')).toBe('€é');
    for (const path of ['/meta', '/shifting']) expect(await fetch(path), path).toBe('日本');
    for (const path of ['/marked', '/unknown', '/commented']) expect(await fetch(path), path).toBe('é');
    expect(await fetch('/deep')).toBe('top');
    expect(await fetch('/pdf')).toContain('not text but application/pdf');
    expect(await box.call('web_fetch', { url: `${url}/gone` })).toEqual({
      text: '[HTTP 404]\nNo such page',
      failed: true,
    });
    expect(await box.text('web_fetch', { url: 'two words' })).toContain('is not a web address');
  });

  test('bounds a body that expands, and keeps the rest readable', async ({ open }) => {
    const body = gzipSync('line\n'.repeat(2_000_000));
    const { url } = await serve({ '/': typed('text/plain', body, { 'content-encoding': 'gzip' }) });
    const box = await open(OPEN);
    const text = await box.text('web_fetch', { url });
    expect(text.length).toBeLessThan(31_000);
    expect(text).toContain('Only the first 3000000 bytes');
    expect(await box.text('read_file', restOf(text))).toMatch(/^\d+\|line\n\d+\|line\n/);
  });

  test('ends when it is aborted', async ({ open }) => {
    const { url, requests } = await serve({});
    const stop = new AbortController();
    const fetched = (await open(OPEN)).call('web_fetch', { url }, { signal: stop.signal });
    await expect.poll(() => requests.length).toBe(1);
    stop.abort();
    await expect(fetched).rejects.toThrow('aborted');
  });
});

describe('web_search', () => {
  const hit = { title: 'Title', url: 'https://example.com/' };
  const FOUND = 'Title\nhttps://example.com/\nan excerpt';

  test('speaks to SearXNG, Brave and Tavily', async ({ open }) => {
    const { url, requests } = await serve({
      '/search': json({ results: [{ ...hit, content: 'an excerpt' }] }),
      '/res/v1/web/search': json({ web: { results: [{ ...hit, description: 'an <strong>excerpt</strong>' }] } }),
    });
    const choices = [
      { settings: { search_url: `${url}/search` } },
      { env: { BRAVE_API_KEY: 'brave-key', BRAVE_BASE_URL: url } },
      { env: { TAVILY_API_KEY: 'tavily-key', TAVILY_BASE_URL: url } },
    ];
    for (const choice of choices) expect(await (await open(choice)).text('web_search', { query: 'a&b' })).toBe(FOUND);
    expect(requests).toMatchObject([
      { url: '/search?q=a%26b&format=json' },
      { url: '/res/v1/web/search?q=a%26b', headers: { 'x-subscription-token': 'brave-key' } },
      { headers: { authorization: 'Bearer tavily-key' }, body: '{"query":"a&b","max_results":8}' },
    ]);
  });

  test('goes through a proxy with a password, which web_fetch names and does not use', async ({ open }) => {
    const { url } = await serve({ '/search': json({ results: [{ ...hit, content: 'an excerpt' }] }) });
    const proxy = await startProxy();
    onTestFinished(proxy.close);
    const settings = { search_url: proxy.behind(url), web_allow_private: true };
    const box = await open({ settings, env: proxy.env });
    expect(await box.text('web_search', { query: 'a' })).toBe(FOUND);

    const wrong = await open({ settings, env: { HTTP_PROXY: proxy.url.replace(PROXY_PASSWORD, 'wrong') } });
    expect(await wrong.text('web_search', { query: 'a' })).toContain('407');
    // Nothing listens at port 1, and this spelling of loopback is not exempt from the proxy.
    const direct = await box.text('web_fetch', { url: 'http://[::ffff:127.0.0.1]:1/' });
    expect(direct).toContain('ignores the proxy in HTTP_PROXY');
  });

  test("prefers the provider's search, and falls back when it fails", async ({ open }) => {
    const routes = { '/search': json({ results: [{ ...hit, content: 'an excerpt' }] }) };
    const { url } = await serve(routes);
    const providerSearch = async (query) => (query === 'easy' ? 'from the provider' : Promise.reject(new Error('off')));
    const box = await open({ providerSearch, env: { SEARXNG_URL: url } });
    expect(await box.text('web_search', { query: 'easy' })).toBe('from the provider');
    expect(await box.text('web_search', { query: 'hard' })).toBe(FOUND);
    routes['/search'] = [429, {}, 'Slow down'];
    expect(await box.text('web_search', { query: 'hard' })).toMatch(/provider: off\nSearXNG: HTTP 429 Slow down/);
  });
});
