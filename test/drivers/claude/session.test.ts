import { join } from 'node:path';
import { describe } from 'vitest';
import { claudeState } from '../../../src/drivers/claude/launch.ts';
import { test } from '../../support/agents/bench.ts';
import { FAKES, trick } from '../../support/agents/fakes.ts';

const { claude } = FAKES;
const system = (subtype, fields) => ({ type: 'system', subtype, ...fields });

describe.concurrent('claude', () => {
  test("does not wait for its own watchers, and warns if errand's server failed", async ({ hire, expect }) => {
    const watcher = (task_id) => system('background_tasks_changed', { tasks: [{ task_id, ambient: true }] });
    const print = [
      system('init', { mcp_servers: ['errand', 'users'].map((name) => ({ name, status: 'failed' })) }),
      watcher('one'),
      { type: 'result', result: 'Done.' },
      watcher('two'),
      system('session_state_changed', { state: 'idle' }),
    ];
    const agent = await hire(claude, [trick({ print }), { hang: 'headers' }]);
    expect(await agent.delegate('--max-depth', '2', '--access', 'full')).toMatchObject({
      summary: 'Done.',
      warnings: [expect.stringContaining("could not start errand's MCP server")],
    });
  });

  test('keeps the rules in the settings file, in a version that cannot list them', async ({ hire, world, expect }) => {
    world.write(join(world.home, '.claude/settings.json'), '{"permissions":{"ask":["Bash(touch b)"]}}');
    const agent = await hire(claude, [{ shell: 'touch a && touch b' }, 'Done.']);
    expect(await agent.delegate('--access', 'full')).toMatchObject({
      denied: [expect.stringContaining('the rule Bash(touch b)')],
      files_modified: [],
    });
  });

  test('may write the Keychain on macOS only', ({ expect }) => {
    const context = { env: { HOME: '/Users/me' } };
    expect(claudeState(context, 'darwin')).toContain('/Users/me/Library/Keychains');
    expect(claudeState(context, 'linux')).toEqual(['/Users/me/.claude', '/Users/me/.claude.json']);
  });
});
