import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import { setUp } from '../../../src/mcp/setup/index.ts';
import { codexUnloadsAtOnce } from '../../../src/mcp/wake/settings.ts';
import { test } from '../../support/test.ts';

const launcher = { node: '/opt/node/bin/node', script: '/opt/my tools/errand/dist/cli.js' };
const run = (world, host, options = {}) =>
  setUp(host, { launcher, cwd: world.cwd, systemRoot: world.root, env: world.env, ...options });
const changes = ({ files }) => Object.fromEntries(files.slice(1).map(({ setting, change }) => [setting, change]));

const MY_HOOK = { type: 'command', command: 'say done' };

test.for([
  [
    'claude',
    '.claude/settings.json',
    'hooks.Stop',
    `{\n  // Mine.\n  "hooks": { "Stop": [${JSON.stringify({ hooks: [MY_HOOK] })}] }\n}\n`,
  ],
  ['codex', '.codex/config.toml', 'thread_unload_delay_secs', '# Mine.\n[features]\nplugins = false\n'],
  ['codex', '.codex/config.toml', 'thread_unload_delay_secs', '#:schema x\r\n[features]\r\nplugins = false'],
  ['opencode', '.config/opencode/tui.jsonc', 'plugin', '{\n  "plugin": [\n    "mine", // Mine.\n  ]\n}\n'],
])(
  "%s gets what wakes it once, beside the user's own, and loses it again",
  async ([host, file, setting, mine], { world }) => {
    const path = world.write(join(world.home, file), mine);
    await run(world, host, { wake: false });
    const withoutWaking = world.read(path);

    expect(changes(await run(world, host, { dryRun: true }))[setting]).toBe('added');
    expect(world.read(path)).toBe(withoutWaking);
    await run(world, host);
    expect(new Set(Object.values(changes(await run(world, host))))).toEqual(new Set(['unchanged']));

    expect(changes(await run(world, host, { wake: false }))[setting]).toBe('removed');
    expect(world.read(path)).toBe(withoutWaking);
    await run(world, host);
    await run(world, host, { remove: true });
    expect(world.read(path)).toBe(mine);
  },
);

test("Claude Code's hooks follow a moved errand, and a hook that the user put beside one stays", async ({ world }) => {
  const path = join(world.home, '.claude/settings.json');
  await run(world, 'claude');
  const settings = JSON.parse(world.read(path));
  expect(settings.hooks.Stop[0].hooks[0].command).toContain("'/opt/my tools/errand/dist/errand-claude-hook.js'");
  expect(settings.hooks.StopFailure).toEqual(settings.hooks.Stop);
  settings.hooks.Stop[0].hooks.push(MY_HOOK);
  settings.hooks.PreToolUse.push({ hooks: [MY_HOOK] });
  world.write(path, JSON.stringify(settings, null, 2));
  expect(changes(await run(world, 'claude'))['hooks.Stop']).toBe('unchanged');

  await run(world, 'claude', { launcher: { ...launcher, script: '/srv/cli.js' } });
  expect(world.read(path).match(/[\w/ ]+(?=errand-claude-hook)/g)).toEqual(
    Array(6).fill(expect.stringMatching(/ \/srv\/$/)),
  );
  await run(world, 'claude', { remove: true });
  expect(JSON.parse(world.read(path))).toEqual({
    hooks: { PreToolUse: [{ hooks: [MY_HOOK] }], Stop: [{ hooks: [MY_HOOK] }] },
  });
});

test("Claude Code's hook does nothing once Node or errand has gone", async ({ world }) => {
  world.write('dist/errand-claude-hook.js', 'process.exit(2)');
  async function exitCodeWith(node, folder) {
    await run(world, 'claude', { launcher: { node, script: join(world.cwd, folder, 'cli.js') } });
    const { command } = JSON.parse(world.read(join(world.home, '.claude/settings.json'))).hooks.Stop[0].hooks[0];
    return spawnSync('/bin/sh', ['-c', command], { env: { CLAUDE_CODE_SESSION_ATTENDED: '1' } }).status;
  }
  expect(await exitCodeWith(process.execPath, 'dist')).toBe(2);
  expect(await exitCodeWith(process.execPath, 'gone')).toBe(0);
  expect(await exitCodeWith(join(world.cwd, 'node'), 'dist')).toBe(0);
});

test("a value of the user's own that equals errand's stays, and waking can still be left out", async ({ world }) => {
  const mine = 'thread_unload_delay_secs = 0 # Mine.\n';
  const path = world.write(join(world.home, '.codex/config.toml'), mine);
  const argsAfter = async (options) => (await run(world, 'codex', options)).files[0].value.args;
  expect(await argsAfter({ wake: false })).toContain('--no-wake');
  expect(await argsAfter({})).not.toContain('--no-wake');
  await run(world, 'codex', { remove: true });
  expect(world.read(path)).toBe(mine);
});

test.for([
  ['\uFEFF"thread_unload_delay_secs" = 0\r\n', '', true],
  ['[tui]\nthread_unload_delay_secs = 0\n', '', false],
  ['thread_unload_delay_secs = 0\n', 'thread_unload_delay_secs = 300\n', false],
  ['', 'thread_unload_delay_secs = 0\n', false],
])("Codex's settings %j and a project's %j let it be woken: %s", ([user, project, expected], { world }) => {
  world.write(join(world.home, '.codex/config.toml'), user);
  world.write('.codex/config.toml', project);
  expect(codexUnloadsAtOnce(world.env, world.cwd)).toBe(expected);
});

test('the file that was made for the plugin is deleted with it', async ({ world }) => {
  const path = join(world.home, '.config/opencode/tui.jsonc');
  await run(world, 'opencode');
  expect(JSON.parse(world.read(path))).toEqual({
    plugin: ['file:///opt/my%20tools/errand/dist/errand-opencode-plugin.js'],
  });
  await run(world, 'opencode', { remove: true });
  expect(world.exists(path)).toBe(false);
});

test.for([
  ['claude', '.claude/settings.json', '{ "disableAllHooks": true }\n', 'disableAllHooks'],
  ['claude', '../etc/claude-code/managed-settings.json', '{ "allowManagedHooksOnly": true }', 'allowManagedHooksOnly'],
  ['codex', '.codex/config.toml', 'thread_unload_delay_secs = 300\n', 'thread_unload_delay_secs'],
])('a setting that keeps %s from being woken is named and kept: %s', async ([host, file, mine, setting], { world }) => {
  const place =
    process.platform === 'darwin' ? file.replace('etc/claude-code', 'Library/Application Support/ClaudeCode') : file;
  const path = world.write(join(world.home, place), mine);
  expect((await run(world, host)).warnings).toEqual([expect.stringMatching(`${setting} .* waking`)]);
  expect((await run(world, host, { wake: false })).warnings).toEqual([]);
  await run(world, host, { remove: true });
  expect(world.read(path)).toBe(mine);
});
