import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished } from 'vitest';
import { addAsker, asked, running } from '../support/asking-agent.ts';
import { ERAS } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { serve } from './serve.ts';

test('the official client delegates over Streamable HTTP in both eras, within what its address allows', async ({
  world,
  model,
}) => {
  addAsker(world, await model({ Work: 'Done.', Push: running(asked('pushed')) }));
  world.write('app/readme', '');
  const ui = await serve(world, { env: { CODEX_THREAD_ID: 'a-thread' } });
  const withToken = (token) => ({ headers: { Authorization: `Bearer ${token}` } });
  const [pushing] = (await ui.post('/tasks', { goal: 'Push', agent: 'asker' })).body.task_ids;

  for (const [era, mode] of Object.entries(ERAS)) {
    const client = new Client(
      { name: `host-of-${era}`, version: '1.0.0' },
      { versionNegotiation: { mode }, capabilities: { elicitation: {} } },
    );
    client.setRequestHandler('elicitation/create', () => ({
      action: 'accept',
      content: { answer: 'Approve this call, once' },
    }));
    const requestInit = withToken(era === '2025' ? ui.token : ui.mcpToken);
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
    // Whoever has read the token can be this client, so it is only told of an approval.
    expect((await call('wait_task', { ids: [pushing] })).approvals).toMatchObject([{ state: 'pending' }]);
  }
  const [{ approval_id }] = (await ui.get('/approvals')).body.approvals;
  expect((await ui.post(`/approvals/${approval_id}/approve`)).body.error.message).toContain(
    'An agent started this server',
  );
  const astray = await fetch(`${ui.url}/mcp?cwd=gone`, { ...withToken(ui.token), method: 'POST' });
  expect((await astray.json()).error.message).toContain('gone does not exist');
});
