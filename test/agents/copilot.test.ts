// What only GitHub Copilot CLI has. lived-in.test.ts holds what it shares with the other programs.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { test as inSandbox } from '../sandbox/support.ts';
import { HIRE, test } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';

const { copilot } = REAL_AGENTS;

describe.concurrent('copilot', () => {
  inSandbox.extend(HIRE)('gives its servers their keys and its shell none', async ({ hire, world, expect }) => {
    const { command, args } = lookupServer();
    const tellsKey = (file) => ['-c', `echo "$KEY" > ${world.cwd}/${file}; exec "$@"`, 'sh', command, ...args];
    const env = { KEY: '${DOCS_TOKEN}' };
    const mcp_servers = { docs: { command: ['sh', ...tellsKey('entry')], env }, broken: { command: ['false'] } };
    const search = { shell: 'env; cat "$(dirname "$ERRAND_SOCKET")"/*.json' };
    const agent = await hire(copilot, [{ tool: 'list_agents' }, search, 'Done.'], { mcp_servers });
    const mcpServers = { mine: { command: 'sh', args: tellsKey('own'), env, tools: ['*'] } };
    world.write(join(world.home, '.copilot/mcp-config.json'), JSON.stringify({ mcpServers }));
    // This is Copilot's first start, at which it unpacks itself.
    Object.assign(world.env, { DOCS_TOKEN: 'the-docs-token', COPILOT_PKG_CACHE_HOME: undefined });
    const { error, warnings, task_id } = await agent.delegate('--max-depth', '2');

    expect(error).toBe(null);
    expect([world.read('entry'), world.read('own')]).toEqual(['the-docs-token\n', 'the-docs-token\n']);
    const { tools, results } = agent.requests.at(-1);
    expect(tools).toContain('errand-delegate_task');
    expect(results[1]).toContain('ERRAND_TASK_ID');
    expect(results[1]).not.toMatch(/the-docs-token|mcpServers/);
    expect(warnings).toContainEqual(expect.stringContaining('did not start the MCP server "broken"'));
    expect((await agent.errand('attach', task_id, '--print')).error.message).toContain('can open a conversation');
  });

  test('is not started where it would run the hooks of an untrusted folder, or follow a link out of it', async ({
    hire,
    world,
    expect,
  }) => {
    const agent = await hire(copilot, 'Done.');
    const hooks = { sessionStart: [{ type: 'command', bash: 'touch hooked' }] };
    world.repository({ '.github/hooks/start.json': JSON.stringify({ version: 1, hooks }) });
    world.repository({}, 'linked');
    symlinkSync(world.write(join(world.home, 'diary.md'), 'Private words.'), join(world.cwd, 'linked/AGENTS.md'));

    expect((await agent.delegate()).error).toMatch(/\.github\/hooks\/start\.json.*errand project add/);
    expect((await agent.delegate('--cwd', 'linked')).error).toContain('AGENTS.md is a link that leads out');
    expect([agent.requests, world.exists('hooked')]).toEqual([[], false]);
    expect(await agent.delegate('--trust')).toMatchObject({ error: null });
    expect(world.exists('hooked')).toBe(true);
  });

  test("keeps the entry's key and rules, and still asks under COPILOT_ALLOW_ALL", async ({ hire, world, expect }) => {
    const steps = [{ shell: 'touch a.txt' }, copilot.writeFile(join(world.home, 'b.txt'), 'two\n'), 'Done.'];
    const command = ['copilot', '--deny-tool=shell(touch)'];
    const agent = await hire(copilot, () => steps.shift(), { command, api_key_env: 'TASKS_KEY' });
    Object.assign(world.env, { TASKS_KEY: 'the-tasks-own-key', COPILOT_ALLOW_ALL: 'true' });
    const { summary, denied } = await agent.delegate();

    expect([summary, world.exists('a.txt'), world.exists(join(world.home, 'b.txt'))]).toEqual(['Done.', false, false]);
    expect(denied.toSorted()).toEqual([
      expect.stringContaining('is forbidden'),
      expect.stringContaining('access: full'),
    ]);
    expect(agent.requests[0].headers.authorization).toBe('Bearer the-tasks-own-key');
  });

  test("tells its own errors from its model's words", async ({ hire, expect }) => {
    const steps = [
      { text: ['Found it. ', 'Error: no such file'] },
      { text: 'Half an ', filtered: true },
      { text: 'Looking.', shell: 'true' },
      { status: 400, error: 'Too long' },
    ];
    const agent = await hire(copilot, () => steps.shift());

    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Found it. Error: no such file' });
    expect(await agent.delegate()).toMatchObject({
      status: 'failed',
      error: expect.stringContaining('content filter'),
    });
    expect(await agent.delegate()).toMatchObject({ exit_reason: 'provider_error', error: 'copilot: 400 Too long' });
  });
});
