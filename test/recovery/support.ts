import { join } from 'node:path';
import { expect } from 'vitest';
import { isAlive, signalProcess } from '../../src/processes/identity.ts';
import { processesIn, query } from '../support/inspect.ts';

/** Submits a request, and gives the ids of its batch and tasks. */
export async function detach(world, request, options = {}) {
  const input = JSON.stringify(Array.isArray(request) || request.tasks ? request : [request]);
  const { code, json } = await world.errand(['delegate', '--tasks', '-', '--detach', '--json'], { input, ...options });
  expect({ code, error: json?.error }).toEqual({ code: 0 });
  return { batch: json.batch_id, tasks: json.results.map((result) => result.task_id) };
}

export async function outcomes(world, id, options) {
  const { json } = await world.errand(['wait', id, '--json'], options);
  expect(json).toHaveProperty('results');
  return json.results;
}

/** The live runner of a task, and its keeper. */
export async function runnerOf(world, taskId) {
  const sql = 'SELECT process, keeper FROM runners JOIN tasks ON runner_id = runners.id WHERE tasks.id = ?';
  let row;
  await expect
    .poll(() => {
      [row] = query(world, sql, taskId);
      return row.process !== null && isAlive(JSON.parse(row.process));
    })
    .toBe(true);
  return { runner: JSON.parse(row.process), keeper: JSON.parse(row.keeper) };
}

export async function kill(...identities) {
  for (const identity of identities) expect(signalProcess(identity, 'SIGKILL')).toBe(true);
  await expect.poll(() => identities.some(isAlive)).toBe(false);
}

export async function killRunner(world, taskId) {
  await kill((await runnerOf(world, taskId)).runner);
}

export const allQuiet = (world) => expect.poll(() => processesIn(world)).toEqual([]);

export const appears = (world, path) => expect.poll(() => world.exists(path)).toBe(true);

/** Shell text that waits until the test writes this file. */
export const until = (path) => `until [ -e ${path} ]; do sleep 0.05; done`;

/** Defines `command` agents, each a shell script. */
export function scriptAgents(world, scripts, more = {}) {
  const entry = (script) => ({ driver: 'command', command: ['sh', '-c', script], ...more });
  const agents = Object.fromEntries(Object.entries(scripts).map(([name, script]) => [name, entry(script)]));
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
}

export const unavailable = (words) => ({
  error: { code: 'store_unavailable', message: expect.stringContaining(words) },
});
