import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { refusal, SERVER, test } from './desk.ts';

test('addresses ignore case, a bare project is its Main, and wrong ones get near matches', async ({ desk }) => {
  await expect(desk.ask('Plugin')).rejects.toMatchObject(refusal('unknown_agent', 'errand project add'));
  const cwd = await desk.project('UnityPlugin', { agents: { Docs: { description: 'Knows the docs' } } });
  expect(await desk.ask('unityplugin', { new: true })).toMatchObject({
    kind: 'ask',
    goal: 'Hi',
    cwd,
    lineage: { depth: 0, asked: ['UnityPlugin/Main'] },
    ask: { address: 'UnityPlugin/Main', from: 'the user', fresh: true },
  });
  expect((await desk.ask('UNITYPLUGIN/docs')).ask.address).toBe('UnityPlugin/Docs');
  for (const wrong of ['UnityPlugn/Docs', 'UnityPlugin/Doc', 'docs']) {
    await expect(desk.ask(wrong)).rejects.toThrow('Did you mean "UnityPlugin/Docs"?');
  }
  expect(await desk.planner.addresses(desk.user)).toEqual([
    { address: 'UnityPlugin/Main', description: null },
    { address: 'UnityPlugin/Docs', description: 'Knows the docs' },
  ]);
  rmSync(cwd, { recursive: true });
  await expect(desk.ask('UnityPlugin')).rejects.toMatchObject(refusal('not_found', `${cwd}, no longer exists`));
});

test("the target's file comes before the environment, and picks its own agent", async ({ desk, world }) => {
  desk.install('codex');
  Object.assign(world.env, {
    ERRAND_AGENT: 'builtin',
    ERRAND_MODEL: 'm',
    ERRAND_BASE_URL: SERVER,
    ERRAND_CEILING: '1',
  });
  await desk.project('Target', { agent: 'codex', ceiling: '5m' });
  const lead = await desk.run({ cwd: await desk.project('Own'), model: 'big' });
  for (const asked of [
    await desk.ask('Target', {}, { ...desk.user, defaults: { agent: 'builtin', model: 'ollama/q' } }),
    await desk.ask('Target', { agent: 'builtin', model: 'other' }, desk.as(lead)),
  ]) {
    expect([asked.agent.name, asked.agent.model, asked.settings.ceiling]).toEqual(['codex', undefined, 300_000]);
  }
  expect((await desk.ask('Target', { model: 'mini' })).agent).toMatchObject({ name: 'codex', model: 'mini' });
});

test('accept_from holds for agents, never for the user, and widening it needs trust', async ({ desk }) => {
  const target = await desk.project('Target', { accept_from: ['friend'] });
  const friend = { ...desk.agent, host: 'claude', cwd: await desk.project('Friend') };
  const stranger = { ...desk.agent, cwd: await desk.project('Stranger') };
  expect((await desk.ask('Target', {}, friend)).ask.from).toBe('an agent (claude) in the project Friend');
  expect((await desk.ask('Target', {}, { ...stranger, kind: 'user' })).project).toBe('Target');
  await expect(desk.ask('Target', {}, stranger)).rejects.toMatchObject(refusal('access_denied', 'accept_from'));
  await expect(desk.ask('Friend', {}, desk.agent)).rejects.toMatchObject(refusal('access_denied', 'project add'));
  expect((await desk.planner.addresses(stranger)).map(({ address }) => address)).toEqual([
    'Friend/Main',
    'Stranger/Main',
  ]);
  desk.file({}, target);
  await expect(desk.ask('Target', {}, stranger)).rejects.toMatchObject(refusal('untrusted_project'));
});

test('one conversation for each calling project, and another for less access', async ({ desk }) => {
  await desk.project('Target', { agents: { Reader: { access: 'read' } } });
  const [a, b] = [await desk.project('A'), await desk.project('B')];
  const key = async (address, cwd, more = {}) =>
    (await desk.ask(address, {}, { ...desk.agent, cwd, ...more })).ask.conversationKey;
  const usual = await key('Target', a);
  expect(await key('target/main', a, { kind: 'user' })).toBe(usual);
  expect(new Set([usual, await key('Target', b), await key('Target', a, { access: 'read' })]).size).toBe(3);
  expect(await key('Target/Reader', a, { access: 'read' })).toBe(await key('Target/Reader', a));
});

test("an ask has no more access than its caller or the agent's own", async ({ desk }) => {
  await desk.project('Target', { access: 'full', agents: { Reader: { access: 'read' } } });
  const caller = desk.as(await desk.run({ cwd: await desk.project('Own') }));
  expect((await desk.ask('Target')).settings.access).toBe('full');
  expect((await desk.ask('Target', {}, caller)).settings.access).toBe('write');
  await expect(desk.ask('Target', { access: 'full' }, caller)).rejects.toMatchObject(refusal('access_denied'));
  await expect(desk.ask('Target/Reader', { access: 'write' }, caller)).rejects.toMatchObject(refusal('access_denied'));
});

test('cycles are named, and chains stop at max_hops, through subagents too', async ({ desk }) => {
  for (const name of ['A', 'B', 'C', 'D']) await desk.project(name, { max_depth: 2, max_hops: 9 });
  const a = await desk.ask('A', { max_hops: 3 });
  const b = await desk.ask('B', {}, desk.as(a));
  const helper = await desk.delegate({}, desk.as(b));
  const c = await desk.ask('C', {}, desk.as(helper));
  expect([b.ask.from, c.lineage]).toEqual(['A/Main', { depth: 0, asked: ['A/Main', 'B/Main', 'C/Main'] }]);
  await expect(desk.ask('a', {}, desk.as(c))).rejects.toMatchObject({
    code: 'cycle',
    message: expect.stringMatching(/A\/Main → B\/Main → C\/Main → A\/Main.*QUESTION:/),
  });
  await expect(desk.ask('D', {}, desk.as(c))).rejects.toMatchObject(refusal('hops_exceeded', 'yourself'));
  const last = await desk.delegate({}, desk.as(helper));
  await expect(desk.ask('D', {}, desk.as(last))).rejects.toMatchObject(refusal('depth_exceeded', 'yourself'));
});

test("an agent's command cannot run with another project's secrets", async ({ desk }) => {
  const caller = { ...desk.agent, cwd: await desk.project('Own') };
  await desk.project('Vault', { env_allow: ['DEPLOY_KEY'] });
  // Only a request from another machine may bring a `worktree_setup` at all.
  const remote = {
    name: 'west',
    isAgent: true,
    project: 'Own',
    lineage: { depth: 0, asked: [] },
    projects: ['Own', 'Vault'],
    slots: 1,
  };
  const callers = { verify: caller, verify_hidden: caller, worktree_setup: { ...caller, remote } };
  for (const [name, asker] of Object.entries(callers)) {
    await expect(desk.ask('Vault', { [name]: 'env' }, asker)).rejects.toMatchObject(
      refusal('access_denied', `Leave ${name} out`),
    );
  }
  expect((await desk.ask('Vault', { verify: 'env' })).verify).toBe('env');
});
