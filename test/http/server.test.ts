import { cpSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { request } from 'node:http';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { test } from '../support/test.ts';
import { CLI, ROOT } from '../support/world.ts';
import { serve } from './serve.ts';

/** Unlike `fetch`, this sends any header. It never ends a POST, so a refusal has to come before the body's end. */
function knock({ port }, path, headers, body?) {
  return new Promise((resolve, reject) => {
    const sent = request(
      { host: '127.0.0.1', port, path, headers, method: body ? 'POST' : 'GET' },
      async (response) => {
        resolve([response.statusCode, (await json(response)).error?.code].join(' ').trim());
        sent.destroy();
      },
    ).on('error', reject);
    if (body) sent.write(body);
    else sent.end();
  });
}

test('no one else gets in', async ({ world }) => {
  const ui = await serve(world);
  const { port, token } = ui;
  expect(ui).toMatchObject({ url: `http://127.0.0.1:${port}`, token: expect.stringMatching(/^[0-9a-f]{48}$/) });
  const Authorization = `Bearer ${token}`;

  for (const path of [
    '/api/tasks',
    '/api/events',
    '/api/openapi.json',
    '/mcp',
    '/%61pi/tasks',
    '//api/tasks',
    '/../cli.js',
  ]) {
    for (const headers of [
      {},
      { Cookie: `token=${token}` },
      { Authorization: token },
      { Authorization: `${Authorization}0` },
    ]) {
      expect(await knock(ui, `${path}?token=${token}`, headers)).toBe('401 access_denied');
    }
  }
  const strangers = [
    ...['errand.test', `127.0.0.1.errand.test:${port}`, `localhost.errand.test:${port}`].map((Host) => ({ Host })),
    ...['http://errand.test', 'null', `http://127.0.0.1:${port + 1}`, `https://127.0.0.1:${port}`].map((Origin) => ({
      Origin,
    })),
    { Host: `errand.test:${port}`, Origin: `http://errand.test:${port}` },
  ];
  for (const path of ['/', '/api/tasks', '/mcp']) {
    for (const headers of strangers)
      expect(await knock(ui, path, { Authorization, ...headers })).toBe('403 access_denied');
  }
  for (const Host of [`127.0.0.1:${port}`, 'localhost:8000']) {
    expect(await knock(ui, '/api/tasks', { Authorization, Host, Origin: `http://${Host}` })).toBe('200');
  }

  for (const path of ['/api/tasks', '/mcp']) {
    expect(await knock(ui, path, {}, '{')).toBe('401 access_denied');
    expect(await knock(ui, path, { Authorization, 'Content-Length': 17e6 }, '{')).toBe('413 limit_exceeded');
    expect(await knock(ui, path, { Authorization }, Buffer.alloc(16 * 1024 * 1024 + 1))).toBe('413 limit_exceeded');
  }

  const page = await fetch(`${ui.url}/tasks/abc`);
  expect(await page.text()).not.toContain(token);
  for (const { headers } of [page, await fetch(`${ui.url}/mcp`), await ui.get('/tasks'), await ui.get('/tasks/zzz')]) {
    expect(headers.get('Content-Security-Policy')).toMatch(/^default-src 'none'(; [a-z-]+ '(self|none|script)')+$/);
    expect(headers.get('X-Content-Type-Options')).toBe('nosniff');
    expect(headers.has('Access-Control-Allow-Origin')).toBe(false);
  }
});

test('a taken port, a weak token and a start inside a task are refused, and no task sees the token', async ({
  world,
  model,
}) => {
  await model([{ shell: `echo "[$ERRAND_UI_TOKEN]"; node ${CLI} ui --port 0` }, ({ results }) => results[0]]);
  const ERRAND_UI_TOKEN = 'k'.repeat(32);
  const ui = await serve(world, { env: { ERRAND_UI_TOKEN } });
  expect(ui.token).toBe(ERRAND_UI_TOKEN);
  await Promise.all([
    expect(serve(world, { port: ui.port })).rejects.toThrow(`Port ${ui.port} is in use`),
    expect(serve(world, { port: 70_000 })).rejects.toThrow('from 0 to 65535'),
    expect(serve(world, { env: { ERRAND_UI_TOKEN: 'secret' } })).rejects.toThrow('32 or more'),
  ]);
  const { summary } = await ui.outcome(await ui.start({ goal: 'Serve' }));
  expect(summary).toMatch(/\[\][\s\S]*A task cannot serve the page/);
});

test('a server outlasts an upgrade of its own files', async ({ world, model }) => {
  await model('{"n": 1}');
  const dist = join(world.root, 'package/dist');
  cpSync(dirname(CLI), dist, { recursive: true });
  for (const name of ['package.json', 'node_modules']) symlinkSync(join(ROOT, name), join(dist, '..', name));
  const ui = await serve(world, { cli: join(dist, 'cli.js') });
  const lasting = ['cli.js', 'runner.js', 'build.json'];
  for (const name of readdirSync(dist)) if (!lasting.includes(name)) rmSync(join(dist, name), { recursive: true });

  const [, script] = /src="(.*?)"/.exec(await (await fetch(ui.url)).text());
  expect((await fetch(ui.url + script)).headers.get('Content-Type')).toContain('javascript');
  const id = await ui.start({ goal: 'Count to one', output_schema: { type: 'object' } });
  expect((await ui.outcome(id)).output).toEqual({ n: 1 });
});
