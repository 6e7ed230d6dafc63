import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished } from 'vitest';
import { ERAS } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { serve } from './serve.ts';

test('the official client delegates over Streamable HTTP in both eras, within what its address allows', async ({
  world,
  model,
}) => {
  await model('Done.');
  world.write('app/readme', '');
  const ui = await serve(world);
  const requestInit = { headers: { Authorization: `Bearer ${ui.token}` } };

  for (const [era, mode] of Object.entries(ERAS)) {
    const client = new Client({ name: 'a-host', version: '1.0.0' }, { versionNegotiation: { mode } });
    await client.connect(
      new StreamableHTTPClientTransport(new URL(`${ui.url}/mcp?cwd=app&access=read`), { requestInit }),
    );
    onTestFinished(() => client.close());
    const call = async (name, input) => JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);

    expect((await client.listTools()).tools).toHaveLength(6);
    expect(await call('list_agents', null)).toEqual(await call('list_agents', undefined));
    expect((await call('delegate_task', null)).error.message).toContain('goal');
    const { batch_id } = await call('delegate_task', { goal: `Work in ${era}`, background: true });
    expect((await call('wait_task', { ids: [batch_id] })).results).toMatchObject([{ summary: 'Done.' }]);
    expect((await ui.get(`/tasks/${batch_id}`)).body).toMatchObject({ cwd: `${world.cwd}/app`, access: 'read' });
    expect((await call('delegate_task', { goal: 'Work', access: 'full' })).error.code).toBe('access_denied');
  }
  const astray = await fetch(`${ui.url}/mcp?cwd=gone`, { ...requestInit, method: 'POST' });
  expect((await astray.json()).error.message).toContain('gone does not exist');
});
