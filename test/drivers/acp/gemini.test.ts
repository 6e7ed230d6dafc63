import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gemini } from '../../../src/drivers/acp/dialects/gemini/index.ts';
import { test } from '../../support/test.ts';

const rule = (fields) =>
  `[[rule]]\n${Object.entries({ toolName: 'run_shell_command', decision: 'ask_user', priority: 100, ...fields })
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join('')}`;

function writeAtHome(world, files) {
  for (const [path, content] of Object.entries(files)) {
    world.write(join(world.home, '.gemini', path), typeof content === 'string' ? content : JSON.stringify(content));
  }
}

async function launch(world, agent = {}) {
  const warnings = [];
  const launched = await gemini.launch({
    agent: { name: 'gemini', ...agent },
    spec: { settings: { access: 'full', env_allow: [] }, lineage: {} },
    folder: world.cwd,
    home: world.errandHome,
    env: world.env,
    scratch: async () => join(world.root, 'scratch'),
    emit: ({ text }) => warnings.push(text),
  });
  const decisionOn = async (tool, args, server = undefined) => {
    const call = { toolCallId: `${tool}__1`, _meta: { 'gemini-cli': { mcp: { server_name: server } } } };
    return (await launched.userRuleFor(call, args))?.decision ?? 'none';
  };
  return { ...launched, warnings, decisionOn };
}

test("a rule for a command holds wherever in a script it is, and yields to the user's higher rules", async ({
  world,
}) => {
  const rules = [
    { commandPrefix: ['git push', 'npm publish'] },
    { commandPrefix: 'git push --dry-run', decision: 'allow', priority: 200 },
    { commandRegex: '(?i)drop\\s+table', decision: 'deny' },
    { commandPrefix: 'make', modes: ['plan'] },
  ];
  writeAtHome(world, { 'policies/a.toml': rules.map(rule).join(''), 'policies/broken.toml': '[[' });
  const { decisionOn } = await launch(world);
  const expected = {
    'git push': 'ask',
    'git add . && git push origin > log 2>&1': 'ask',
    'ls\nnpm publish': 'ask',
    'sleep 1 & git push': 'ask',
    'echo $(git push)': 'ask',
    "bash -lc 'git push'": 'ask',
    'A="b c" env -i timeout 5 git push': 'ask',
    'if true; then { git push; }; fi': 'ask',
    'git push; DROP TABLE x': 'deny',
    'git push --dry-run': 'none',
    'git pushy': 'none',
    'git commit -m "git push later"': 'none',
    make: 'none',
  };
  const found = Object.keys(expected).map(async (command) => [
    command,
    await decisionOn('run_shell_command', { command }),
  ]);
  expect(Object.fromEntries(await Promise.all(found))).toEqual(expected);
});

test('rules come from settings, extensions and an administrator too, for any tool', async ({ world }) => {
  writeAtHome(world, {
    'settings.json': { tools: { confirmationRequired: ['web_fetch'] }, adminPolicyPaths: ['$HOME/.gemini/admin.toml'] },
    'admin.toml': rule({ toolName: 'replace', priority: 0 }),
    'extensions/db/policies/a.toml': rule({ toolName: 'query', mcpName: 'db', argsPattern: '"sql":"DELETE' }),
    'policies/a.toml': rule({ toolName: 'replace', decision: 'allow' }) + rule({ toolName: 'mcp_mail_*' }),
  });
  const { decisionOn } = await launch(world);
  expect([
    await decisionOn('web_fetch', {}),
    await decisionOn('replace', {}),
    await decisionOn('mcp_mail_send', {}, 'mail'),
    await decisionOn('mcp_db_query', { sql: 'DELETE FROM t' }, 'db'),
    await decisionOn('mcp_db_query', undefined, 'db'),
    await decisionOn('mcp_db_query', { sql: 'SELECT 1' }, 'db'),
    await decisionOn('write_file', {}),
  ]).toEqual(['ask', 'ask', 'ask', 'ask', 'ask', 'none', 'none']);
});

test("Gemini CLI's own trust counts, by its longest rule, and a caller's variable does not", async ({ world }) => {
  world.write('.env', 'GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9\n');
  world.env.GEMINI_CLI_TRUST_WORKSPACE = 'true';
  const isTrustedWith = async (files) => {
    writeAtHome(world, files);
    return (await launch(world)).cwd === world.cwd;
  };
  expect([
    await isTrustedWith({}),
    await isTrustedWith({ 'trustedFolders.json': { [join(world.root, 'other')]: 'TRUST_PARENT' } }),
    await isTrustedWith({ 'trustedFolders.json': { [world.root]: 'TRUST_FOLDER', [world.cwd]: 'DO_NOT_TRUST' } }),
    await isTrustedWith({ 'settings.json': { security: { folderTrust: { enabled: false } } } }),
  ]).toEqual([false, true, false, true]);
});

test('it is not started on untrusted notes that are a link to a file outside', async ({ world }) => {
  symlinkSync(world.write(join(world.home, 'id_rsa'), 'A key.'), join(world.cwd, 'GEMINI.md'));
  await expect(launch(world)).rejects.toThrow(/GEMINI\.md is a link.*errand project add/);
});

test("a task's server gets no stored login, and is refused if an administrator fixes the login", async ({ world }) => {
  const entry = { base_url: 'http://127.0.0.1:9' };
  writeAtHome(world, { 'settings.json': { security: { auth: { selectedType: 'oauth-personal' } } } });
  expect((await launch(world, entry)).env).toMatchObject({
    GEMINI_API_KEY: 'none',
    GEMINI_CLI_AUTH_OVERRIDE: 'gemini-api-key',
  });
  const system = JSON.stringify({ security: { auth: { enforcedType: 'oauth-personal' } } });
  world.env.GEMINI_CLI_SYSTEM_SETTINGS_PATH = world.write(join(world.root, 'system.json'), system);
  await expect(launch(world, entry)).rejects.toThrow('system.json makes it log in by oauth-personal');
});
