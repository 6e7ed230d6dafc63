import assert from 'node:assert/strict';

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
