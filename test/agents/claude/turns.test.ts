import { join } from 'node:path';
import { describe } from 'vitest';
import { sleeper } from '../../processes/support.ts';
import { claude, hook, printing, test } from './support.ts';

const REPORT = 'Did: built the page\nFound: it loads';
const inBackground = (shell, description) => ({ shell, args: { run_in_background: true, description } });
const STOP_ONCE = {
  Stop: hook(`grep -q '"stop_hook_active":true' || ${printing({ decision: 'block', reason: 'Run the linter.' })}`),
};

describe.concurrent("claude's turns", () => {
  test.for([REPORT, 'Built it.'])("%j outlasts a user's Stop hook", async (answer, { hire, settle, expect }) => {
    settle({ hooks: STOP_ONCE });
    const agent = await hire(claude, [answer, { shell: 'true' }, 'The linter passes.']);
    expect(await agent.delegate()).toMatchObject({ error: null, summary: `${answer}\n\nThe linter passes.` });
  });

  test('an answer to a schema outlasts a Stop hook', async ({ hire, settle, world, expect }) => {
    settle({ hooks: STOP_ONCE });
    const schema = world.write(join(world.root, 'schema.json'), '{"type":"object","required":["pages"]}');
    const agent = await hire(claude, ['{"pages":2}', { shell: 'true' }, 'The linter passes.']);
    expect(await agent.delegate('--output-schema', schema)).toMatchObject({ error: null, output: { pages: 2 } });
  });

  test.for([
    [400, 'Disk quota exceeded', 'provider_error'],
    [400, 'Your credit balance is too low to access the Anthropic API.', 'completed'],
  ])('HTTP %i with %j ends as %s, with a fallback', async ([status, error, exit_reason], { hire, model, expect }) => {
    await model('Took over.');
    const agent = await hire(claude, [{ shell: 'true' }, { status, error }], { fallback: ['builtin'] });
    expect(await agent.delegate()).toMatchObject({ exit_reason });
  });

  test('a test run is awaited, and a dev server is ended before the check', async ({ hire, world, expect }) => {
    const server = sleeper();
    const agent = await hire(claude, [
      inBackground(`echo $$ > pid; exec ${server}`, 'Dev server'),
      inBackground('until test -e go; do sleep 0.1; done; touch tested', 'Tests'),
      'Both are started.\nMore soon.',
      () => {
        setTimeout(world.write, 1000, 'go', '');
        return 'WAITING';
      },
      REPORT,
      'DONE',
    ]);
    const outcome = await agent.delegate(
      '--access',
      'full',
      '--verify',
      'test -e tested && sleep 1 && ! kill -0 $(cat pid)',
    );

    expect(outcome).toMatchObject({ status: 'completed', summary: REPORT });
    const ended = outcome.warnings.filter((text) => text.includes('was ended'));
    expect(ended).toEqual([expect.stringMatching(/: Dev server$/)]);
    expect(agent.requests[3].lastPrompt).toContain('- Dev server\n- Tests');
    expect(server.pids()).toEqual([]);
  });

  test('a Stop hook does not hide that it is waiting', async ({ hire, settle, world, expect }) => {
    settle({ hooks: STOP_ONCE });
    const lint = 'The linter passes.';
    const agent = await hire(claude, [
      inBackground('until test -e go; do sleep 0.1; done', 'Tests'),
      'They are started.\nMore soon.',
      lint,
      'WAITING',
      () => {
        setTimeout(world.write, 1000, 'go', '');
        return lint;
      },
      REPORT,
      lint,
    ]);
    expect(await agent.delegate()).toMatchObject({ summary: expect.stringContaining(REPORT), warnings: [] });
  });
});

describe.concurrent('claude in the sandbox', () => {
  test('uses the temporary folder of the task, and no sandbox of its own', async ({ hire, settle, world, expect }) => {
    const env = { CLAUDE_CODE_TMPDIR: join(world.home, 'read-only') };
    settle({ env, sandbox: { enabled: true, failIfUnavailable: true } });
    const agent = await hire(claude, [{ shell: 'ls -d "$TMPDIR"/claude-*; echo "in $CLAUDE_CODE_TMPDIR"' }, 'Done.']);
    expect(await agent.delegate()).toMatchObject({ error: null, warnings: [expect.stringContaining('own sandbox')] });
    expect(agent.requests[1].results[0]).toMatch(/^\/\S+\/claude-\d+\nin \/\S+$/m);
    expect(agent.requests[1].results[0]).not.toContain('read-only');
  });

  test('warns of an added MCP server that does not start', async ({ hire, expect }) => {
    const agent = await hire(claude, 'Done.', { mcp_servers: { docs: { command: ['false'] } } });
    expect((await agent.delegate()).warnings).toEqual(['claude could not start the MCP server "docs".']);
  });
});
