import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, vi } from 'vitest';
import { slowly } from '../support/agents/bench.ts';
import { HEADLESS, useRealAgents } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';

vi.setConfig({ maxConcurrency: 3 });

/** Runs a host as a person would, outside errand, and gives what it printed. */
async function runHost({ world, onTestFinished }, host, prompt, cwd = world.cwd) {
  const env = { ...world.env, PWD: cwd };
  const child = spawn(host, [...HEADLESS[host], prompt], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  onTestFinished(() => void child.kill());
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

async function setUp(world, host) {
  const { code, json } = await world.errand(['setup', host, '--json']);
  expect(code).toBe(0);
  return json.files[0].path;
}

async function useModel({ world, onTestFinished }, script, agents) {
  const server = await startModel(script);
  onTestFinished(() => server.close());
  useRealAgents(world, server.url, agents);
  return server;
}

/**
 * A model that calls errand once, follows the instructions in each result, and calls again if its MCP host timed out.
 */
function caller(tool, args) {
  return ({ results, tools, turn }) => {
    const call = (name, input) => ({
      tool: tools.find((each) => /errand/.test(each) && each.endsWith(name)) ?? name,
      args: input,
    });
    // Some hosts wrap a result in JSON of their own.
    const replies = results.map((result) => result.replace(/\\+"/g, '"'));
    const [, summary] = /"status":"completed".*?"summary":"(.*?)"/.exec(replies.at(-1)) ?? [];
    if (summary) return `Heard: ${summary}`;
    if (turn > 40) return `Gave up after: ${replies.at(-1)}`;
    const next = replies.map((reply) => /"tool":"wait_task","arguments":(\{.*?\})/.exec(reply)).findLast(Boolean);
    return next ? call('wait_task', JSON.parse(next[1])) : call(tool, args);
  };
}

describe.concurrent.each(Object.keys(HEADLESS))('%s', (host) => {
  test('after errand setup, gets the result of a task that outlasts its timeout, which runs once', async ({
    world,
    onTestFinished,
  }) => {
    const script = {
      'Hand it over': caller('delegate_task', { goal: 'Do the slow work', agent: 'builtin' }),
      'Do the slow work': [slowly('The slow result.', 9000)],
    };
    const { url, requests } = await useModel({ world, onTestFinished }, script, [host]);
    Object.assign(world.env, {
      ERRAND_MODEL: 'worker',
      ERRAND_BASE_URL: `${url}/v1`,
      ERRAND_API_KEY: 'a-forwarded-key',
    });
    const settings = await setUp(world, host);
    const shortened = world.read(settings).replace(/(timeout(?:_sec)?"?(?::| =) ?)1800/, (_, key) => `${key}4`);
    expect(shortened).not.toBe(world.read(settings));
    world.write(settings, shortened);

    expect(await runHost({ world, onTestFinished }, host, 'Hand it over')).toContain('Heard: The slow result.');
    expect(requests.flatMap(({ results }) => results).join()).not.toContain('woken');
    const work = requests.filter(({ model }) => model === 'worker');
    expect(work.map(({ headers }) => headers.authorization)).toEqual(['Bearer a-forwarded-key']);
  });

  test('as a lead, delegates through the server that errand gives it', async ({ world, onTestFinished }) => {
    const script = {
      'Lead the work': caller('delegate_task', { goal: 'Do a part', agent: 'worker' }),
      'Do a part': 'The part is done.',
    };
    const { url } = await useModel({ world, onTestFinished }, script, [host]);
    const worker = { driver: 'builtin', model: 'worker', base_url: `${url}/v1` };
    world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { worker } }));

    const { json } = await world.errand(['run', 'Lead the work', '--agent', host, '--json']);
    expect(json.results[0]).toMatchObject({
      summary: 'Heard: The part is done.',
      descendants: { counts: { completed: 1 } },
    });
  });
});

describe.concurrent.each([
  ['claude', 'codex'],
  ['codex', 'claude'],
])('%s, set up by errand setup,', (host, other) => {
  test(`asks ${other} in another project, which streams for several windows, and gets just the answer`, async ({
    world,
    onTestFinished,
  }) => {
    const script = {
      'Find out': caller('ask_agent', { address: 'UnityPlugin/Main', message: 'Which call plays a clip?' }),
      'Which call plays a clip?': [{ shell: 'cat api.md' }, slowly('It is PlayClip.', 12_000)],
    };
    const { requests } = await useModel({ world, onTestFinished }, script, [host, other]);
    const { UnitySoundTool, UnityPlugin } = await addProjects(world, {
      UnitySoundTool: {},
      UnityPlugin: { agents: { Main: { driver: other, inactivity: '4s' } } },
    });
    world.write(join(UnityPlugin, 'api.md'), 'An inner detail.');
    await setUp(world, host);

    expect(await runHost({ world, onTestFinished }, host, 'Find out', UnitySoundTool)).toContain(
      'Heard: It is PlayClip.',
    );
    const [asking, asked] = ['Find out', 'Which call'].map((start) =>
      requests.findLast(({ prompt }) => prompt.includes(start)),
    );
    expect(asked.dialect).not.toBe(asking.dialect);
    expect(asked.results.join()).toContain('An inner detail.');
    expect(JSON.stringify(asking.body)).not.toMatch(/An inner detail|Hm\. /);
  });

  test("gets a subagent of its own kind, which loads errand from the user's settings and cannot go deeper", async ({
    world,
    onTestFinished,
  }) => {
    const script = {
      'Hand it over': caller('delegate_task', { goal: 'Pass it on' }),
      'Pass it on': [{ tool: 'mcp__errand__delegate_task', args: { goal: 'Pass it on' } }, 'I did it myself.'],
    };
    const { requests } = await useModel({ world, onTestFinished }, script, [host, other]);
    await setUp(world, host);

    expect(await runHost({ world, onTestFinished }, host, 'Hand it over')).toContain('Heard: I did it myself.');
    expect(requests.find(({ prompt }) => prompt.includes('Pass it on')).tools.join()).not.toContain('delegate_task');
    expect((await world.errand(['ps', '--all', '--json'])).json.tasks).toMatchObject([{ agent: host }]);
  });
});
