import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { isAlive } from '../../src/processes/identity.ts';
import { startProxy } from '../support/proxy.ts';
import { test } from './support.ts';

const SERVER = fileURLToPath(new URL('fixtures/mcp-server.js', import.meta.url));
const env = { DOCS_TOKEN: 'docs-0123456789', OPENAI_API_KEY: 'sk-test-0123456789' };
const mcpNames = (box) => box.names.filter((name) => name.startsWith('mcp__'));

test("a stdio server's tools are offered, and it gets only the secrets that its settings name", async ({ open }) => {
  const docs = { command: ['node', SERVER], env: { TOKEN: 'x${DOCS_TOKEN}' } };
  const box = await open({ env, agent: { mcp_servers: { docs } } });
  expect(mcpNames(box)).toEqual(['env_length', 'env_length_2', 'crash', 'endless'].map((name) => `mcp__docs__${name}`));
  expect(await box.text('mcp__docs__env_length', { name: 'TOKEN' })).toBe('16');
  expect(await box.text('mcp__docs__env_length', { name: 'OPENAI_API_KEY' })).toBe('undefined');
  expect(await box.call('mcp__docs__env_length_2', null)).toEqual({ text: 'It broke', failed: true });

  // Progress is passed on, and a call outlasts any timeout of the client's.
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const stop = new AbortController();
  let endless;
  const progress = await new Promise((output) => {
    endless = box.call('mcp__docs__endless', {}, { signal: stop.signal, output });
  });
  await vi.advanceTimersByTimeAsync(4 * 3_600_000);
  vi.useRealTimers();
  stop.abort(new Error('stopped by the test'));
  expect(progress).toBe('working\n');
  await expect(endless).rejects.toThrow('stopped by the test');

  expect(await box.call('mcp__docs__crash', {})).toEqual({ text: expect.stringMatching(/closed/i), failed: true });
});

test('a read task gets only read-only tools, and the server ends with the toolbox', async ({ open }) => {
  const box = await open({
    settings: { access: 'read' },
    agent: { mcp_servers: { a: { command: ['node', SERVER] } } },
  });
  expect(mcpNames(box)).toEqual(['mcp__a__env_length']);
  expect(box.refuse('mcp__a__crash')).toContain('access: write');
  await box.close();
  expect(box.spawned.map(isAlive)).toEqual([false]);
});

test('an HTTP server gets its headers, and long names stay valid and unique', async ({ world, open }) => {
  const child = spawn(process.execPath, [SERVER, 'http'], { env: world.env });
  onTestFinished(() => void child.kill());
  const url = `http://127.0.0.1:${Number(await once(child.stdout, 'data'))}/mcp`;
  const mcp_servers = {
    ['é'.repeat(70)]: { url, headers: { authorization: 'Bearer ${DOCS_TOKEN}' } },
    anonymous: { url },
  };
  const box = await open({ env, agent: { mcp_servers } });
  expect([...new Set(mcpNames(box))]).toEqual(Array(4).fill(expect.stringMatching(/^[\w-]{64}$/)));
  expect(await box.text(mcpNames(box)[0], { name: 'LANG' })).toBe('7');
  expect(box.warnings()).toEqual([expect.stringContaining('anonymous did not start')]);
});

test('a proxy with a password leads to an HTTP server, and a stdio server gets it', async ({ world, open }) => {
  const child = spawn(process.execPath, [SERVER, 'http'], { env: world.env });
  onTestFinished(() => void child.kill());
  const proxy = await startProxy();
  onTestFinished(proxy.close);
  const url = proxy.behind(`http://127.0.0.1:${Number(await once(child.stdout, 'data'))}/mcp`);
  const far = { url, headers: { authorization: 'Bearer ${DOCS_TOKEN}' } };
  const agent = { mcp_servers: { far, near: { command: ['node', SERVER] } } };
  const box = await open({ env: { ...env, ...proxy.env }, agent });
  expect(await box.text('mcp__far__env_length', { name: 'LANG' })).toBe('7');
  expect(await box.text('mcp__near__env_length', { name: 'HTTP_PROXY' })).toBe(String(proxy.url.length));
});

test('a server that does not start is a warning that says why', async ({ open }) => {
  const mcp_servers = {
    absent: { command: ['no-such-program'] },
    broken: { command: ['sh', '-c', 'echo bad flag >&2; exit 2'] },
    unset: { command: ['true'], env: { A: '${NOT_SET}' } },
  };
  const box = await open({ agent: { mcp_servers } });
  expect(box.warnings().sort()).toEqual(
    [/absent.*no-such-program/, /broken.*bad flag/, /unset.*NOT_SET/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(box.names).toContain('read_file');
});

test('a server that never answers is given up and ended', async ({ open }) => {
  const box = await open({
    settings: { startup: 200 },
    agent: { mcp_servers: { mute: { command: ['sleep', '600'] } } },
  });
  expect(box.warnings()).toEqual([expect.stringMatching(/mute.*time/)]);
  expect(box.spawned.map(isAlive)).toEqual([false]);
});
