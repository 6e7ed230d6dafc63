import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { STATUSES } from '../../src/core/outcome.ts';
import { OutcomeReminders, REMINDER_BYTES } from '../../src/mcp/tool-calls.ts';
import { bytesOf } from '../../src/tools/delegation/shorten.ts';

const ended = (batch_id = randomUUID(), status = 'interrupted') => ({
  task_id: randomUUID(),
  batch_id,
  status,
  goal: '\0😀'.repeat(100),
});

test('each batch is mentioned once, a few at a time, within the room kept for it', () => {
  const large = [randomUUID(), randomUUID(), randomUUID()];
  const singles = [ended(), ended(), ended(), ended()];
  const tasks = [...Array.from({ length: 9999 }, (_, n) => ended(large[n % 3], STATUSES[2 + (n % 5)])), ...singles];
  const reminders = new OutcomeReminders();
  const replies = [1, 2, 3].map(() => reminders.take(tasks, new Set()));
  expect(replies.flatMap(({ ended }) => ended.map(({ id }) => id))).toEqual([
    ...large,
    ...singles.map((task) => task.task_id),
  ]);
  for (const unfetched of replies) expect(bytesOf({ unfetched })).toBeLessThan(REMINDER_BYTES);
  expect(reminders.take(tasks, new Set())).toBeUndefined();
});

test('what a call in flight waits for is kept for later', () => {
  const task = ended();
  const reminders = new OutcomeReminders();
  expect(reminders.take([task], new Set([task.batch_id]))).toBeUndefined();
  expect(reminders.take([task], new Set()).ended[0].id).toBe(task.task_id);
});
