import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { MessageOutbox } from '../../../src/drivers/remote/task-workflow.ts';

/** Flushes to a workflow with this much history, and gives the ids of the messages that were sent. */
async function flush(outbox, history) {
  const sent = [];
  const workflows = { getHandle: () => ({ signal: async (_name, id) => sent.push(id) }) };
  await outbox.flush({ call: (use) => use(workflows) }, 'task', { historyBytes: 0, historyEvents: 0, ...history });
  return sent;
}

test('messages go once and in order, and never into a history that is nearly full', async () => {
  const outbox = new MessageOutbox();
  for (const id of ['first', 'second', 'first']) outbox.add(id, { steer: id });
  expect(await flush(outbox, { historyBytes: 20_000_000 })).toEqual([]);
  expect(await flush(outbox, { historyEvents: 20_000 })).toEqual([]);
  expect(await flush(outbox)).toEqual(['first', 'second']);
  expect(await flush(outbox)).toEqual([]);
});

test('a message past the size of a payload is turned down', () => {
  expect(new MessageOutbox().add('large', { steer: randomBytes(1_100_000).toString('base64') })).toBe(false);
});
