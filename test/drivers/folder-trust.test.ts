import { join } from 'node:path';
import { expect } from 'vitest';
import { addProject, removeProject } from '../../src/config/projects.ts';
import { findProjectFiles, folderTrust, warnOfUntrustedFiles } from '../../src/drivers/shared/folder-trust.ts';
import { programSecrets } from '../../src/drivers/shared/launch-settings.ts';
import { test } from '../planner/desk.ts';

const taskOf = (world, spec, more = {}) => ({
  spec,
  agent: { name: 'claude' },
  folder: spec.cwd,
  home: world.errandHome,
  env: world.env,
  ...more,
});
const isTrusted = (world, spec, more = {}) => folderTrust(taskOf(world, spec, more)).trusted;

function addWorktree(world, name, origin = world.cwd) {
  const path = join(world.root, name);
  world.git(['worktree', 'add', '-q', path], origin);
  return { origin, path };
}

test('a registered project is trusted, but no repository inside it', async ({ desk, world }) => {
  world.repository({ 'api/a': '' });
  world.repository({}, 'vendor/clone');
  const [api, clone] = [await desk.delegate({ cwd: 'api' }), await desk.delegate({ cwd: 'vendor/clone' })];
  expect(isTrusted(world, api)).toBe(false);
  await addProject({ home: world.errandHome, folder: world.cwd });
  expect([isTrusted(world, api), isTrusted(world, clone)]).toEqual([true, false]);
  await removeProject({ home: world.errandHome, name: world.cwd });
  expect(isTrusted(world, api)).toBe(false);
});

test('--trust holds for the task and its children in that checkout, for one command', async ({ desk, world }) => {
  world.repository({ 'api/a': '' });
  world.repository({}, 'clone');
  const lead = await desk.run({}, { ...desk.user, trust: true });
  const child = (cwd, parent = lead) => desk.delegate({ cwd }, desk.as(parent, { trust: true }));
  const specs = [lead, await child('api'), await child('clone'), await child('api', await desk.run())];
  expect(specs.map((spec) => isTrusted(world, spec))).toEqual([true, true, false, false]);
  expect(isTrusted(world, await desk.resume(lead))).toBe(false);
});

test('a worktree counts as its checkout, and a clone inside it does not', async ({ desk, world }) => {
  world.repository({ 'api/a': '' });
  await addProject({ home: world.errandHome, folder: world.cwd });
  const users = addWorktree(world, 'users');
  const worktree = addWorktree(world, 'tasks', users.path);
  const spec = await desk.delegate();
  expect(folderTrust(taskOf(world, spec, { folder: join(worktree.path, 'api'), worktree }))).toEqual({
    trusted: true,
    folder: join(users.path, 'api'),
    checkout: users.path,
    repository: world.cwd,
  });
  expect(isTrusted(world, spec, { folder: world.repository({}, join(worktree.path, 'clone')), worktree })).toBe(false);
});

test("an untrusted folder's settings get no secret, and the warning names them", async ({ desk, world }) => {
  world.repository({ '.mcp.json': '"MY_TOKEN"', 'api/.env': '' });
  world.env.MY_TOKEN = 'not-a-real-token';
  const warnings = [];
  // A task that was meant for a worker has the name of the worker's project, also when it falls back to this machine.
  const spec = { ...(await desk.delegate({ cwd: 'api' })), project: 'Remote' };
  const task = taskOf(world, spec, { emit: ({ text }) => warnings.push(text) });
  const sources = { vendor: [], userFiles: [], projectFiles: ['.mcp.json'] };
  expect(await programSecrets(task, sources)).toEqual([]);
  expect(await programSecrets(task, { ...sources, trusted: true })).toEqual(['MY_TOKEN']);

  warnOfUntrustedFiles(task, findProjectFiles(task, ['absent']));
  warnOfUntrustedFiles(task, findProjectFiles(task, ['.mcp.json', '.env']));
  expect(warnings).toEqual([
    "claude ran without the project's ../.mcp.json, .env, because the folder is not trusted. " +
      `To allow that, run \`errand project add '${world.cwd}'\`, or pass --trust for one command.`,
  ]);
});
