import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, vi } from 'vitest';
import { addAsker, asked as askedCommand, running } from '../support/asking-agent.ts';
import { gate } from '../support/gate.ts';
import { fillHistory } from '../support/history.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';
import { serve, setIdentity } from './serve.ts';

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });

/** Calls the API by the names in its OpenAPI document, and checks each request and response against that document. */
async function clientOf(ui) {
  const { body: document } = await ui.get('/openapi.json');
  const ajv = new Ajv2020({ strict: false });
  const problemsOf = ({ content }, value) => {
    const schema = { ...content['application/json'].schema, components: document.components };
    return ajv.validate(schema, value) ? [] : ajv.errors;
  };
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const uncalled = new Set(operations.map(({ operationId }) => operationId));
  async function call(name, { id, body, ...query } = {}) {
    const { path, method, parameters, requestBody, responses } = operations.find((each) => each.operationId === name);
    uncalled.delete(name);
    expect(parameters.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(query)));
    if (body) expect(problemsOf(requestBody, body)).toEqual([]);
    const reply = await ui[method](
      `${path.slice('/api'.length).replace('{id}', id)}?${new URLSearchParams(query)}`,
      body,
    );
    expect(problemsOf(responses[reply.status] ?? responses.default, reply.body)).toEqual([]);
    expect(problemsOf(responses[reply.status] ?? responses.default, {})).not.toEqual([]);
    return reply.body;
  }
  return { call, uncalled };
}

test('every operation does its job, as the OpenAPI document describes it', async ({ world, model }) => {
  const held = gate('Never said.');
  const server = await model({
    Push: running(askedCommand('yes'), askedCommand('no')),
    Write: [write('a.txt', 'new\n'), 'Did: wrote it.'],
    Hold: (request) => (request.lastPrompt.includes('Go on') ? 'Went on.' : held()),
    Which: 'This one.',
  });
  world.repository({ 'a.txt': 'old\n' });
  addAsker(world, server);
  const folders = await addProjects(world, { Shop: {} });
  setIdentity(world);
  const ui = await serve(world);
  const { call, uncalled } = await clientOf(ui);
  const ended = async (id) => (await call('outcome', { id, wait: '60s' })).results;

  const batch = await call('delegate', { body: { tasks: [{ goal: 'Write' }, { goal: 'Write' }], worktree: true } });
  const [kept, dropped] = batch.task_ids;
  expect(await ended(batch.batch_id)).toMatchObject([{ files_modified: ['a.txt'] }, { status: 'completed' }]);
  expect(await call('diff', { id: kept })).toMatchObject({
    source: 'worktree',
    diff: expect.stringContaining('-old\n+new'),
  });
  const { items } = await call('inbox', { all: true });
  expect(items.map(({ kind }) => kind)).toEqual(['unmerged', 'unmerged']);
  expect(await call('dismiss', { body: { ids: [dropped] } })).toEqual({ task_ids: [dropped] });
  expect((await call('inbox')).items).toMatchObject([{ task_id: kept }]);
  const { digest, ...listed } = await call('diff', { id: kept, stat: true });
  expect(listed).toMatchObject({ diff: '', stat: [{ path: 'a.txt', change: 'changed', added: 1, deleted: 1 }] });
  for (const action of ['merge', 'discard']) {
    const { results } = await call(action, { id: kept, body: { digests: { [kept]: 'another' } } });
    expect(results).toMatchObject([{ stale: true }]);
  }

  const endless = await call('land', { body: { ids: [kept], verify: 'sleep 600' } });
  expect(await call('landing', { id: endless.landing_id, wait: '1ms' })).toMatchObject({ state: 'running' });
  expect(await call('stopLanding', { id: endless.landing_id })).toMatchObject({ state: 'stopped' });
  expect((await call('land', { body: { ids: ['zzz'] } })).error.code).toBe('not_found');
  const land = () => ui.post('/landings', { ids: [kept], branch: 'night' }, { 'Idempotency-Key': 'once' });
  const [{ body: started }, { body: repeated }] = await Promise.all([land(), land()]);
  expect(await call('landing', { id: repeated.landing_id, wait: '60s' })).toMatchObject({
    state: 'ended',
    outcome: { branch: 'night', results: [{ state: 'landed' }] },
  });
  expect(world.git(['show', 'night:a.txt'])).toBe('new\n');
  expect((await call('landings')).landings.map(({ landing_id }) => landing_id)).toEqual([
    started.landing_id,
    endless.landing_id,
  ]);

  expect((await call('discard', { id: dropped })).results).toMatchObject([{ state: 'discarded' }]);
  expect(world.read('a.txt')).toBe('old\n');
  expect((await call('merge', { id: kept, body: { digests: { [kept]: digest } } })).results).toMatchObject([
    { state: 'merged' },
  ]);
  expect(world.read('a.txt')).toBe('new\n');
  expect((await call('logs', { id: kept })).entries.map(({ type }) => type)).toContain('tool_end');
  expect((await call('logs', { id: kept, tail: 1 })).entries).toMatchObject([{ type: 'ended' }]);
  expect((await call('tree', { id: batch.batch_id })).tasks[0].signs).not.toEqual([]);

  const [id] = (await call('run', { body: { goal: 'Hold', context: 'For a while' } })).task_ids;
  await held.reached;
  expect((await call('outcome', { id, wait: '1ms' })).results).toMatchObject([{ status: 'running' }]);
  expect(await call('detail', { id: id.slice(0, 8) })).toMatchObject({ kind: 'lead', context: 'For a while' });
  expect((await call('now')).tasks).toMatchObject([{ task_id: id }]);
  expect((await call('now', { recent: 1 })).tasks).toHaveLength(2);
  expect(await call('steer', { id, body: { text: 'Hurry' } })).toEqual({ task_ids: [id] });
  expect(await call('stop', { id })).toEqual({ task_ids: [id] });
  expect(await ended(id)).toMatchObject([{ exit_reason: 'stopped' }]);
  expect((await call('steer', { id, body: { text: 'Hurry' } })).error.code).toBe('wrong_state');
  const resumed = await call('resume', { id, body: { message: 'Go on' } });
  expect(await ended(resumed.batch_id)).toMatchObject([{ summary: 'Went on.' }]);

  const asked = await call('ask', { body: { address: 'Shop/Main', message: 'Which?' } });
  expect(await ended(asked.batch_id)).toMatchObject([{ summary: 'This one.' }]);
  const usage = await call('usage', { since: '1h', by: 'project' });
  expect(usage.groups).toContainEqual(expect.objectContaining({ key: 'Shop', tasks: 1, cost_usd: null }));
  expect((await call('usage', { by: 'colour' })).error.code).toBe('invalid_input');
  expect((await call('agents')).agents).toMatchObject([{ address: 'Shop/Main', state: 'idle' }]);
  expect((await call('subagents')).subagents).toContainEqual(
    expect.objectContaining({ name: 'builtin', problem: null }),
  );
  expect(await call('projects')).toMatchObject({ cwd: world.cwd, projects: [{ folder: folders.Shop }] });
  expect((await call('list', { status: 'interrupted,failed' })).tasks).toMatchObject([{ task_id: id }]);

  const { batch_id } = await call('delegate', { body: { goal: 'Push', agent: 'asker' } });
  for await (const { data } of ui.events(`ids=${batch_id}`)) {
    if (data.state !== 'asked') continue;
    const id = data.approval_id;
    expect((await call('approvals', { ids: batch_id })).approvals).toMatchObject([
      { approval_id: id, call: data.text },
    ]);
    expect((await call('approvals', { ids: kept })).approvals).toEqual([]);
    const asAgent = await ui.post(`/approvals/${id}/approve`, {}, { Authorization: `Bearer ${ui.mcpToken}` });
    expect(asAgent.status).toBe(403);
    if (data.text.includes('yes')) expect((await call('approve', { id })).answer).toBe('approved');
    else expect((await call('deny', { id, body: { text: 'Not today.' } })).answer).toBe('denied');
    expect((await ui.post(`/approvals/${id}/approve`)).status).toBe(409);
  }
  expect(await ended(batch_id)).toMatchObject([{ summary: expect.stringContaining('Not today.') }]);
  expect(world.read('ran')).toBe('yes\n');
  expect(await call('attachCommand', { id: batch_id })).toMatchObject({
    command: expect.stringContaining('--resume'),
    cwd: world.cwd,
  });
  expect([...uncalled]).toEqual(['events']);
});

test('a key starts its work once, however the requests race and across a restart', async ({ world, model }) => {
  const { requests } = await model('Done.');
  const first = await serve(world);
  const submit = (ui, goal) => ui.post('/tasks', { goal }, { 'Idempotency-Key': 'release-7' });
  const replies = await Promise.all([1, 2, 3, 4].map(() => submit(first, 'Ship it')));
  expect(replies.map(({ status, body }) => `${status} ${body.joined}`).sort()).toEqual([
    '202 false',
    ...Array(3).fill('202 true'),
  ]);
  await first.close('SIGKILL');

  const second = await serve(world);
  expect((await submit(second, 'Ship it')).body).toEqual({ ...replies[0].body, joined: true });
  expect((await submit(second, 'Sink it')).body.error.message).toContain('already used for a different request');
  expect(await second.outcome(replies[0].body.batch_id)).toMatchObject({ status: 'completed' });
  expect([requests.length, (await second.get('/tasks')).body.tasks.length]).toEqual([1, 1]);
});

test('history comes newest first, in pages that miss and repeat nothing, and bad input is named', async ({ world }) => {
  await fillHistory(world.errandHome, 300);
  const ui = await serve(world);
  const seen = [];
  for (let before = ''; before !== null; ) {
    const { body } = await ui.get(`/tasks?limit=100${before && `&before=${before}`}`);
    expect(body.tasks).toHaveLength(100);
    seen.push(...body.tasks);
    before = body.next;
  }
  expect(new Set(seen.map(({ task_id }) => task_id)).size).toBe(300);
  expect(seen[0].created_at).toBeGreaterThan(seen[299].created_at);
  const found = await ui.get('/tasks?search=RETRY.rs&agent=codex');
  expect(found.body.tasks).toEqual(seen.filter(({ goal, agent }) => goal.includes('retry.rs') && agent === 'codex'));
  expect(found.body.tasks).not.toEqual([]);

  for (const [reply, status, message] of [
    [ui.post('/tasks', '{"goal":'), 400, 'The body is not JSON'],
    [ui.post('/tasks', 'null'), 400, 'expected object, received null'],
    [ui.post('/tasks', { tasks: [{ goal: 7 }] }), 400, 'at tasks[0].goal: expected string'],
    [ui.post('/tasks', { goal: 'x', worktre: true }), 400, '"worktree"'],
    [ui.post('/tasks', { goal: 'x', inactivity: 'soon' }), 400, 'a duration'],
    [ui.post('/tasks', { goal: 'x'.repeat(3e6) }), 413, 'limit of 2 MB'],
    [ui.post('/tasks', { goal: 'x' }, { 'Idempotency-Key': '' }), 400, 'Idempotency-Key'],
    [ui.get('/tasks?limit=many'), 400, 'at limit: expected a whole number'],
    [ui.get('/tasks?status=done'), 400, '"completed"'],
    [ui.get('/tasks?stauts=failed'), 400, '"stauts"'],
    [ui.get('/tasks/zzz'), 404, '"zzz"'],
    [ui.get('/events?ids=zzz'), 404, '"zzz"'],
    [ui.get('/runs'), 404, 'no GET /api/runs'],
    [ui.post(`/tasks/${seen[0].task_id}/merge`), 409, 'without `worktree`'],
  ]) {
    expect(await reply).toMatchObject({ status, body: { error: { message: expect.stringContaining(message) } } });
  }
});

test("a task that worked in place has the diff of its own files, and the user's index stays", async ({
  world,
  model,
}) => {
  const calls = [write('a.txt', 'new\n'), write('[b].txt', 'made\n'), write('.env', 'hidden\n')];
  await model([{ calls }, 'Done.']);
  world.repository({ 'app/a.txt': 'old\n', 'app/b.txt': 'old\n', '.gitignore': '.env\n' });
  world.write('app/b.txt', "the user's\n");
  const ui = await serve(world);
  const [inRepository, outside] = await Promise.all(['app', world.home].map((cwd) => ui.start({ goal: 'Write', cwd })));
  await Promise.all([ui.outcome(inRepository), ui.outcome(outside)]);

  const { source, diff } = (await ui.get(`/tasks/${inRepository}/diff`)).body;
  expect([source, ...diff.match(/^[+-](?!--).*/gm)]).toEqual([
    'folder',
    ...['+++ b/app/[b].txt', '+made', '+++ b/app/a.txt', '-old', '+new'],
  ]);
  expect(world.git(['diff', '--cached'])).toBe('');
  expect((await ui.get(`/tasks/${outside}/diff`)).body.message).toContain('not in a git checkout');
});

test('`verify: false` switches a default check off, for a call and for one task', async ({ world, model }) => {
  await model('Done.');
  world.write(`${world.errandHome}/config.yaml`, 'verify: exit 1');
  const { call } = await clientOf(await serve(world));
  for (const body of [{ goal: 'Work', verify: false }, { tasks: [{ goal: 'Work', verify: false }] }]) {
    const { batch_id } = await call('delegate', { body });
    const { results } = await call('outcome', { id: batch_id, wait: '60s' });
    expect(results).toMatchObject([{ status: 'completed', evidence: 'unchecked' }]);
  }
});

test('closing the server ends its landing and the check, and the next server goes on', async ({ world, model }) => {
  await model([write('a.txt', 'new\n'), 'Did: wrote it.']);
  setIdentity(world);
  world.repository();
  const first = await serve(world);
  const ids = [await first.start({ goal: 'Write', worktree: true })];
  await first.outcome(ids[0]);
  const pidFile = world.write(`${world.root}/pid`, '');
  const { body } = await first.post('/landings', { ids, verify: `echo $$ > ${pidFile}; exec sleep 600` });
  await expect.poll(() => world.read(pidFile)).toMatch(/\d\n/);
  await first.close();
  await vi.waitFor(() => expect(() => process.kill(Number(world.read(pidFile)), 0)).toThrow('ESRCH'), 45_000);

  const second = await serve(world);
  expect((await second.get(`/landings/${body.landing_id}`)).status).toBe(404);
  const { landing_id } = (await second.post('/landings', { ids })).body;
  const { outcome } = (await second.get(`/landings/${landing_id}?wait=60s`)).body;
  expect(outcome.results).toMatchObject([{ state: 'landed', commits: [expect.any(String)] }]);
});
