import { join } from 'node:path';
import { expect } from 'vitest';
import { clusterOf, clusterSettings } from '../../src/config/cluster.ts';
import { InputPosition } from '../../src/config/reading/values.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';

const read = (value) => clusterSettings(value, new InputPosition({ code: 'invalid_settings' }, ['cluster']));

test('an address is enough, and the files of tls are found from the home', () => {
  expect(clusterOf(read('temporal.test:7233'), '/errand', {})).toEqual({
    address: 'temporal.test:7233',
    namespace: 'default',
    lost_after: 60_000,
  });
  const settings = read({ address: '[::1]:7233', tls: { ca: 'ca.pem', cert: '~/me.pem', key: '/keys/me.key' } });
  expect(clusterOf(settings, '/errand', { HOME: '/me' }).tls).toEqual({
    ca: '/errand/ca.pem',
    cert: '/me/me.pem',
    key: '/keys/me.key',
  });
});

test("a server named in the environment does not get the file's key", () => {
  const file = read({ address: 'ours.test', api_key_env: 'TEMPORAL_API_KEY' });
  const { address, api_key_env } = clusterOf(file, '/errand', { ERRAND_CLUSTER: 'theirs.test' });
  expect([address, api_key_env]).toEqual(['theirs.test', undefined]);
});

test.for([
  [{ namespace: 'ours' }, 'needs an address'],
  ['https://me:hunter2@temporal.test', /^(?!.*hunter2).*no scheme/],
  [{ address: 'a.test', tls: { cert: 'me.pem' } }, 'both cert and key'],
  [{ address: 'a.test', api_key_env: 'CLUSTER' }, 'keeps from agents'],
  [{ adress: 'a.test' }, '"address"'],
])('%j is refused', ([value, words]) => {
  expect(() => read(value)).toThrow(words);
});

test("a project's file cannot name a cluster", async ({ world }) => {
  world.write('errand.yaml', 'cluster: temporal.test\n');
  const { json } = await world.errand(['delegate', 'Work', '--json']);
  expect(json.error).toEqual({ code: 'invalid_settings', message: expect.stringContaining('config.yaml') });
});

test('a worker says what it lacks, and a caller too', async ({ world }) => {
  const refusal = async (...args) => {
    const { code, json } = await world.errand([...args, '--json']);
    expect(code).toBe(2);
    return json.error.message;
  };
  const install = `npm install --prefix ${world.errandHome}/temporal @temporalio`;
  await addProjects(world, { Shop: {} });
  expect(await refusal('worker', '--project', 'Shop')).toContain('needs a cluster');
  world.write(join(world.errandHome, 'config.yaml'), 'cluster: 127.0.0.1:1\nagents: { farm: { pool: farm } }\n');
  expect(await refusal('worker', '--project', 'Shoop')).toContain('"Shop"');
  expect(await refusal('worker', '--project', 'Shop')).toContain(`${install}/worker@1.`);
  expect(await refusal('delegate', 'Work', '--agent', 'farm')).toContain(`${install}/client@1.`);

  expect((await world.errand(['agents', '--json'])).json.agents).toMatchObject([
    { address: 'Shop/Main', state: 'idle' },
    { address: 'cluster', state: 'failed', message: expect.stringContaining(install) },
  ]);
});
