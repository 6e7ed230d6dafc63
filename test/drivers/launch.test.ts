import { join } from 'node:path';
import { expect } from 'vitest';
import { FAKES } from '../support/agents/fakes.ts';
import { connect } from '../support/mcp.ts';
import { test } from '../support/test.ts';

const { claude, codex, gemini, acp, command } = FAKES;

function install(world, more = {}) {
  const entries = [claude, codex, gemini, acp, command].map((fake) => [fake.name, fake.setUp(world, 'no model')]);
  const agents = { ...Object.fromEntries(entries), gone: { command: ['./gone.sh'] }, ...more };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
}

async function doctor(world) {
  const { json } = await world.errand(['doctor', '--json']);
  return { ok: json.ok, ...Object.fromEntries([...json.checks, ...json.agents].map((row) => [row.name, row])) };
}

test('doctor shows the known programs and the agents of the settings, and runs no command agent', async ({ world }) => {
  install(world);
  const starts = { version: '1.2.3', can_start: true, problem: null };
  expect(await doctor(world)).toMatchObject({
    ok: true,
    claude: { ...starts, path: join(world.bin, 'claude') },
    codex: starts,
    gemini: starts,
    other: { ...starts, version: null },
    script: { ...starts, version: null },
    opencode: { path: null, can_start: false, problem: expect.stringContaining('npm install -g opencode-ai') },
    gone: { path: null, can_start: false, problem: expect.stringContaining('/gone.sh') },
  });
  expect(world.exists(join(world.home, '.fake-agent'))).toBe(false);
});

test("doctor reports each agent itself, and is content if the default's fallback starts", async ({ world }) => {
  const broken = world.write(join(world.root, 'broken'), '#!/bin/sh\necho "unknown option" >&2; exit 2', 0o755);
  install(world, {
    claude: { command: [broken], fallback: ['codex'] },
    opencode: { fallback: ['codex'] },
    hermes: { fallback: ['cheap'] },
    cheap: { driver: 'builtin', model: 'cheap', base_url: 'http://127.0.0.1:9' },
  });
  const missing = { path: null, version: null, can_start: false, problem: expect.stringContaining('Install it') };
  expect(await doctor(world)).toMatchObject({
    ok: true,
    agent: { state: 'ok', detail: 'codex, with its own model' },
    claude: { path: broken, can_start: false, problem: expect.stringContaining('unknown option') },
    opencode: missing,
    hermes: missing,
  });
});

test('a missing login is told with the way to mend it, by doctor and by a task', async ({ world }) => {
  install(world);
  world.env.FAKE_LOGGED_OUT = '1';
  const remedies = { claude: 'claude auth login', codex: 'codex login', gemini: 'GEMINI_API_KEY', other: 'Log in' };
  const tasks = Object.keys(remedies).map((agent) => ({ goal: 'Start', agent }));
  const found = await doctor(world);
  const { json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input: JSON.stringify(tasks) });

  expect(found.ok).toBe(false);
  for (const [index, [name, remedy]] of Object.entries(remedies).entries()) {
    expect(found[name]).toMatchObject({ can_start: false, problem: expect.stringContaining(remedy) });
    expect(json.results[index]).toMatchObject({ exit_reason: 'launch_error', error: expect.stringContaining(remedy) });
  }
});

test('a missing program is refused before anything starts', async ({ world }) => {
  const { code, json } = await world.errand(['delegate', 'Start', '--agent', 'codex', '--json']);
  expect(code).toBe(2);
  expect(json.error).toEqual({ code: 'agent_unavailable', message: expect.stringContaining('@openai/codex') });
});

test("an agent that reads stdin to its end gets its EOF, and none of the MCP server's input", async ({ world }) => {
  world.write(join(world.errandHome, 'config.yaml'), 'agents: { echo: { command: [cat] } }');
  const { run } = await connect(world);
  const [{ status, summary }] = (await run('delegate_task', { goal: 'Say it back', agent: 'echo' })).results;
  expect({ status, summary }).toEqual({ status: 'completed', summary: expect.stringContaining('Say it back') });
  expect(summary).not.toContain('jsonrpc');
});
