import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { refusal, SERVER, test } from './desk.ts';

test.for([
  ['agents.a.command', { agents: { a: { command: ['cat'] } } }],
  ['agents.a.mcp_servers', { agents: { a: { mcp_servers: { s: { url: SERVER } } } } }],
  ['agents.a.access', { agents: { a: { access: 'full' } } }],
  ['base_url', { base_url: SERVER }],
  ['api_key_env', { agents: { a: { api_key_env: 'KEY' } } }],
  ['env_allow', { env_allow: ['KEY'] }],
  ['sandbox', { sandbox: 'off' }],
  ['verify', { verify: 'true' }],
  ['worktree_setup', { worktree_setup: 'true' }],
  ['worktree_root', { worktree_root: '~/trees' }],
  ['search_url', { search_url: SERVER }],
  ['web_allow_private', { web_allow_private: true }],
])('%s needs project add, or --trust', async ([key, settings], { desk, world }) => {
  const cwd = desk.file(settings, join(world.root, 'App'));
  await expect(desk.delegate({ cwd })).rejects.toMatchObject(refusal('untrusted_project', key));
  expect((await desk.delegate({ cwd }, { ...desk.user, trust: true })).cwd).toBe(cwd);
  await desk.project('App', settings);
  expect((await desk.delegate({ cwd })).project).toBe('App');
});

test('other keys need no trust, and access needs it only beyond what the user allows', async ({ desk }) => {
  desk.file({ access: 'write', ceiling: '1m', env_allow: [], agents: { a: { driver: 'codex', instructions: 'Hi' } } });
  expect((await desk.delegate()).settings.ceiling).toBe(60_000);
  desk.config({ access: 'read' });
  await expect(desk.delegate()).rejects.toMatchObject(refusal('untrusted_project', 'access'));
});

test('a change is refused again, and only a change', async ({ desk }) => {
  const servers = (env) => ({ mcp_servers: { s: { command: ['s'], env } } });
  const cwd = await desk.project('App', { verify: 'true', agents: { a: servers({ A: '1', B: '2' }) } });
  desk.file({ ceiling: 5, agents: { a: servers({ B: '2', A: '1' }) }, Verify: 'true' }, cwd);
  expect((await desk.delegate({ cwd })).verify).toBe('true');
  desk.file({ verify: 'true', agents: { a: servers({ A: '1', B: '3' }) } }, cwd);
  await expect(desk.delegate({ cwd })).rejects.toThrow('grant rights: agents.a.mcp_servers. Read them');
});

test('a child inherits --trust for the keys that were there, and cannot claim it', async ({ desk }) => {
  desk.file({ agents: { a: { command: ['cat'] } } });
  const lead = await desk.run({}, { ...desk.user, trust: true });
  expect((await desk.delegate({ agent: 'a' }, desk.as(lead))).agent.driver).toBe('command');
  await expect(desk.resume(lead)).rejects.toMatchObject(refusal('untrusted_project'));
  desk.file({ agents: { a: { command: ['sh'] } } });
  await expect(desk.delegate({}, desk.as(lead, { trust: true }))).rejects.toMatchObject(refusal('untrusted_project'));
});

test('subfolders and real worktrees count as the project, with its own file', async ({ desk, world }) => {
  const app = world.repository({ 'sub/a.txt': '' }, await desk.project('App', { verify: 'true' }));
  const worktree = join(world.root, 'worktree');
  world.git(['worktree', 'add', '-q', worktree], app);
  desk.file({ verify: 'false' }, worktree);
  for (const cwd of [join(app, 'sub'), worktree, join(worktree, 'sub')]) {
    expect(await desk.delegate({ cwd })).toMatchObject({ cwd, project: 'App', verify: 'true' });
  }
  const copy = dirname(world.write('copy/.git', world.read(join(worktree, '.git'))));
  expect((await desk.delegate({ cwd: copy })).project).toBeUndefined();
});
