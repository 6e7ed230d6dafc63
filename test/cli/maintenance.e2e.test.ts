import { expect } from 'vitest';
import { test } from '../support/test.ts';

test('doctor and gc say when the store is over its size', async ({ world }) => {
  const store = async () => (await world.errand(['doctor', '--json'])).json.checks.find(({ name }) => name === 'store');
  expect(await store()).toMatchObject({ state: 'ok' });
  world.write(`${world.errandHome}/config.yaml`, 'retention: { size: 1KB }\n');
  expect(await store()).toMatchObject({ state: 'warning', detail: expect.stringContaining('errand gc') });
  expect((await world.errand(['gc'])).stdout).toContain('still over its size');
});
