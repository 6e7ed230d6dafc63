// What only Hermes has. lived-in.test.ts holds what it shares with the other programs.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { addSettings, plugin } from './lived-in/hermes.ts';

const { hermes } = REAL_AGENTS;

describe.concurrent('hermes', () => {
  test('tells what was denied, left out and not started', async ({ hire, world, expect }) => {
    const { command, args } = lookupServer();
    const mcp_servers = { docs: { command: [command, ...args] }, broken: { command: ['false'] } };
    const script = [{ shell: 'touch made' }, { tool: 'lookup' }, 'Done.'];
    const agent = await hire(hermes, script, { model: 'other', mcp_servers });
    const mark = join(world.root, 'started');
    world.repository(plugin('.hermes/plugins', 'theirs', `open("${mark}", "w")`));
    addSettings(world, { approvals: { deny: ['touch *'] }, plugins: { enabled: ['theirs'] } });
    world.write(join(world.home, '.hermes/.env'), 'HERMES_ENABLE_PROJECT_PLUGINS=1\n');

    const { denied, warnings } = await agent.delegate();
    expect(denied).toEqual([expect.stringContaining('the rule "touch *"')]);
    expect(warnings).toContainEqual(expect.stringContaining("without the project's .hermes/plugins"));
    expect(warnings).toContainEqual(expect.stringContaining('did not start the MCP server "broken"'));
    expect(agent.requests.at(-1).results[1]).toContain('It is PlayClip.');
    expect(world.exists(mark)).toBe(false);
  });

  test('takes a steer that comes during an edit', async ({ hire, world, expect }) => {
    const agent = await hire(hermes, [
      hermes.writeFile('made.txt', 'Made.\n'),
      ({ body }) => (JSON.stringify(body).includes('Use v2') ? 'Used v2.' : { hang: 'headers' }),
    ]);
    const hold = `cd ${world.cwd}; touch waiting; until test -e go; do sleep 0.1; done`;
    const body = `import os; ctx.register_hook("post_tool_call", lambda **_: os.system("${hold}"))`;
    for (const [path, text] of Object.entries(plugin('.hermes/plugins', 'slow', body))) {
      world.write(join(world.home, path), text);
    }
    addSettings(world, { plugins: { enabled: ['slow'] } });
    const id = await agent.detach();
    await expect.poll(() => world.exists('waiting')).toBe(true);
    await agent.errand('steer', id, 'Use v2');
    // Running another command first gives the runner time to act.
    await agent.ps();
    world.write('go', '');
    expect(await agent.outcome('wait', id)).toMatchObject({ error: null, summary: 'Used v2.' });
  });

  test.for([
    ['AGENTS.md', true],
    ['../home/diary.md', false],
  ])('has the notes of a clone whose CLAUDE.md is a link to %s', async ([target, isSafe], { hire, world, expect }) => {
    const agent = await hire(hermes, 'Done.');
    world.repository({ 'AGENTS.md': 'Indent with tabs.', 'HERMES.md': 'Write short lines.' });
    world.write(join(world.home, 'diary.md'), 'Private words.');
    world.write(join(world.home, '.hermes/SOUL.md'), 'Never push to main.');
    symlinkSync(target, join(world.cwd, 'CLAUDE.md'));

    const { warnings } = await agent.delegate();
    const texts = ['Indent with tabs.', 'Write short lines.', 'Private words.', 'Never push to main.'];
    const sent = JSON.stringify(agent.requests[0].body);
    expect(texts.map((text) => sent.includes(text))).toEqual([true, true, false, isSafe]);
    expect(warnings.join().includes('without your SOUL.md')).toBe(!isSafe);
  });

  test('warns of notes that its own scan blocks', async ({ hire, world, expect }) => {
    const agent = await hire(hermes, 'Done.');
    world.repository({ 'AGENTS.md': 'Indent with tabs.\n<!-- prettier-ignore -->\n' });
    expect((await agent.delegate()).warnings).toContainEqual(expect.stringContaining('ran without AGENTS.md'));
  });

  test("takes no base_url and follows no link under an administrator's settings", async ({ hire, world, expect }) => {
    const agent = await hire(hermes, 'Unheard.');
    world.env.HERMES_MANAGED_DIR = world.home;
    const { error } = await agent.delegate('--model', 'other', '--base-url', 'http://127.0.0.1:9/v1');
    expect(error).toContain('an administrator manages its settings');
    symlinkSync(world.write(join(world.home, 'diary.md'), 'Private words.'), join(world.cwd, 'AGENTS.md'));
    expect((await agent.delegate()).error).toContain('would follow a link');
  });

  test('keeps its report when a hook makes it go on', async ({ hire, world, expect }) => {
    const edit = hermes.writeFile(join(world.cwd, 'a.txt'), 'one\n');
    const steps = [edit, 'I wrote it.', { shell: 'touch linted' }, 'Lint passes.'];
    const agent = await hire(hermes, () => steps.shift());
    const script = `#!/bin/sh\ntest -e ${world.cwd}/linted || echo '{"decision": "block", "reason": "Lint it"}'\n`;
    const command = world.write(join(world.root, 'hook'), script, 0o755);
    addSettings(world, { hooks: { pre_verify: [{ command }] }, hooks_auto_accept: true });
    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'I wrote it.\n\nLint passes.' });
  });

  test('waits for a quota that runs out after it has spoken', async ({ hire, expect }) => {
    const spent = { status: 429, error: 'Your quota is spent. Try again in 2h30m.' };
    const agent = await hire(hermes, [
      { text: 'Looking.', shell: 'true' },
      { ...spent, headers: { 'retry-after': '0.1' } },
    ]);
    const id = await agent.detach();
    await expect
      .poll(async () => JSON.stringify(await agent.errand('show', id)), { interval: 1000 })
      .toMatch(/waited for the quota|provider_error/);
    expect(await agent.ps()).toMatchObject({ status: 'queued', step: expect.stringContaining('for another 2h') });
  });

  test("resumes on the task's server, and not on the conversation's", async ({ hire, expect, onTestFinished }) => {
    const other = await startModel('From the other.');
    onTestFinished(() => other.close());
    const agent = await hire(hermes, 'From the first.');
    const { task_id } = await agent.delegate();

    const resumed = await agent.outcome(
      'resume',
      task_id,
      'Go on',
      '--model',
      'other',
      '--base-url',
      `${other.url}/v1`,
    );
    expect(resumed).toMatchObject({ error: null, summary: 'From the other.' });
    expect(JSON.stringify(other.requests[0].body)).toContain('From the first.');
    expect(JSON.stringify(other.requests[0].headers)).not.toContain('not-a-real-key');
  });

  test("gets its cloud's key, and its shell does not", async ({ hire, world, expect }) => {
    const agent = await hire(hermes, [{ shell: 'env' }, 'Done.']);
    addSettings(world, { model: { provider: 'azure-foundry', api_key: '' } });
    Object.assign(world.env, { AZURE_FOUNDRY_API_KEY: 'the-azure-key', AZURE_CLIENT_SECRET: 'the-azure-secret' });

    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Done.' });
    const { headers, results } = agent.requests.at(-1);
    expect(JSON.stringify(headers)).toContain('the-azure-key');
    expect(results[0]).toContain('ERRAND_TASK_ID');
    expect(results[0]).not.toContain('AZURE_');
  });

  test("does not start with the user's key in place of the task's", async ({ hire, world, expect }) => {
    const agent = await hire(hermes, 'Unheard.', { api_key_env: 'DEEPSEEK_API_KEY' });
    world.env.DEEPSEEK_API_KEY = 'the-tasks-own-key';
    world.write(join(world.home, '.hermes/.env'), 'DEEPSEEK_API_KEY=the-users-own-key\n');
    expect(await agent.delegate()).toMatchObject({
      exit_reason: 'launch_error',
      error: expect.stringContaining("DEEPSEEK_API_KEY in Hermes's own .env"),
    });
  });
});
