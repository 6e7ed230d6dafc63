import { execFileSync } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'tsdown';
import { expect } from 'vitest';
import { removeScratch, socketOf } from '../../src/processes/scratch.ts';
import { createTaskProcesses } from '../../src/processes/task-processes.ts';
import { test as base } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

export const test = base.extend({
  /** Makes tasks in the world, and ends them after the test. */
  task: async ({ world }, use) => {
    const tasks = [];
    mkdirSync(world.errandHome);
    await use((options) => {
      tasks.push(makeTask(world, options));
      return tasks.at(-1);
    });
    await Promise.all(tasks.map((task) => task.processes.endAll().then(() => removeScratch(task.id))));
  },
  /** The path of program.ts as one file that plain Node can run. */
  program: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    async ({}, use) => {
      mkdirSync(join(ROOT, '.cache'), { recursive: true });
      const outDir = await mkdtemp(join(ROOT, '.cache/program-'));
      const entry = fileURLToPath(new URL('program.ts', import.meta.url));
      await build({ entry, outDir, config: false, dts: false, logLevel: 'error' });
      await use(join(outDir, 'program.mjs'));
      await rm(outDir, { recursive: true });
    },
    { scope: 'file' },
  ],
});

function makeTask(world, { env = {}, settings = {}, ...options } = {}) {
  const id = randomUUID();
  const warnings = [];
  const recorded = [];
  const processes = createTaskProcesses({
    taskId: id,
    ancestors: [],
    folder: world.cwd,
    home: world.errandHome,
    env: { ...world.env, ...env },
    settings: { access: 'write', sandbox: 'auto', env_allow: [], ...settings },
    beforeSpawn: async () => writeFileSync(socketOf(id), '', { flag: 'a' }),
    record: async (identity) => void recorded.push(identity),
    warn: (text) => warnings.push(text),
    ...options,
  });
  const start = (script, request = {}) =>
    processes.spawn({ command: ['sh', '-c', script], role: 'tool', confine: true, ...request });
  const run = async (script, request) => finished(await start(script, request));
  return { id, processes, warnings, recorded, start, run };
}

export async function finished(child) {
  const text = async (stream) => (await stream.toArray()).join('').trim();
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { stdout, stderr, code, signal };
}

/** A `sleep` that can be told from every other on the machine, without the code under test. */
export function sleeper() {
  const command = `sleep 120.${randomInt(1e9, 1e10)}`;
  const pids = () =>
    execFileSync('/bin/ps', ['axww', '-o', 'pid=', '-o', 'command='], { encoding: 'utf8' })
      .split('\n')
      .flatMap((line) => new RegExp(`^ *(\\d+) +\\S*${command}$`).exec(line)?.[1] ?? [])
      .map(Number);
  const started = (count = 1) => expect.poll(() => pids().length).toBe(count);
  return { command, pids, started, toString: () => command };
}

/** A shell command that runs `command` in a new session and returns. macOS has no `setsid`. */
export function inNewSession(command, { env = 'process.env' } = {}) {
  const [program, ...args] = String(command).split(' ');
  const options = `{ detached: true, stdio: "ignore", env: ${env} }`;
  return `node -e 'child_process.spawn("/bin/${program}", ${JSON.stringify(args)}, ${options}).unref()'`;
}

/** A shell command that uses this much CPU time, however busy the machine is, and `then` runs some JavaScript. */
export function burn(ms, then = '') {
  return `node -e 'for (let used = 0; used < ${ms}e3; used = process.cpuUsage().user + process.cpuUsage().system); ${then}'`;
}
