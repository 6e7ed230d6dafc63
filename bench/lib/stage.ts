import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { trashFolder } from '../../src/workspace/trash.ts';
import { buildWorld } from '../../test/support/world.ts';

const LONGEST_RUN_MS = 10 * 60_000;

/** Runs `use` in a world built from nothing, in which errand's model is `server`, and then removes both. */
export async function onStage(server, use) {
  const world = buildWorld({ env: server && { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${server.url}/v1` } });
  try {
    return await use(world);
  } finally {
    await world.destroy();
    await server?.close();
  }
}

/** Gives a command's stdout, and throws with its stderr if it fails. */
export async function run({ cwd, env }, [program, ...args]) {
  const running = promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 30, timeout: LONGEST_RUN_MS });
  running.child.stdin.end();
  return (await running).stdout;
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each measure's median. They take turns, so that a busy moment hits all alike, and their first turn is not counted. */
export async function medians(rounds, measures) {
  const samples = measures.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, measure] of measures.entries()) samples[index].push(await measure());
  }
  return samples.map((all) => percentile(all.slice(1), 50));
}

export function percentile(samples, rank) {
  return samples.toSorted((a, b) => a - b)[Math.ceil((samples.length * rank) / 100) - 1];
}

export async function until(condition) {
  const deadline = performance.now() + 60_000;
  while (!condition()) {
    assert.ok(performance.now() < deadline, `A minute passed without ${condition}`);
    await sleep(1);
  }
}

/** errand deletes a removed worktree in the background, which would slow whatever is timed next. */
export function untilTrashIsEmpty(world) {
  return until(() => readdirSync(trashFolder(world.errandHome)).length === 0);
}
