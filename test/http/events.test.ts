import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { test } from '../support/test.ts';
import { serve } from './serve.ts';

async function collect(events, isLast = () => false) {
  const seen = [];
  for await (const event of events) if (seen.push(event) && isLast(event)) break;
  return seen;
}

test('a stream resumes from an id with nothing missed or repeated, even on another server', async ({
  world,
  model,
}) => {
  const held = gate({ text: ['Two\n\n', 'data: lines'] });
  await model([{ text: 'One', tool: 'read_file', args: { path: '.' } }, held]);
  const first = await serve(world);
  const id = await first.start({ goal: 'Count' });
  const before = await collect(first.events(`ids=${id}`), ({ data }) => data.type === 'tool_end');

  // An open stream or wait does not keep the server from closing, and closing the server does not end the task.
  const waiting = first.outcome(id).catch(() => 'hung up');
  await first.events('').next();
  expect(await first.close()).toMatchObject({ code: 0, stderr: '' });
  expect(await waiting).toBe('hung up');

  const second = await serve(world);
  const rest = collect(second.events(`ids=${id}&tail=0`, { 'Last-Event-ID': before.at(-1).id }));
  held.open();
  const all = [...before, ...(await rest)];
  const { entries } = (await second.get(`/tasks/${id}/logs`)).body;
  expect(entries.at(-1)).toMatchObject({ type: 'ended', status: 'completed' });
  expect(all).toMatchObject([...entries.map((data) => ({ id: String(data.seq), data })), { event: 'end' }]);

  expect(await collect(second.events(`ids=${id}&tail=2`))).toMatchObject(all.slice(-3).map(({ data }) => ({ data })));
  expect(await collect(second.events(`ids=${id}&tail=500`))).toHaveLength(all.length);
  expect(await collect(second.events(`ids=${id}&after=${entries.at(-1).seq}&tail=0`))).toMatchObject([
    { event: 'end' },
  ]);
});
