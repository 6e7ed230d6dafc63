import { join } from 'node:path';
import { expect } from 'vitest';
import { cloudsOfProviders, cloudsSwitchedOn } from '../../src/core/clouds.ts';
import { proxyFor } from '../../src/core/proxy.ts';
import { Redactor } from '../../src/core/secrets.ts';
import { programSecrets } from '../../src/drivers/shared/launch-settings.ts';
import { test } from '../support/test.ts';

const PROXY = 'http://worker:not-a-real-password@127.0.0.1:1';

test("a program gets a cloud's secrets only if its model or a switch chooses that cloud", async ({ world }) => {
  const secrets = { AWS_SECRET_ACCESS_KEY: 'a', GOOGLE_APPLICATION_CREDENTIALS: 'b', AZURE_CLIENT_SECRET: 'c' };
  const context = { env: { ...world.env, ...secrets } };
  const given = (clouds) =>
    programSecrets(context, { vendor: [], clouds, userFiles: [], projectFiles: [], trusted: false });
  expect(await given(cloudsOfProviders(['amazon-bedrock/a', undefined]))).toEqual(['AWS_SECRET_ACCESS_KEY']);
  expect(await given(cloudsOfProviders(['google-vertex-anthropic/a']))).toEqual(['GOOGLE_APPLICATION_CREDENTIALS']);
  expect(await given(cloudsOfProviders(['openrouter/azure/a']))).toEqual([]);
  const switches = { CLAUDE_CODE_USE_FOUNDRY: 'true', CLAUDE_CODE_USE_BEDROCK: '0' };
  expect(await given(cloudsSwitchedOn(switches))).toEqual(['AZURE_CLIENT_SECRET']);
});

test.for([
  ['http://worker:short@proxy:80', 'http://[redacted]@proxy:80', 'worker:short'],
  ['http://worker:Long/pass-1@proxy', 'http://worker:[redacted]@proxy', 'worker:Long/pass-1'],
  ['worker:Long-pass-1@proxy:80', 'worker:[redacted]@proxy:80', 'worker:Long-pass-1'],
  ['http://worker:Long@pass%231@proxy', 'http://worker:[redacted]@proxy', 'worker:Long@pass#1'],
])('the proxy %s is redacted, and so is the header that it becomes', ([https_proxy, shown, login]) => {
  const text = `${https_proxy} Basic ${btoa(login)}`;
  expect(new Redactor({ https_proxy }).text(text)).toBe(`${shown} Basic [redacted]`);
});

test.for(['100%', 'a/b', '12#b'])('a proxy with the unescaped password %s is refused', (password) => {
  const env = { HTTPS_PROXY: `http://worker:${password}@proxy.test` };
  expect(() => proxyFor(new URL('https://server.test'), env)).toThrow('must be percent-encoded');
});

test("a command agent gets the project's notes, and the proxy, whose password is redacted", async ({ world }) => {
  world.write('GEMINI.md', 'Indent with tabs.');
  const agents = { echo: { command: ['sh', '-c', 'cat; echo "$HTTPS_PROXY"'] } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const { json } = await world.errand(['delegate', 'Work', '--agent', 'echo', '--json'], {
    env: { HTTPS_PROXY: PROXY },
  });
  expect(json.results[0].summary).toMatch(/Indent with tabs\..*Work.*worker:\[redacted\]@127/s);
  expect(json.results[0].warnings.join()).not.toContain('env_allow');

  const flags = ['--agent', 'echo', '--verify', 'test -z "$HTTPS_PROXY"', '--json'];
  const checked = await world.errand(['delegate', 'Work', ...flags], { env: { HTTPS_PROXY: PROXY } });
  expect(checked.json.results[0].status).toBe('completed');
  expect(checked.json.results[0].warnings.join()).toContain('env_allow: [HTTPS_PROXY]');
});

test.for([
  { env: {}, printed: 'length 0', warnings: 1 },
  { env: { ERRAND_ENV_ALLOW: 'HTTPS_PROXY' }, printed: `length ${PROXY.length}`, warnings: 0 },
])('a shell lacks the proxy, with one warning, unless env_allow names it: $env', async (expected, { world, model }) => {
  const step = { shell: 'echo length ${#HTTPS_PROXY}' };
  const { requests } = await model([step, step, 'Done.']);
  const { json } = await world.errand(['delegate', 'Work', '--json'], { env: { HTTPS_PROXY: PROXY, ...expected.env } });
  expect(requests.at(-1).results[0]).toContain(expected.printed);
  const warnings = json.results[0].warnings.filter((text) => text.includes('env_allow: [HTTPS_PROXY]'));
  expect(warnings).toHaveLength(expected.warnings);
});
