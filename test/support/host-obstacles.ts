import { join } from 'node:path';
import { json } from '../../src/mcp/setup/formats/json.ts';
import { toml } from '../../src/mcp/setup/formats/toml.ts';
import { yaml } from '../../src/mcp/setup/formats/yaml.ts';

const FORMATS = { json, toml, yaml };
const ON_MACOS = { 'claude-code': 'ClaudeCode', 'gemini-cli': 'GeminiCli', opencode: 'opencode' };

/** `~/` is the world's home, and `/etc/` is in the world's root. Other paths start at the world's folder. */
function pathIn(world, file) {
  const [, program, rest] = /^\/etc\/([^/]+)(.*)/.exec(file) ?? [];
  if (!program) return file.replace('~', world.home);
  const isInLibrary = process.platform === 'darwin' && program in ON_MACOS;
  return join(world.root, isInLibrary ? `Library/Application Support/${ON_MACOS[program]}${rest}` : file);
}

/** Adds one setting to a file. A `.` separates keys, and `$CWD` is the world's folder. */
const set = (file, keys, value) => (world) => {
  const path = pathIn(world, file);
  const keyPath = keys.split('.').map((key) => key.replace('$CWD', world.cwd));
  world.write(path, FORMATS[path.split('.').at(-1)].add(world.exists(path) ? world.read(path) : '', keyPath, value));
};
const write = (file, text) => (world) => void world.write(pathIn(world, file), text);
const both =
  (...changes) =>
  (world) => {
    for (const change of changes) change(world);
  };

const CLAUDE = '~/.claude/settings.json';
const MANAGED = '/etc/claude-code/managed-settings.json';
const CODEX = '~/.codex/config.toml';
const GEMINI = '~/.gemini/settings.json';
const OPENCODE = '~/.config/opencode/opencode.json';
const HERMES = '~/.hermes/config.yaml';
const [ERRAND, OTHER] = [{ serverName: 'errand' }, { serverName: 'other' }];

const inCodexEntry = (line) => (world) => {
  const path = pathIn(world, CODEX);
  world.write(path, world.read(path).replace('[mcp_servers.errand]', `$&\n${line}`));
};

const denyInGemini = (priority) =>
  write(
    '~/.gemini/policies/a.toml',
    `[[rule]]\ntoolName = "*"\nmcpName = "*"\ndecision = "deny"\npriority = ${priority}\n`,
  );

/** Gemini CLI needs this in order to load any server. */
export const trustInGemini = set('~/.gemini/trustedFolders.json', '$CWD', 'TRUST_FOLDER');

/** For each host, the words that setup must say, and a change after which the host does not offer `delegate_task`. */
export const OBSTACLES = {
  claude: [
    ['deniedMcpServers', set(CLAUDE, 'deniedMcpServers', [ERRAND])],
    ['disabledMcpServers', set('~/.claude.json', 'projects.$CWD.disabledMcpServers', ['errand'])],
    ['{"serverName":"errand"}', set(MANAGED, 'allowedMcpServers', [OTHER])],
    ['{"serverCommand":', set(CLAUDE, 'allowedMcpServers', [ERRAND, { serverCommand: ['other'] }])],
    [
      'allowedMcpServers',
      both(
        write(
          '/etc/claude-code/managed-settings.d/a.json',
          '{"allowManagedMcpServersOnly":true,"allowedMcpServers":[]}',
        ),
        set(CLAUDE, 'allowedMcpServers', [ERRAND]),
      ),
    ],
    ['managed-mcp.json', set('/etc/claude-code/managed-mcp.json', 'mcpServers', {})],
    ['strictPluginOnlyCustomization', set(MANAGED, 'strictPluginOnlyCustomization', ['mcp'])],
    ['permissions.deny', set('.claude/settings.local.json', 'permissions.deny', ['mcp__*'])],
  ],
  codex: [
    ['mcp_servers.errand.enabled', inCodexEntry('enabled = false')],
    ['enabled_tools', inCodexEntry('enabled_tools = ["read_task"]')],
    ['disabled_tools', inCodexEntry('disabled_tools = ["delegate_task"]')],
    ['managed_config.toml', write('/etc/codex/managed_config.toml', '[mcp_servers.errand]\nenabled = false\n')],
    ['requirements.toml', write('/etc/codex/requirements.toml', '[mcp_servers.a]\nidentity = { command = "a" }\n')],
  ],
  gemini: [
    ['mcp.allowed', set(GEMINI, 'mcp.allowed', ['other'])],
    ['mcp.excluded', set('/etc/gemini-cli/settings.json', 'mcp.excluded', ['errand'])],
    ['gemini mcp enable errand', set('~/.gemini/mcp-server-enablement.json', 'errand.enabled', false)],
    ['includeTools', set(GEMINI, 'mcpServers.errand.includeTools', ['read_task'])],
    ['tools.exclude', set('.gemini/settings.json', 'tools.exclude', ['mcp_errand_delegate_task'])],
    ['A deny rule', denyInGemini(300)],
    ['tools.core', set(GEMINI, 'tools.core', ['read_file'])],
    ['folders that it trusts', write('~/.gemini/trustedFolders.json', '{}')],
  ],
  opencode: [
    ['mcp.errand.enabled', set(OPENCODE, 'mcp.errand.enabled', false)],
    ['"errand*" under tools', set('opencode.json', 'tools.errand*', false)],
    ['"*" under permission', set('/etc/opencode/opencode.json', 'permission', { '*': 'deny', read: 'allow' })],
    ['agent.build.tools', set(OPENCODE, 'agent.build.tools.errand_*', false)],
  ],
  hermes: [
    ['mcp_servers.errand.enabled', set(HERMES, 'mcp_servers.errand.enabled', false)],
    ['tools.exclude', set(HERMES, 'mcp_servers.errand.tools.exclude', ['delegate_task'])],
    ['no_mcp', set(HERMES, 'platform_toolsets.cli', ['file', 'no_mcp'])],
    [
      'Add errand',
      both(set(HERMES, 'mcp_servers.a.command', 'true'), set(HERMES, 'platform_toolsets.cli', ['file', 'a'])),
    ],
    ['agent.disabled_toolsets', set('/etc/hermes/config.yaml', 'agent.disabled_toolsets', ['errand'])],
    ['HERMES_SAFE_MODE', (world) => Object.assign(world.env, { HERMES_SAFE_MODE: '1' })],
    [
      'The profile work',
      (world) => {
        const { mcp_servers, ...rest } = yaml.parse(world.read(pathIn(world, HERMES)));
        write('~/.hermes/profiles/work/config.yaml', JSON.stringify(rest))(world);
        write('~/.hermes/active_profile', 'work\n')(world);
      },
    ],
  ],
};

/** For each host, settings that look like obstacles and are none. */
export const NO_OBSTACLES = {
  claude: both(
    set(MANAGED, 'allowedMcpServers', [OTHER]),
    set(CLAUDE, 'allowedMcpServers', [ERRAND]),
    set(CLAUDE, 'permissions.deny', ['mcp__errands', 'mcp__other__*']),
  ),
  codex: both(
    inCodexEntry('disabled_tools = ["list_agents"]'),
    write('/etc/codex/requirements.toml', `[mcp_servers.errand]\nidentity = { command = "${process.execPath}" }\n`),
  ),
  gemini: both(set(GEMINI, 'mcp.allowed', ['errand']), set(GEMINI, 'mcp.excluded', ['other']), denyInGemini(9)),
  opencode: set(OPENCODE, 'permission', { '*': 'deny', 'errand_*': 'allow' }),
  hermes: set(HERMES, 'platform_toolsets.cli', ['file']),
};
