import { expect } from 'vitest';
import { test } from '../../support/test.ts';
import { openAgent } from './harness.ts';

test("has the instructions, the folder, and the project's notes of every name with their imports", async ({
  world,
}) => {
  world.repository({
    'AGENTS.md': 'Use tabs. @docs/style.md',
    'docs/style.md': 'Write short lines.',
    'api/GEMINI.md': 'Version every route.',
  });
  const folder = `${world.cwd}/api`;
  const agent = await openAgent('Done', { folder, instructions: 'Be brief.' });
  await agent.turn();
  const [{ system }] = agent.requests;
  expect(system).toMatch(/Use tabs.*Write short lines.*Version every route.*Be brief/s);
  expect(system).toContain(folder);
  expect(agent.eventsOf('warning')).toEqual([]);
});
