import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe } from 'vitest';
import { startProxy } from '../../support/proxy.ts';
import { claude, test } from './support.ts';

const keysOf = ({ headers }) => [headers['x-api-key'], headers.authorization, headers['x-gateway']].filter(Boolean);

describe.concurrent("claude's server and key", () => {
  test("are the task's on a resume too, and the key is in no file or command", async ({
    hire,
    settle,
    serve,
    world,
    expect,
  }) => {
    const search = 'grep -rls "the-tasks-ow[n]-key" "$HOME" "${ERRAND_SOCKET%/*}" /proc/[0-9]*/cmdline; env';
    const tasks = await serve([{ shell: search }, 'First.', 'Second.']);
    world.env.TASKS_KEY = 'the-tasks-own-key';
    const agent = await hire(claude, 'Unheard.', { model: 'other', base_url: tasks.url, api_key_env: 'TASKS_KEY' });
    const env = {
      ANTHROPIC_BASE_URL: world.env.ANTHROPIC_BASE_URL,
      ANTHROPIC_API_KEY: 'the-users-key',
      ANTHROPIC_AUTH_TOKEN: 'the-users-token',
      ANTHROPIC_CUSTOM_HEADERS: 'x-gateway: the-users-header',
      ANTHROPIC_MODEL: 'users-model',
      CLAUDE_CODE_USE_BEDROCK: '1',
      CLAUDE_ENV_FILE: world.write(join(world.home, 'env.sh'), 'export FROM_SCRIPT=yes'),
    };
    settle({ env, apiKeyHelper: 'echo the-helpers-key', model: 'users-model' });
    const first = await agent.delegate();

    expect(await agent.outcome('resume', first.task_id, 'Again')).toMatchObject({ summary: 'Second.' });
    expect(agent.requests).toEqual([]);
    for (const request of tasks.requests)
      expect([request.model, ...keysOf(request)]).toEqual(['other', 'the-tasks-own-key']);
    const [printed] = tasks.requests[1].results;
    expect(printed).toContain('FROM_SCRIPT=yes');
    expect(printed).not.toMatch(/^\/|the-tasks-own-key|the-users-key/m);
  });

  test("a task's key goes to the user's gateway, through the proxy in their settings", async ({
    hire,
    settle,
    serve,
    world,
    expect,
    onTestFinished,
  }) => {
    const proxy = await startProxy();
    onTestFinished(proxy.close);
    const gateway = await serve('Done.');
    settle({ env: { ...proxy.env, ANTHROPIC_BASE_URL: proxy.behind(gateway.url), ANTHROPIC_AUTH_TOKEN: 'the-users' } });
    world.env.TASKS_KEY = 'the-tasks-own-key';
    const agent = await hire(claude, 'Unheard.', { api_key_env: 'TASKS_KEY' });
    expect(await agent.delegate()).toMatchObject({ summary: 'Done.' });
    expect(keysOf(gateway.requests[0])).toEqual(['the-tasks-own-key']);
  });

  test.for([
    ['another server stays there', false, ['none']],
    ["the task's server is used", true, ['the-users-key']],
  ])("the key in the user's settings for %s", async ([, isSame, keys], { hire, settle, serve, world, expect }) => {
    const tasks = await serve('Done.');
    const agent = await hire(claude, 'Unheard.', { base_url: `${tasks.url}/v1` });
    delete world.env.ANTHROPIC_API_KEY;
    const ANTHROPIC_BASE_URL = isSame ? tasks.url : world.env.ANTHROPIC_BASE_URL;
    settle({ env: { ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY: 'the-users-key' } });
    expect(await agent.delegate()).toMatchObject({ summary: 'Done.' });
    expect(keysOf(tasks.requests[0])).toEqual(keys);
  });
});

const AWS = {
  AWS_ACCESS_KEY_ID: 'AKIANOTAREALKEY',
  AWS_SECRET_ACCESS_KEY: 'not-a-real-secret',
  AWS_REGION: 'us-east-1',
};
/** For each switch: the variable for its address, the user's environment, and what shows that a request used that. */
const CLOUDS = {
  BEDROCK: ['ANTHROPIC_BEDROCK_BASE_URL', AWS, 'AKIANOTAREALKEY'],
  MANTLE: ['ANTHROPIC_BEDROCK_MANTLE_BASE_URL', AWS, 'AKIANOTAREALKEY'],
  ANTHROPIC_AWS: ['ANTHROPIC_AWS_BASE_URL', { ...AWS, ANTHROPIC_AWS_WORKSPACE_ID: 'w' }, 'AKIANOTAREALKEY'],
  FOUNDRY: ['ANTHROPIC_FOUNDRY_BASE_URL', { ANTHROPIC_FOUNDRY_API_KEY: 'not-a-real-azure-key' }, 'real-azure'],
};

describe.concurrent("a cloud that claude's settings switch on", () => {
  test.for(Object.keys(CLOUDS))(
    '%s gets its keys from the environment',
    async (name, { hire, settle, world, expect, onTestFinished }) => {
      const [address, environment, sign] = CLOUDS[name];
      const seen = [];
      const cloud = createServer(({ headers }, response) => {
        seen.push(JSON.stringify(headers));
        response.writeHead(400, { 'content-type': 'application/json' });
        response.end(JSON.stringify({ message: 'The cloud was reached.' }));
      });
      await once(cloud.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => cloud.close().closeAllConnections());
      const url = `http://127.0.0.1:${cloud.address().port}`;
      const agent = await hire(claude, 'Unheard.');
      Object.assign(world.env, environment, { AWS_EC2_METADATA_DISABLED: 'true', CLAUDE_CODE_MAX_RETRIES: '0' });
      settle({ env: { [`CLAUDE_CODE_USE_${name}`]: '1', [address]: url } });

      expect(await agent.delegate()).toMatchObject({ error: expect.stringContaining('The cloud was reached') });
      expect(seen.join()).toContain(sign);
    },
  );

  // Claude Code takes tokens only from Google's own servers, so this goes no further than the file of credentials.
  test('VERTEX looks for the file that the environment names', async ({ hire, settle, world, expect }) => {
    const agent = await hire(claude, 'Unheard.');
    const file = join(world.home, 'missing-credentials.json');
    Object.assign(world.env, {
      GOOGLE_APPLICATION_CREDENTIALS: file,
      METADATA_SERVER_DETECTION: 'none',
      CLAUDE_CODE_MAX_RETRIES: '0',
    });
    settle({
      env: {
        CLAUDE_CODE_USE_VERTEX: '1',
        ANTHROPIC_VERTEX_PROJECT_ID: 'test',
        CLOUD_ML_REGION: 'us-east5',
        ANTHROPIC_VERTEX_BASE_URL: world.env.ANTHROPIC_BASE_URL,
      },
    });
    expect((await agent.delegate()).error).toContain(file);
  });
});
