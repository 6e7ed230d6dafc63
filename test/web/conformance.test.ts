import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { serve } from '../http/serve.ts';
import { test } from '../support/test.ts';
import { CONFORMANCE } from './install.ts';

/**
 * The checks of each scenario that applies. The others need what errand does not offer (resources, prompts, logging,
 * completions, sessions), or tools that only the suite's own sample server has.
 */
const SCENARIOS = {
  'server-initialize': ['server-initialize'],
  ping: ['ping'],
  'tools-list': ['tools-list'],
  'dns-rebinding-protection': ['localhost-host-rebinding-rejected', 'localhost-host-valid-accepted'],
};

/** The suite cannot send a token, so this adds one and changes nothing else, not even `Host`. */
async function withToken({ port, token }) {
  const proxy = createServer((incoming, outgoing) => {
    const { method, url: path } = incoming;
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
    const forwarded = request({ host: '127.0.0.1', port, method, path, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

test("MCP over HTTP passes the official conformance suite's scenarios that apply", async ({ world }) => {
  const url = await withToken(await serve(world));
  const [node, suite] = CONFORMANCE;
  for (const [scenario, checks] of Object.entries(SCENARIOS)) {
    const folder = join(world.root, scenario);
    const args = [suite, 'server', '--url', url, '--scenario', scenario, '--output-dir', folder];
    await promisify(execFile)(node, args, { cwd: world.cwd, env: world.env });
    const results = JSON.parse(world.read(join(folder, readdirSync(folder)[0], 'checks.json')));
    expect(results).toMatchObject(checks.map((id) => ({ id, status: 'SUCCESS' })));
  }
});
