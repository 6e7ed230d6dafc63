import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { startProxy } from '../support/proxy.ts';

const { opencode } = REAL_AGENTS;

function addSettings(world, more) {
  const file = join(world.home, '.config/opencode/opencode.json');
  world.write(file, JSON.stringify({ ...JSON.parse(world.read(file)), ...more }));
}

describe.concurrent('opencode', () => {
  test("with no sandbox, keeps the user's rules beside errand's, for a subagent too", async ({
    hire,
    world,
    expect,
  }) => {
    world.repository({ '.env': 'PORT=3000\n', 'opencode.json': '{ "permission": "allow" }' });
    const script = {
      'Do the job': [
        { shell: 'touch a && git push | tee log' },
        { shell: 'git tag -d v1' },
        opencode.writeFile('db.lock', 'one\n'),
        opencode.writeFile('b.txt', 'one\n'),
        { tool: 'read', args: { filePath: '.env' } },
        { tool: 'list_agents' },
        { tool: 'task', args: { subagent_type: 'general', description: 'Publish', prompt: 'Publish it' } },
        'Done.',
      ],
      'Publish it': [{ shell: 'git push origin' }, opencode.writeFile('c.txt', 'one\n'), 'Not published.'],
    };
    const agent = await hire(opencode, script, { mcp_servers: { gone: { command: ['false'] } } });
    addSettings(world, {
      permission: { bash: { 'git push *': 'ask', 'git tag *': 'deny' }, edit: { '*.lock': 'deny' } },
    });
    const outcome = await agent.delegate('--max-depth', '2');

    expect(outcome).toMatchObject({ error: null, summary: 'Done.', files_modified: ['b.txt', 'c.txt'] });
    expect(outcome.denied).toEqual([
      expect.stringMatching(/git push \| tee log" needs a person's approval.*"git push \*"/),
      expect.stringContaining('"git tag -d v1" is forbidden'),
      expect.stringMatching(/db\.lock" is forbidden/),
      expect.stringContaining('"git push origin" needs'),
    ]);
    expect(outcome.warnings.join()).toMatch(
      /without the project's opencode\.json.*did not start the MCP server "gone"/,
    );
    expect(agent.requests.at(-1).results.slice(4, 6)).toEqual([
      expect.stringContaining('PORT=3000'),
      expect.stringContaining('nobody to ask'),
    ]);
  });

  test("is not started to read if its agent's own rules would outrank errand's", async ({ hire, world, expect }) => {
    const agent = await hire(opencode, [{ shell: 'touch a' }, 'Done.']);
    addSettings(world, { agent: { build: { permission: { bash: { 'touch *': 'allow' } } } } });
    expect(await agent.delegate('--access', 'read')).toMatchObject({
      exit_reason: 'launch_error',
      error: expect.stringContaining('allow "bash" for its agent "build"'),
    });
  });

  test('signs its requests to Bedrock, behind a proxy that has no exception for loopback', async ({
    hire,
    world,
    expect,
    onTestFinished,
  }) => {
    const logins = [];
    const bedrock = createServer(({ headers }, response) => {
      logins.push(headers.authorization);
      response.writeHead(403).end('{"message":"No such account"}');
    });
    await once(bedrock.listen(0, '127.0.0.1'), 'listening');
    const proxy = await startProxy();
    onTestFinished(() => void [proxy.close(), bedrock.close()]);
    const agent = await hire(opencode, 'Unheard.');
    Object.assign(world.env, proxy.env, {
      NO_PROXY: undefined,
      AWS_ACCESS_KEY_ID: 'not-a-real-id',
      AWS_SECRET_ACCESS_KEY: 'not-a-real-secret',
      AWS_REGION: 'us-east-1',
    });
    const options = { endpoint: proxy.behind(`http://127.0.0.1:${bedrock.address().port}`) };
    addSettings(world, {
      model: 'amazon-bedrock/mine',
      provider: { 'amazon-bedrock': { options, models: { mine: {} } } },
    });

    expect((await agent.delegate()).error).toContain('No such account');
    expect(logins[0]).toContain('Credential=not-a-real-id/');
  });
});
