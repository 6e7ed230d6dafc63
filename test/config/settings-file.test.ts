import { join } from 'node:path';
import { expect } from 'vitest';
import { readMachineSettings } from '../../src/config/machine.ts';
import { readEnvironment, readProjectSettings } from '../../src/config/settings-file.ts';
import { test } from '../support/test.ts';

const read = (world, content) => {
  world.write('errand.yaml', content);
  return readProjectSettings(world.cwd);
};
const server = (entry) => `agents:\n  a:\n    mcp_servers:\n      s: ${JSON.stringify(entry)}`;

test('reads a project file, with programs found from its folder', async ({ world }) => {
  const text = `Name: Façade
accept-from: []
maxSpawnDepth: 2
agents:
  Main:
  cheap: { driver: builtin, mcp_servers: { docs: { command: npx, args: [-y, docs-mcp], type: stdio } } }
  legacy: { command: [./ask.sh, 1.0], fallback: cheap }
`;
  expect(await read(world, Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'))).toEqual({
    name: 'Façade',
    accept_from: [],
    max_depth: 2,
    agents: {
      Main: {},
      cheap: { driver: 'builtin', mcp_servers: { docs: { command: ['npx', '-y', 'docs-mcp'] } } },
      legacy: { command: [join(world.cwd, 'ask.sh'), '1.0'], fallback: ['cheap'] },
    },
  });
  expect(await read(world, '# nothing yet\n')).toEqual({});
});

test.for([
  ['model: a\ninactivty: 5m', 'line 2: unknown key "inactivty". Did you mean "inactivity"?'],
  ['\nceiling: 0', 'line 2: ceiling must be longer than zero'],
  ['max_processes: 9', 'line 1: "max_processes" is for the whole machine'],
  ['agents:\n  main: {}\n  Main: {}', 'line 3: the name "Main" appears twice'],
  ['agents:\n  a/b: {}', 'must be a short name without "/"'],
  ['agents:\n  a:\n    command: ./a.sh | tee log', 'line 3: agents.a.command is not run by a shell'],
  [server({ env: { A: 'b' } }), 'needs either a command'],
  ['prices:\n  m: {input: 1}', 'line 2: prices.m needs both input and output'],
  ['model: a\n---\nmodel: b', 'line 3: a second document'],
  ['- a', 'line 1: the file must be an object'],
])('%j is refused with its line', async ([content, message], { world }) => {
  await expect(read(world, content)).rejects.toMatchObject({
    code: 'invalid_settings',
    message: expect.stringContaining(message),
  });
});

test('a settings file over 1 MB is refused', async ({ world }) => {
  await expect(read(world, '#'.repeat(1024 * 1024 + 1))).rejects.toThrow('limit of 1 MB');
});

test.for([
  server({ command: ['s'], env: { API_TOKEN: 'hunter2hunter2' } }),
  server({ command: ['s'], env: { DATABASE: 'postgres://me:hunter2hunter2@db/x' } }),
  server({ url: 'https://a.example', headers: { Authorization: 'Bearer hunter2hunter2' } }),
  server({ url: 'https://a.example/mcp?api_key=hunter2hunter2' }),
  server({ url: 'https://me:hunter2hunter2@a.example' }),
  server({ command: ['s', '--api-key=hunter2hunter2'] }),
  server({ command: ['s'], args: ['--token', 'hunter2hunter2'] }),
  'base_url: https://me:hunter2hunter2@a.example',
  'api_key_env: sk-hunter2hunter2hunter2',
])('a literal secret is refused and not repeated, case %#', async (content, { world }) => {
  const { message } = await read(world, content).catch((error) => error);
  expect(message).toMatch(/seems to hold a secret|not the key itself/);
  expect(message).not.toContain('hunter2');
});

test('references and harmless values pass', async ({ world }) => {
  for (const entry of [
    { url: 'https://a.example/mcp?key=${KEY}', headers: { Authorization: 'Bearer ${KEY}' } },
    { command: ['s', '--no-auth', '--token-file', '/etc/s/token'], env: { URL: 'pg://me:${PASS}@db', AUTH: 'none' } },
  ]) {
    expect((await read(world, server(entry))).agents.a.mcp_servers.s).toEqual(entry);
  }
});

test('variables set settings, and a wrong one is named', () => {
  const env = { ERRAND_MAX_CONCURRENT_CHILDREN: '5', ERRAND_ENV_ALLOW: 'A, B', ERRAND_MODEL: '', ERRAND_HOME: '/h' };
  expect(readEnvironment({ ...env, ERRAND_MAX_PROCESSES: '9' })).toEqual({ concurrency: 5, env_allow: ['A', 'B'] });
  expect(() => readEnvironment({ ERRAND_CEILING: 'long' })).toThrow(/^ERRAND_CEILING must be a duration/);
});

test('retention has defaults that config.yaml can change one by one', async ({ world }) => {
  const retention = async () => (await readMachineSettings({ home: world.errandHome })).retention;
  expect(await retention()).toEqual({ maxAgeMs: 30 * 86_400_000, maxBytes: 1024 ** 3 });
  world.write(join(world.errandHome, 'config.yaml'), 'retention: {size: 200 MB}');
  expect(await retention()).toEqual({ maxAgeMs: 30 * 86_400_000, maxBytes: 200 * 1024 ** 2 });
});
