import { dirname, join } from 'node:path';
import { isWithin } from '../../../core/paths.ts';
import { resolveLinks } from '../../../processes/folders.ts';
import { SERVER_NAME } from '../../host-files.ts';
import { json } from '../formats/json.ts';
import { toml } from '../formats/toml.ts';
import {
  filesIn,
  type HostMachine,
  HostSettings,
  matchesWildcard,
  NEEDED_TOOLS,
  systemFolder,
  valueAt,
} from './host-settings.ts';

/** The `trust` in errand's entry counts as a rule of the user's with this priority. */
const TRUST_PRIORITY = 200;

export function geminiObstacles(machine: HostMachine): string[] {
  const { env, cwd, registration } = machine;
  const open = (path: string) => new HostSettings(path, json);
  const [user = ''] = registration.paths;
  const home = dirname(user);
  const system = systemFolder(machine, { linux: 'gemini-cli', darwin: 'GeminiCli' });
  const overrides = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(system, 'settings.json');
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(overrides), 'system-defaults.json');
  const machineWide = [defaults, user, overrides].map(open);
  const enablement = open(join(home, 'mcp-server-enablement.json'));
  const policiesIn = (folder: string) =>
    filesIn(join(folder, 'policies'), '.toml').map((path) => new HostSettings(path, toml));

  return [
    ...[...machineWide, open(join(cwd, '.gemini/settings.json'))].flatMap(serverLists),
    ...enablement.blocks(
      enablement.at(SERVER_NAME, 'enabled') === false,
      `${SERVER_NAME}.enabled`,
      `Run \`gemini mcp enable ${SERVER_NAME}\`.`,
    ),
    ...policiesIn(home).flatMap((file) => denyingPolicy(file, TRUST_PRIORITY)),
    ...policiesIn(system).flatMap((file) => denyingPolicy(file, 0)),
    ...untrustedFolder(
      machine,
      machineWide,
      open(env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(home, 'trustedFolders.json')),
    ),
  ];
}

function serverLists(file: HostSettings): string[] {
  const allowed = file.list('mcp', 'allowed') ?? [];
  const core = file.list('tools', 'core');
  const unlistedTools = NEEDED_TOOLS.filter((tool) => core?.every((name) => !matchesWildcard(name, fullName(tool))));
  const excludedTools = NEEDED_TOOLS.filter((tool) =>
    file.list('tools', 'exclude')?.some((name) => name === tool || matchesWildcard(name, fullName(tool))),
  );
  return [
    ...file.blocks(allowed.length > 0 && !allowed.includes(SERVER_NAME), 'mcp.allowed', `Add "${SERVER_NAME}" to it.`),
    ...file.blocks(file.list('mcp', 'excluded')?.includes(SERVER_NAME), 'mcp.excluded', 'Take errand off that list.'),
    ...file.filteredTools(['mcpServers', SERVER_NAME], 'includeTools', 'excludeTools'),
    ...file.hides(excludedTools, 'tools.exclude'),
    // This list is meant for built-in tools, but it switches off every tool that it does not name.
    ...file.hides(unlistedTools, 'tools.core'),
  ];
}

/** In one file, the matching rule with the highest priority decides. A rule that looks at arguments hides no tool. */
function denyingPolicy(file: HostSettings, lowestPriority: number): string[] {
  const priorityOf = (rule: unknown) => Number(valueAt(rule, 'priority') ?? 0);
  const rules = (file.list('rule') ?? [])
    .filter((rule) => !valueAt(rule, 'argsPattern') && !valueAt(rule, 'commandPrefix') && !valueAt(rule, 'modes'))
    .filter((rule) => priorityOf(rule) >= lowestPriority)
    .toSorted((a, b) => priorityOf(b) - priorityOf(a));
  const matches = (rule: unknown, tool: string) => {
    const server = valueAt(rule, 'mcpName');
    const names = [valueAt(rule, 'toolName') ?? (server ? '*' : [])].flat();
    if (server && !matchesWildcard(server, SERVER_NAME)) return false;
    return names.some((name) => matchesWildcard(name, server ? tool : fullName(tool)));
  };
  const decisionOn = (tool: string) =>
    valueAt(
      rules.find((rule) => matches(rule, tool)),
      'decision',
    );
  return file.hides(
    NEEDED_TOOLS.filter((tool) => decisionOn(tool) === 'deny'),
    'A deny rule',
  );
}

/** Gemini CLI starts no MCP server at all in a folder that it does not trust. The longest rule that matches decides. */
function untrustedFolder({ env, cwd }: HostMachine, settings: HostSettings[], rules: HostSettings): string[] {
  const choices = settings.map((file) => file.at('security', 'folderTrust', 'enabled'));
  const checksTrust = choices.findLast((choice) => choice !== undefined) ?? true;
  if (!checksTrust || env.GEMINI_CLI_TRUST_WORKSPACE === 'true') return [];
  const [, level] =
    rules
      .entries()
      .toSorted(([a], [b]) => b.length - a.length)
      .find(([path, kind]) => isWithin(resolveLinks(kind === 'TRUST_PARENT' ? dirname(path) : path), cwd)) ?? [];
  if (level === 'TRUST_FOLDER' || level === 'TRUST_PARENT') return [];
  return [
    `gemini loads errand only in folders that it trusts, and ${rules.path} does not trust ${cwd}. ` +
      'Trust your project when gemini asks, or with /permissions.',
  ];
}

function fullName(tool: string): string {
  return `mcp_${SERVER_NAME}_${tool}`;
}
