import { expect } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import { appears, until } from '../recovery/support.ts';
import { storeOf } from '../store/support.ts';
import { gate } from '../support/gate.ts';
import { test } from '../support/test.ts';

test('a steer that is sent during a tool call is pending until the agent has it', async ({ world, model }) => {
  const answer = gate('Done.');
  await model([{ shell: `touch started; ${until('steered')}; touch seen; ${until('go')}` }, answer]);
  const [{ task_id }] = (await world.errand(['delegate', 'Work', '--detach', '--json'])).json.results;
  const person = createBroker({ store: await storeOf(world), env: world.env })({ id: 'person', kind: 'user' });
  const pending = async () => (await person.detail(task_id)).pending_steers;
  await appears(world, 'started');

  await world.errand(['steer', task_id, 'Hurry']);
  world.write('steered', '');
  await appears(world, 'seen');
  expect(await pending()).toEqual(['Hurry']);
  world.write('go', '');
  await answer.reached;
  await expect.poll(pending).toEqual([]);
  answer.open();
});
