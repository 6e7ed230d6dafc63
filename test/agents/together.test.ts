import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { REAL_AGENTS, useRealAgents } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { test } from '../support/test.ts';

const NAMES = Object.keys(REAL_AGENTS);

async function useModel(world, script) {
  const server = await startModel(script);
  onTestFinished(() => server.close());
  useRealAgents(world, server.url);
  return server;
}

const doctor = async (world) => (await world.errand(['doctor', '--json'])).json.agents;

test('one batch has each program edit a file with its own tools, and the outcomes have one shape', async ({
  world,
}) => {
  world.repository({ 'README.md': 'A project.\n' });
  const stepsOf = (name) => [
    REAL_AGENTS[name].writeFile(join(world.cwd, `${name}.txt`), `by ${name}\n`),
    'Did: wrote it',
  ];
  await useModel(world, Object.fromEntries(NAMES.map((name) => [`Write ${name}.txt`, stepsOf(name)])));
  const tasks = NAMES.map((agent) => ({ goal: `Write ${agent}.txt`, agent }));
  const { code, json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input: JSON.stringify(tasks) });

  expect(json.results).toEqual(
    NAMES.map((agent, task_index) => ({
      task_index,
      task_id: expect.any(String),
      status: 'completed',
      exit_reason: 'completed',
      evidence: 'unchecked',
      error: null,
      summary: 'Did: wrote it',
      report: { did: ['wrote it'], found: [], issues: [] },
      files_modified: [`${agent}.txt`],
      warnings: expect.any(Array),
      denied: [],
      agent,
      model: expect.any(String),
      api_calls: 2,
      tool_calls: 1,
      tokens: { input: 200, output: 40 },
      // The other programs are set up with a model that has no price.
      cost_usd: ['claude', 'gemini'].includes(agent) ? expect.any(Number) : null,
      duration_seconds: expect.any(Number),
    })),
  );
  expect(code).toBe(0);
  for (const name of NAMES) expect(world.read(`${name}.txt`)).toBe(`by ${name}\n`);
});

test('doctor finds each program, with its version, and asks no model', async ({ world }) => {
  const { requests } = await useModel(world, 'Unheard.');
  const versions = ['2.1.358', '0.177.3', '0.72.0', '1.19.5', '0.19.0', '1.0.102', '0.24.4'];
  expect(await doctor(world)).toMatchObject(
    NAMES.map((name, index) => ({ name, version: versions[index], can_start: true, problem: null })),
  );
  expect(requests).toEqual([]);
});

test('doctor says how to log in to each program that has no login', async ({ world }) => {
  await useModel(world, 'Unheard.');
  for (const name of Object.keys(world.env)) if (/_API_KEY$|_BASE_URL$|_OFFLINE$/.test(name)) delete world.env[name];
  // OpenCode needs no login, since it falls back on free models of its own.
  for (const path of ['.codex', '.gemini', '.qwen', '../bin/opencode'])
    rmSync(join(world.home, path), { recursive: true });
  const hermes = join(world.home, '.hermes/config.yaml');
  world.write(hermes, JSON.stringify({ ...JSON.parse(world.read(hermes)), model: undefined }));
  const remedies = [
    'claude auth login',
    'codex login',
    'GEMINI_API_KEY',
    'npm install',
    'hermes setup',
    'copilot login',
    '/auth',
  ];
  expect(await doctor(world)).toMatchObject(
    remedies.map((remedy) => ({ can_start: false, problem: expect.stringContaining(remedy) })),
  );
});
