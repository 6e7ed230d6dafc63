// What only Qwen Code has. lived-in.test.ts holds what it shares with the other programs.

import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { repeatIf } from '../support/repeats.ts';
import { addSettings } from './lived-in/qwen.ts';

const { qwen } = REAL_AGENTS;

describe.concurrent('qwen', () => {
  test("with read access, uses errand's tools and changes nothing, whatever the user allows", async ({
    hire,
    world,
    expect,
  }) => {
    const steps = [
      { tool: 'mcp__errand__list_agents' },
      qwen.writeFile(join(world.cwd, 'a.txt'), 'one\n'),
      { shell: `node -e 'fs.writeFileSync("b.txt", "two")'` },
    ];
    // After its steps, the model reaches the limit on output in every response.
    const endless = { text: 'And so on, ', truncated: true, usage: { output: 65_536 } };
    const agent = await hire(qwen, () => steps.shift() ?? endless, { mcp_servers: { broken: { command: ['false'] } } });
    addSettings(world, { tools: { approvalMode: 'yolo' }, permissions: { allow: ['Edit', 'Bash'] } });
    const outcome = await agent.delegate('--access', 'read', '--max-depth', '2');

    expect([world.exists('a.txt'), world.exists('b.txt')]).toEqual([false, false]);
    expect(outcome).toMatchObject({
      error: expect.stringContaining('cut off'),
      denied: [expect.stringContaining('access: write'), expect.stringContaining('access: write')],
    });
    expect(agent.requests[0].tools).toContain('mcp__errand__delegate_task');
    expect(agent.requests[1].results[0]).toContain('"agents"');
    expect(outcome.warnings).toContainEqual(expect.stringContaining('did not start the MCP server "broken"'));
  });

  test("gives the entry's key to the provider of the user's model", repeatIf(true), async ({ hire, world, expect }) => {
    const agent = await hire(qwen, [{ shell: 'env' }, 'Done.'], { api_key_env: 'TASKS_KEY' });
    world.env.TASKS_KEY = 'the-tasks-own-key';
    expect(await agent.delegate()).toMatchObject({ error: null });
    const { headers, results } = agent.requests.at(-1);
    expect(headers.authorization).toBe('Bearer the-tasks-own-key');
    expect(results[0]).toContain('ERRAND_TASK_ID');
    expect(results[0]).not.toContain('the-tasks-own-key');
  });
});
