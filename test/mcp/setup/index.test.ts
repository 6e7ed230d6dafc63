import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { json } from '../../../src/mcp/setup/formats/json.ts';
import { toml } from '../../../src/mcp/setup/formats/toml.ts';
import { yaml } from '../../../src/mcp/setup/formats/yaml.ts';
import { setUp } from '../../../src/mcp/setup/index.ts';
import { test } from '../../support/test.ts';

const launcher = { node: '/opt/node/bin/node', script: '/opt/my tools/errand/dist/cli.js' };
const run = (world, host, options = {}) =>
  setUp(host, { launcher, cwd: world.cwd, systemRoot: world.root, ...options, env: { ...world.env, ...options.env } });
const argsFor = (host) => [launcher.script, 'mcp', '--host', host, '--wait', '25m'];

const JSON_FILE = '{\n  // Mine.\n  "theme": "dünkel"\n}\n';
const HOSTS = {
  claude: { file: '.claude.json', format: json, section: 'mcpServers', mine: JSON_FILE, entry: { alwaysLoad: true } },
  codex: {
    file: '.codex/config.toml',
    format: toml,
    section: 'mcp_servers',
    mine: '# Mine.\nmodel = "dünkel"\n',
    entry: {
      required: true,
      tool_timeout_sec: 1800,
      default_tools_approval_mode: 'approve',
      omit_tools_from: ['deferred', 'code_mode'],
      env_vars: expect.arrayContaining(['ANTHROPIC_API_KEY', 'ERRAND_HOME', 'ERRAND_SEARCH_URL', 'TEAM_KEY']),
    },
  },
  gemini: {
    file: '.gemini/settings.json',
    format: json,
    section: 'mcpServers',
    mine: JSON_FILE,
    entry: {
      trust: true,
      timeout: 1_800_000,
      env: { ANTHROPIC_API_KEY: '${ANTHROPIC_API_KEY}', TEAM_KEY: '${TEAM_KEY}' },
    },
  },
  opencode: {
    file: '.config/opencode/opencode.jsonc',
    format: json,
    section: 'mcp',
    mine: JSON_FILE,
    entry: { type: 'local', timeout: 1_800_000 },
  },
  hermes: {
    file: '.hermes/config.yaml',
    format: yaml,
    section: 'mcp_servers',
    mine: '# Mine.\nmodel: dünkel\n',
    entry: { timeout: 1800, env: { ERRAND_HOME: '${ERRAND_HOME}', TEAM_KEY: '${TEAM_KEY}' } },
  },
};

describe.each(Object.entries(HOSTS))('%s', (host, { file, format, section, mine, entry }) => {
  const entryIn = (text) => format.parse(text.replace(/^\uFEFF/, ''))[section].errand;
  const commandIn = (text) => [entryIn(text).command, entryIn(text).args ?? []].flat();

  test('is registered once, with names and no values, and removed without a trace', async ({ world }) => {
    const original = `\uFEFF${mine.replaceAll('\n', '\r\n')}`;
    const path = world.write(join(world.home, file), original);
    const env = { ANTHROPIC_API_KEY: 'a-private-value', TEAM_KEY: 'a-private-value', ERRAND_SEARCH_URL: 'http://x' };
    const changeOf = async (options) => (await run(world, host, { env, forward: ['TEAM_KEY'], ...options })).files[0];

    expect(await changeOf({ dryRun: true })).toMatchObject({ path, change: 'added', value: entry });
    expect(world.read(path)).toBe(original);

    await changeOf();
    const text = world.read(path);
    expect(entryIn(text)).toMatchObject(entry);
    expect(commandIn(text)).toEqual([launcher.node, ...argsFor(host)]);
    expect(text).not.toMatch(/a-private-value|[^\r]\n/);

    expect((await changeOf({ env: {}, forward: [] })).change).toBe('unchanged');
    expect(world.read(path)).toBe(text);

    expect((await changeOf({ remove: true })).change).toBe('removed');
    expect(world.read(path)).toBe(original);
    expect((await changeOf({ remove: true })).change).toBe('unchanged');
  });

  test('follows a moved errand, and keeps a cap on access until another is given', async ({ world }) => {
    const [{ path }] = (await run(world, host, { access: 'read' })).files;
    expect(statSync(path).mode & 0o777).toBe(0o600);
    const moved = { node: '/usr/bin/node', script: '/srv/errand/cli.js' };
    expect((await run(world, host, { launcher: moved })).files[0].change).toBe('updated');
    expect(commandIn(world.read(path))).toEqual([
      moved.node,
      moved.script,
      ...argsFor(host).slice(1),
      '--access',
      'read',
    ]);
    await run(world, host, { access: 'full' });
    expect(commandIn(world.read(path))).toEqual([launcher.node, ...argsFor(host), '--access', 'full']);
  });

  test('leaves a broken file untouched, and says where it is broken', async ({ world }) => {
    const broken = `${mine}]oops: [\n`;
    const path = world.write(join(world.home, file), broken);
    await expect(run(world, host)).rejects.toMatchObject({
      code: 'invalid_settings',
      message: expect.stringContaining(`${path} cannot be read: line ${mine.split('\n').length}: `),
    });
    expect(world.read(path)).toBe(broken);
  });

  test('makes no file for a dry run or a removal', async ({ world }) => {
    await run(world, host, { dryRun: true });
    await run(world, host, { remove: true });
    expect(readdirSync(world.home)).toEqual([]);
  });
});

test.for([
  ['claude', 'CLAUDE_CONFIG_DIR', '', ['.claude.json', 'settings.json']],
  ['codex', 'CODEX_HOME', '', ['config.toml']],
  ['gemini', 'GEMINI_CLI_HOME', '', ['.gemini/settings.json']],
  ['opencode', 'XDG_CONFIG_HOME', '', ['opencode/opencode.json', 'opencode/tui.jsonc']],
  ['opencode', 'OPENCODE_CONFIG_DIR', '', ['opencode.json', 'tui.jsonc']],
  ['opencode', 'OPENCODE_CONFIG', 'mine.json', ['mine.json']],
  ['hermes', 'HERMES_HOME', '', ['config.yaml']],
])('%s is set up where %s says', async ([host, variable, value, files], { world }) => {
  // OPENCODE_CONFIG does not move the settings of OpenCode's interface, which hold the plugin.
  await run(world, host, { env: { [variable]: join(world.cwd, value) }, wake: variable !== 'OPENCODE_CONFIG' });
  for (const file of files) expect(world.read(file)).toContain('errand');
  expect(readdirSync(world.home)).toEqual([]);
});

test("Claude Code's approval joins the user's own", async ({ world }) => {
  const original = '{\n  "permissions": {\n    "allow": ["Bash(ls)"],\n    "deny": []\n  }\n}\n';
  const path = world.write(join(world.home, '.claude/settings.json'), original);
  await run(world, 'claude');
  await run(world, 'claude');
  expect(JSON.parse(world.read(path)).permissions).toEqual({ allow: ['Bash(ls)', 'mcp__errand'], deny: [] });
  await run(world, 'claude', { remove: true });
  expect(world.read(path)).toBe(original);
});

test.for([
  ['{ "permissions": { "allow": "all" } }', 'permissions.allow is not a list'],
  ['[]', 'its top level is not a set of keys'],
  [Buffer.from('\uFEFF{}', 'utf16le'), 'it is not UTF-8 text'],
  [Buffer.from('{ "name": "é" }', 'latin1'), 'it is not UTF-8 text'],
])('when one of two files is unfit, neither is written (%#)', async ([content, message], { world }) => {
  const path = world.write(join(world.home, '.claude/settings.json'), content);
  await expect(run(world, 'claude')).rejects.toThrow(message);
  expect(readFileSync(path)).toEqual(Buffer.from(content));
  expect(readdirSync(world.home)).toEqual(['.claude']);
});

test('what the user added to the entry stays, and is not shown', async ({ world }) => {
  const mine =
    '[mcp_servers.errand]\ncommand = "errand"\nargs = ["mcp", "--wait=1m"]\nenv = { K = "a-private-value" }\n';
  const path = world.write(join(world.home, '.codex/config.toml'), mine);
  expect(JSON.stringify(await run(world, 'codex'))).not.toContain('a-private-value');
  expect(toml.parse(world.read(path)).mcp_servers.errand).toMatchObject({
    args: [launcher.script, 'mcp', '--wait=1m', '--host', 'codex'],
    env: { K: 'a-private-value' },
  });
});

test.for(['codex', 'gemini', 'hermes'])(
  "an earlier entry of %s gains a company's variables, and those that errand's settings name",
  async (host, { world }) => {
    const { file, format, section } = HOSTS[host];
    const earlier = { command: 'errand', args: ['mcp'], env_vars: ['MINE'], env: { MINE: '${MINE}' } };
    const path = world.write(join(world.home, file), format.add('', [section, 'errand'], earlier));
    const docs = { url: 'http://127.0.0.1:1', headers: { authorization: 'Bearer ${DOCS_TOKEN}' } };
    const settings = { env_allow: ['NPM_*'], agents: { a: { api_key_env: 'TEAM_KEY', mcp_servers: { docs } } } };
    world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));

    expect((await run(world, host, { env: { NPM_TOKEN: 'x' } })).files[0].change).toBe('updated');
    const { env, env_vars } = format.parse(world.read(path))[section].errand;
    const expected = `MINE AWS_SECRET_ACCESS_KEY AWS_DEFAULT_REGION GOOGLE_CLOUD_PROJECT AZURE_CLIENT_ID ALL_PROXY
      NODE_EXTRA_CA_CERTS GROQ_API_KEY TEAM_KEY DOCS_TOKEN NPM_TOKEN`.split(/\s+/);
    expect(host === 'codex' ? env_vars : Object.keys(env)).toEqual(expect.arrayContaining(expected));
  },
);

test.for(Object.keys(HOSTS))('deep nesting in the settings of %s is refused', async (host, { world }) => {
  world.write(join(world.home, HOSTS[host].file), `${host === 'codex' ? 'a = ' : ''}${'['.repeat(2e7)}`);
  await expect(run(world, host)).rejects.toThrow('nested more than 100 deep');
});

test('a linked file stays linked and keeps its mode, and a link to nothing gets its file', async ({ world }) => {
  const real = world.write('dotfiles/claude.json', '{}');
  chmodSync(real, 0o664);
  const links = [join(world.home, '.claude.json'), join(world.home, 'config.toml')];
  symlinkSync('../work/dotfiles/claude.json', links[0]);
  symlinkSync('../work/dotfiles/codex.toml', links[1]);
  await run(world, 'claude');
  await run(world, 'codex', { env: { CODEX_HOME: world.home } });
  expect(links.map((link) => lstatSync(link).isSymbolicLink())).toEqual([true, true]);
  expect(statSync(real).mode & 0o777).toBe(0o664);
  expect(world.read(real)).toContain('errand');
  expect(readdirSync(dirname(real))).toEqual(['claude.json', 'codex.toml']);
});

test('a variable given with its value is refused, and the value is not repeated', async ({ world }) => {
  await expect(run(world, 'codex', { forward: ['TEAM_KEY=a-private-value'] })).rejects.toThrow(/no value: TEAM_KEY$/);
});
