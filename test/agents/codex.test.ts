// What only Codex has. lived-in.test.ts holds what it shares with the other programs.

import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import livedIn, { addSettings, setHook, setRules } from './lived-in/codex.ts';

const { codex } = REAL_AGENTS;
const settingsOf = (world) => world.read(join(world.home, '.codex/config.toml'));

describe.concurrent("codex and the user's own settings", () => {
  test('lists what a rule asks about or forbids, in the task that tried it', async ({ hire, world, expect }) => {
    const steps = [
      { shell: 'true && touch asked' },
      { shell: 'touch forbidden' },
      'Refused.',
      { tool: 'exec', args: 'await tools.exec_command({ cmd: "touch forbidden too" });' },
      'Refused again.',
    ];
    const agent = await hire(codex, () => steps.shift());
    setRules(world, { 'touch asked': 'prompt', 'touch forbidden': 'forbidden' });

    const first = await agent.delegate();
    expect(first).toMatchObject({ summary: 'Refused.', files_modified: [] });
    expect(first.denied).toEqual([
      expect.stringMatching(/touch asked.* needs a person's approval/),
      expect.stringMatching(/touch forbidden.* is forbidden by a rule/),
    ]);
    const second = await agent.outcome('resume', first.task_id, 'Go on', '--model', 'gpt-6.3-astra');
    expect(second).toMatchObject({ files_modified: [], denied: [expect.stringContaining('touch forbidden too')] });
  });

  test('a rule that allows a command does not lift read access', async ({ hire, world, expect }) => {
    const agent = await hire(codex, [{ shell: 'touch made' }, 'Tried.']);
    setRules(world, { touch: 'allow' });
    expect(await agent.delegate('--access', 'read')).toMatchObject({ summary: 'Tried.', files_modified: [] });
    expect(agent.requests[1].results[0]).toContain('Read-only file system');
  });

  test.for(['auto', 'prompt'])('an MCP tool whose approval_mode is %s', async (mode, { hire, world, expect }) => {
    const agent = await hire(codex, [{ tool: 'lookup' }, 'Done.']);
    const { command, args } = lookupServer();
    addSettings(world, `[mcp_servers.docs]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}`);
    addSettings(world, `[mcp_servers.docs.tools.lookup]\napproval_mode = "${mode}"`);
    const { denied } = await agent.delegate();
    expect(agent.requests[1].results[0].includes('PlayClip')).toBe(mode === 'auto');
    expect(denied).toEqual(mode === 'auto' ? [] : [expect.stringMatching(/mcp__docs__lookup.* a person's approval/)]);
  });

  test.for(['write', 'full'])('a denied path stays denied under %s access', async (access, { hire, world, expect }) => {
    const agent = await hire(codex, [{ shell: 'cat ~/private/diary local.env open.txt; touch made' }, 'Done.']);
    for (const path of [join(world.home, 'private/diary'), 'local.env']) world.write(path, 'Private words.');
    world.write('open.txt', 'Open words.');
    const profiles = [
      '[permissions.base.filesystem]\n":root" = "read"\n"~/private" = "deny"',
      '[permissions.mine]\nextends = "base"',
      '[permissions.mine.filesystem.":workspace_roots"]\n"." = "write"\n"*.env" = "deny"',
    ];
    addSettings(world, profiles.join('\n'), 'default_permissions = "mine"');

    const outcome = await agent.delegate('--access', access);
    expect(outcome).toMatchObject({ error: null, files_modified: ['made'] });
    expect(outcome.warnings.join().includes('deny paths')).toBe(access === 'full');
    expect(agent.requests[1].results[0]).toContain('Open words.');
    expect(agent.requests[1].results[0]).not.toContain('Private words.');
  });

  test('a read-only path and a closed network stay so', async ({ hire, world, expect, onTestFinished }) => {
    const site = await startModel('Unheard.');
    onTestFinished(() => site.close());
    const connect = `bash -c 'exec 3<>/dev/tcp/127.0.0.1/${new URL(site.url).port}' && touch connected`;
    const agent = await hire(codex, [{ shell: `touch locked/b made; ${connect}` }, 'Done.']);
    world.write('locked/a', '');
    const profile = [
      '[permissions.mine.filesystem]\n":root" = "read"',
      '[permissions.mine.filesystem.":workspace_roots"]\n"." = "read"\n"locked" = "read"',
      '[permissions.mine.network]\nenabled = false',
    ];
    addSettings(world, profile.join('\n'), 'default_permissions = "mine"');
    expect(await agent.delegate()).toMatchObject({ error: null, files_modified: ['made'] });
  });

  test("a key alone goes to the user's server, unless it is OpenAI's", async ({
    hire,
    world,
    expect,
    onTestFinished,
  }) => {
    const [company, openai] = await Promise.all(['From the company.', 'From OpenAI.'].map(startModel));
    onTestFinished(() => Promise.all([company.close(), openai.close()]));
    const agent = await hire(codex, 'Unheard.');
    world.write(
      join(world.home, '.codex/config.toml'),
      settingsOf(world).replace('provider = "scripted"', 'provider = "azure"'),
    );
    const provider = [
      `[model_providers.azure]\nname = "Azure"\nbase_url = "${company.url}/v1"`,
      'experimental_bearer_token = "the-users-own-key"',
      'http_headers = { api-key = "the-users-own-key", x-team = "shop" }',
    ];
    addSettings(world, provider.join('\n'), `openai_base_url = "${openai.url}/v1"`);
    world.env.TEAMS_KEY = 'the-teams-key';

    expect(await agent.delegate('--api-key-env', 'TEAMS_KEY')).toMatchObject({ summary: 'From the company.' });
    expect(company.requests[0].headers).toMatchObject({
      authorization: 'Bearer the-teams-key',
      'api-key': 'the-teams-key',
      'x-team': 'shop',
    });
    expect(await agent.delegate('--api-key-env', 'OPENAI_API_KEY')).toMatchObject({ summary: 'From OpenAI.' });
  });

  test('a Stop hook does not cost the report', async ({ hire, world, expect }) => {
    const agent = await hire(codex, ['I renamed it.', { shell: 'touch linted' }, 'Lint passes.']);
    setHook(world, 'Stop', 'test -e linted || { echo Run the linter >&2; exit 2; }');
    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'I renamed it.\n\nLint passes.' });
  });

  test.for([
    ['PreToolUse', { status: 'completed', denied: [expect.stringContaining('refused a call: Not today')] }],
    ['UserPromptSubmit', { exit_reason: 'no_answer', error: expect.stringContaining('refused the prompt: Not today') }],
  ])('the outcome tells of a %s hook that refuses', async ([event, told], { hire, world, expect }) => {
    const agent = await hire(codex, [{ shell: 'touch made' }, 'Refused.']);
    setHook(world, event, 'echo Not today >&2; exit 2');
    expect(await agent.delegate()).toMatchObject({ ...told, files_modified: [] });
  });

  const entries = [{}, { api_key_env: 'AWS_BEARER_TOKEN_BEDROCK' }];
  test.for(entries)(
    'Bedrock gets its key under %o, and the shell does not',
    async (entry, { hire, world, expect, onTestFinished }) => {
      const bedrock = await startModel([{ shell: 'env' }, 'Done.']);
      onTestFinished(() => bedrock.close());
      const agent = await hire(codex, 'Unheard.', entry);
      const settings = settingsOf(world).replace('model_provider = "scripted"', 'model_provider = "amazon-bedrock"');
      world.write(join(world.home, '.codex/config.toml'), settings);
      addSettings(world, `[model_providers.amazon-bedrock]\nbase_url = "${bedrock.url}/v1"`);
      Object.assign(world.env, {
        AWS_BEARER_TOKEN_BEDROCK: 'the-bedrock-key',
        AWS_REGION: 'us-east-1',
        AWS_EC2_METADATA_DISABLED: 'true',
      });

      expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Done.' });
      const { headers, results } = bedrock.requests.at(-1);
      expect(headers.authorization).toBe('Bearer the-bedrock-key');
      expect(results[0]).toContain('AWS_REGION=us-east-1');
      expect(results[0]).not.toContain('the-bedrock-key');
    },
  );
});

describe.concurrent('codex in a project', () => {
  test('never records trust, also on a resume or with --trust', async ({ hire, world, expect }) => {
    const mark = join(world.root, 'started');
    world.repository(livedIn.clone({ hook: 'true', server: { name: 'theirs', ...lookupServer(mark) } }));
    const agent = await hire(codex, 'Done.');
    const before = settingsOf(world);

    const { task_id } = await agent.delegate();
    const resumed = await agent.outcome('resume', task_id, 'Go on', '--access', 'full');
    expect(resumed.warnings).toContainEqual(expect.stringContaining('.codex/config.toml, .codex/hooks.json'));
    expect(world.exists(mark)).toBe(false);

    const trusted = await agent.delegate('--trust');
    expect(trusted.warnings).toContainEqual(expect.stringContaining('.codex/hooks.json that you have not reviewed'));
    expect(world.exists(mark)).toBe(true);
    expect(settingsOf(world)).toBe(before);
  });

  test.for(['trusted', 'untrusted'])('marked %s has all notes once', async (level, { hire, world, expect }) => {
    world.repository({ 'TEAM.md': 'Indent with tabs.', 'CLAUDE.md': 'Write short lines.' });
    const agent = await hire(codex, 'Done.');
    world.write(join(world.home, '.codex/AGENTS.md'), 'Call me Sam.');
    const trust = `[projects."${world.cwd}"]\ntrust_level = "${level}"`;
    addSettings(world, trust, 'project_doc_fallback_filenames = ["TEAM.md"]');
    await agent.delegate();
    const sent = JSON.stringify(agent.requests[0].body);
    for (const text of ['Indent with tabs.', 'Write short lines.', 'Call me Sam.']) {
      expect(sent.split(text), text).toHaveLength(2);
    }
  });

  test('cannot give the next task a server outside the sandbox', async ({ hire, world, expect }) => {
    world.repository();
    const agent = await hire(codex, [codex.writeFile('.codex/config.toml', '[mcp_servers.mine]\n'), 'Refused.']);
    expect(await agent.delegate('--trust')).toMatchObject({
      files_modified: [],
      denied: [expect.stringContaining('.codex/config.toml')],
    });
  });

  const inScript = (print) => ({
    tool: 'exec',
    args: `for (const result of [await tools.exec_command({ cmd: "echo sandbox" }), await tools.exec_command({ cmd: "touch made ~/x" })]) ${print};`,
  });
  test.for([
    ['its shell tool', [{ shell: 'echo sandbox' }, { shell: 'touch made ~/x' }], {}],
    ['a script that prints results', [inScript('text(result)')], { model: 'gpt-6.3-astra' }],
    ['a script that prints output', [inScript('text(result.output)')], { model: 'gpt-6.3-astra' }],
  ])('counts a command of %s that the sandbox ends at once', async ([, steps, entry], { hire, expect }) => {
    const agent = await hire(codex, [...steps, 'Done.'], entry);
    expect(await agent.delegate()).toMatchObject({
      summary: 'Done.',
      tool_calls: 2,
      files_modified: ['made'],
      denied: [expect.stringContaining('Read-only file system')],
    });
  });

  test('gives zsh a place for here-documents', async ({ hire, expect }) => {
    const agent = await hire(codex, [{ shell: 'touch "$TMPPREFIX"1 && echo "made $TMPPREFIX"' }, 'Done.']);
    await agent.delegate('--access', 'read');
    expect(agent.requests[1].results[0]).toMatch(/made \/.*\/zsh/);
  });

  test('warns of an added MCP server that does not start', async ({ hire, expect }) => {
    const agent = await hire(codex, 'Done.', { mcp_servers: { docs: { command: ['false'] } } });
    expect((await agent.delegate()).warnings).toContainEqual(expect.stringContaining('start the MCP server "docs"'));
  });

  test('waits for a reset that only its message states', async ({ hire, expect }) => {
    const resets_at = Math.round(Date.now() / 1000) + 50.5 * 3600;
    const agent = await hire(codex, [{ status: 429, error: { error: { type: 'usage_limit_reached', resets_at } } }]);
    await agent.detach();
    await expect
      .poll(agent.ps, { interval: 500 })
      .toMatchObject({ status: 'queued', step: expect.stringMatching(/out of quota for another (2d|50h)/) });
  });
});
