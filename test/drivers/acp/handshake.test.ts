import { expect } from 'vitest';
import { test } from '../../support/agents/bench.ts';
import { FAKES } from '../../support/agents/fakes.ts';

test('one internal error costs neither the task nor its conversation, and a second ends it', async ({
  hire,
  world,
}) => {
  const agent = await hire(FAKES.acp, 'Done.');
  world.env.FAKE_FAILED_OPENINGS = '1';
  const first = await agent.delegate();
  const resumed = await agent.outcome('resume', first.task_id, 'Go on');
  expect([first.error, resumed.error]).toEqual([null, null]);
  expect(resumed.warnings.join()).not.toContain('lost');

  world.env.FAKE_FAILED_OPENINGS = '2';
  expect(await agent.delegate()).toMatchObject({ exit_reason: 'launch_error' });
});
