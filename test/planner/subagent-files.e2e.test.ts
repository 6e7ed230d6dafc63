import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/test.ts';

test('a lead finds a subagent file in list_agents, and the subagent has its instructions and cannot write', async ({
  world,
  model,
}) => {
  const description = 'Use it for: sums. Examples:\\n<example>user: "Check them"</example>';
  world.write('.claude/agents/audit.md', `---\ndescription: ${description}\ntools: Read\n---\nYou audit sums.\n`);
  const leadCalls = [
    { tool: 'list_agents', args: {} },
    { tool: 'delegate_task', args: { goal: 'Check a.txt', subagent_type: 'audit', access: 'write' } },
  ];
  const { requests } = await model(({ system, results }) => {
    if (!system.includes('You audit sums.')) return leadCalls[results.length] ?? 'Done.';
    return results.length === 0 ? { tool: 'write_file', args: { path: 'a.txt', content: '1' } } : 'They add up.';
  });

  expect((await world.errand(['run', 'Have the sums checked'])).code).toBe(0);
  const [listed, outcome] = requests.at(-1).results.map((result) => JSON.parse(result));
  expect(listed.subagents).toEqual([
    { name: 'builtin' },
    { name: 'audit', description: 'Use it for: sums.', read_only: true },
  ]);
  expect(outcome.results).toMatchObject([{ agent: 'audit', summary: 'They add up.' }]);
  expect(existsSync(join(world.cwd, 'a.txt'))).toBe(false);
  expect((await world.errand(['agents'])).stdout).toMatch(/^audit +builtin \/ .+ \/ read only \/ .+audit\.md$/m);
});
