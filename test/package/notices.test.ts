import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { run } from '../support/installed.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

const DIST = join(ROOT, 'dist');
const read = (name) => readFileSync(join(DIST, name), 'utf8');
const bundled = JSON.parse(read('bundled-packages.json'));
const names = bundled.map(({ name }) => name);
const ids = bundled.map(({ name, version }) => `${name}@${version}`);

const audit = (world, args, env = {}) =>
  run(process.execPath, [join(ROOT, 'scripts/audit.js'), ...args], { cwd: world.cwd, env: { ...world.env, ...env } });

/** A registry on loopback that notes which versions it is asked about, and answers with `advisories`. */
async function startRegistry(advisories) {
  const asked = [];
  const server = createServer(async (request, response) => {
    response.setHeader('Content-Type', 'application/json');
    if (!request.url.endsWith('/advisories/bulk')) return response.writeHead(404).end('{}');
    const versionsByName = JSON.parse(gunzipSync(await buffer(request)).toString());
    for (const [name, versions] of Object.entries(versionsByName)) {
      asked.push(...versions.map((version) => `${name}@${version}`));
    }
    return response.end(JSON.stringify(advisories));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { asked, env: { npm_config_registry: `http://127.0.0.1:${server.address().port}` } };
}

test('the list has the packages of every bundle, and none that only builds or tests errand', () => {
  const ofPage = ['react-dom', 'lucide-react', 'micromark'];
  const ofSingleFiles = ['hono', '@modelcontextprotocol/server', '@ai-sdk/anthropic'];
  const embeddedInMcpSdk = 'content-type';
  expect(names).toEqual(expect.arrayContaining([...ofPage, ...ofSingleFiles, embeddedInMcpSdk]));
  expect(names.filter((name) => ['vitest', 'typescript', 'playwright-core'].includes(name))).toEqual([]);

  // The command line's files are not minified, so comments in them name their sources.
  const files = readdirSync(DIST).filter((name) => name.endsWith('.js'));
  const source = /(?<=^\/\/#region .*node_modules\/)(@[^/]+\/)?[^/]+(?!.*node_modules)/gm;
  const named = new Set(files.flatMap((name) => read(name).match(source) ?? []));
  expect(named).toContain('commander');
  expect([...named].filter((name) => !names.includes(name))).toEqual([]);
});

test('the notices name every listed package, each with the text of its licence file', () => {
  const notices = read('THIRD-PARTY-NOTICES.txt');
  for (const { name, version, license } of bundled) expect(notices).toContain(`\n${name} ${version} (${license})\n`);
  for (const file of ['commander/LICENSE', 'react-dom/LICENSE']) {
    expect(notices).toContain(readFileSync(join(ROOT, 'node_modules', file), 'utf8').trim());
  }
});

test('the audit lists exactly the bundled versions, and asks the registry about exactly those', async ({ world }) => {
  const { stdout } = await audit(world, ['--list']);
  expect(stdout.match(/^\S+/gm)).toEqual(ids);

  const registry = await startRegistry({});
  expect((await audit(world, [], registry.env)).stdout).toContain('found 0 vulnerabilities');
  expect(registry.asked.toSorted()).toEqual(ids.toSorted());
});

test('the audit fails when a bundled version has an advisory', async ({ world }) => {
  const advisory = { id: 1, title: 'A made-up flaw', severity: 'high', vulnerable_versions: '*', url: 'about:blank' };
  const registry = await startRegistry({ 'react-dom': [advisory] });
  await expect(audit(world, [], registry.env)).rejects.toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/react-dom.*A made-up flaw/s),
  });
});
