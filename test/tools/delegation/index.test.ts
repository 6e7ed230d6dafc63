import { expect, onTestFinished } from 'vitest';
import { delegationTools } from '../../../src/tools/delegation/index.ts';
import { gate } from '../../support/gate.ts';
import { test } from '../../support/test.ts';

const idIn = (result) => JSON.parse(result).results[0].task_id;
const delegates = (args) => ({ tool: 'delegate_task', args });

test('only the tools on offer are made', () => {
  const names = (offer) => delegationTools({}, offer).map(({ name }) => name);
  expect(names({ delegate: true, ask: true })).toEqual(['delegate_task', 'ask_agent', 'list_agents']);
  expect(names({ delegate: true, ask: false })).toEqual(['delegate_task']);
  expect(names({ delegate: false, ask: false })).toEqual([]);
});

test("a lead answers a blocked child, merges its worktree, and sees only the child's reports", async ({
  world,
  model,
}) => {
  world.repository({ 'README.md': 'Hello\n' });
  const { requests } = await model({
    'Lead the work': [
      delegates({ goal: 'Write the version file', worktree: true, toolsets: ['file'], background: true }),
      ({ results }) => delegates({ action: 'resume', subagent_id: idIn(results[0]), message: 'v2' }),
      ({ results }) => delegates({ action: 'merge', subagent_id: idIn(results[1]) }),
      'All home.',
    ],
    'Write the version file': [
      'QUESTION: v1 or v2?',
      { tool: 'write_file', args: { path: 'version', content: 'an inner detail' } },
      'Written.',
    ],
  });
  expect((await world.errand(['run', 'Lead the work'])).code).toBe(0);
  const { results } = requests.at(-1);
  expect(results.map((result) => JSON.parse(result).counts)).toEqual([{ blocked: 1 }, { completed: 1 }, { merged: 1 }]);
  expect(results.join()).not.toContain('an inner detail');
  expect(world.read('version')).toBe('an inner detail');
});
