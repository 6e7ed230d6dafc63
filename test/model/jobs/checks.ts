import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';

export function says({ summary }, ...facts) {
  for (const fact of facts) assert(summary.includes(fact), `the answer lacks ${fact}`);
}

export function holds(world, path, text) {
  assert(world.exists(path), `there is no ${path}`);
  const found = world.read(path);
  assert(found.trim() === text.trim(), `${path} holds ${JSON.stringify(found)}`);
}

/** By git's account, not errand's. */
export function changedOnly(world, ...paths) {
  const lines = world.git(['status', '--porcelain', '--untracked-files=all']).split('\n').filter(Boolean);
  const others = lines.map((line) => line.slice(3)).filter((path) => !paths.includes(path));
  assert(others.length === 0, `it changed ${others.join(', ')}`);
}

export function passesUnseen(world, test) {
  const { status } = spawnSync(process.execPath, [world.write('unseen.mjs', test)], {
    env: world.env,
    timeout: 60_000,
  });
  assert(status === 0, 'a test that the agent never saw fails');
}

export async function register(world, ...projects) {
  const { code, stderr } = await world.errand(['project', 'add', ...projects]);
  assert(code === 0, stderr);
}
