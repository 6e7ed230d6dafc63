import { join } from 'node:path';
import { cloudsSwitchedOn, cloudVariables } from '../../core/clouds.ts';
import type { DriverContext } from '../../core/driver.ts';
import { looksSecret } from '../../core/secrets.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { mayDelegate } from '../../core/task.ts';
import { pick } from '../../processes/environment.ts';
import { confinedTempOf } from '../../processes/scratch.ts';
import { effortOf } from '../shared/effort.ts';
import {
  addedServers,
  ERRAND_SERVER,
  errandToolTimeoutMs,
  hiddenFromShell,
  programSecrets,
  userHome,
  writeForProgram,
} from '../shared/launch-settings.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';
import { chooseProvider, HOST_CHOOSES_PROVIDER, KEY_VARIABLES, modelFlag } from './provider.ts';
import { accountFile, type ClaudeSettings, claudeHome } from './settings.ts';

const HEADLESS = [
  ...['-p', '--verbose', '--include-partial-messages', '--replay-user-messages', '--include-hook-events'],
  ...['--input-format', 'stream-json', '--output-format', 'stream-json'],
  // errand answers every approval, even under `full` access, because Claude Code refuses to bypass permissions as root.
  ...['--permission-mode', 'default', '--permission-prompt-tool', 'stdio'],
];
/** These tools need a person, outlive the task, or move the work out of the task's folder. */
const DISALLOWED_TOOLS = ['AskUserQuestion', 'EnterPlanMode', 'EnterWorktree', 'CronCreate', 'ScheduleWakeup'];
const SUBAGENT_TOOLS = ['Agent', 'Workflow', 'ListAgents', 'SendMessage'];

export async function claudeLaunch(context: DriverContext, settings: ClaudeSettings): Promise<ProgramLaunch> {
  const { agent, spec, env, processes, taskId } = context;
  const provider = chooseProvider(context, settings.env);
  const secrets = await programSecrets(context, {
    vendor: ['ANTHROPIC_*', 'CLAUDE_*', ...(provider.clouds.includes('bedrock') ? ['AWS_*'] : [])],
    clouds: provider.clouds,
    userFiles: [accountFile(context), join(claudeHome(context), 'settings.json')],
    projectFiles: ['.mcp.json'],
    trusted: settings.trusted,
  });
  const servers = serverSettings(context);
  const isConfined = await processes.canConfine();
  const usersScript = settings.env.CLAUDE_ENV_FILE || env.CLAUDE_ENV_FILE;
  const held = [...secrets, ...keysIn(settings), ...Object.keys(servers.env)];
  const hidden = hiddenFromShell({ ...context, env: { ...env, ...settings.env } }, held);
  const script = shellScript(usersScript, hidden);
  const effort = effortOf(context);
  const needed = {
    CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: '1',
    // Claude Code's shell reads this file before each command.
    CLAUDE_ENV_FILE: await writeForProgram(context, 'claude-env.sh', script),
    // On macOS, Claude Code ignores TMPDIR and uses /tmp, which the sandbox does not let it write.
    ...(isConfined && { CLAUDE_CODE_TMPDIR: confinedTempOf(taskId) }),
    // The flag `--effort` would lose to this variable, if the user has set it.
    ...(effort && { CLAUDE_CODE_EFFORT_LEVEL: effort }),
  };

  return {
    command: [
      ...(agent.command ?? []),
      ...HEADLESS,
      ...['--disallowedTools', [...DISALLOWED_TOOLS, ...(mayDelegate(spec) ? [] : SUBAGENT_TOOLS)].join(',')],
      ...modelFlag(agent),
      ...costLimit(context),
      // Without a terminal, Claude Code does not ask whether to trust a folder, and would apply its settings.
      ...(settings.trusted ? [] : ['--setting-sources', 'user']),
      ...(await settingsFlag(context, settings, { needed, address: provider.address, isConfined })),
      ...(servers.json ? ['--mcp-config', await writeForProgram(context, 'claude-mcp.json', servers.json)] : []),
    ],
    env: { ...provider.env, ...servers.env, ...needed, ERRAND_CLAUDE_ENV_FILE: usersScript },
    secrets,
    confine: true,
    state: claudeState(context, process.platform),
    exitGraceMs: 1000,
  };
}

/** On macOS the login is in the Keychain. If a refreshed login could not be stored there, the user would lose it. */
export function claudeState(context: DriverContext, platform: NodeJS.Platform): string[] {
  const keychain = platform === 'darwin' ? [join(userHome(context), 'Library/Keychains')] : [];
  return [claudeHome(context), accountFile(context), ...keychain];
}

/** The names of the keys to the model that Claude Code may hold, wherever they were set. */
function keysIn({ env }: ClaudeSettings): string[] {
  const forModel = ['CLAUDE_CODE_OAUTH_TOKEN', ...cloudVariables(cloudsSwitchedOn(env))];
  return [...KEY_VARIABLES, ...forModel.filter((name) => env[name] && looksSecret(name, env[name]))];
}

function shellScript(usersScript: string | undefined, hidden: string[]): string {
  return `${usersScript ? '. "$ERRAND_CLAUDE_ENV_FILE"\n' : ''}unset ${HOST_CHOOSES_PROVIDER} ${hidden.join(' ')}\n`;
}

/**
 * Makes Claude Code enforce the cost budget itself. It reports its cost only when a turn ends, and errand cannot
 * estimate the cost of a model that is newer than its price list. The limit leaves out what was spent before a resume.
 */
function costLimit({ agent, spec }: DriverContext): string[] {
  const { max_cost_usd } = spec.settings;
  return max_cost_usd === undefined || !agent.reportsCost ? [] : [`--max-budget-usd=${max_cost_usd}`];
}

/**
 * Gives Claude Code the settings that must outrank the user's. The flag is left out when there are none, because it
 * would replace one that a wrapper script passes.
 */
async function settingsFlag(
  context: DriverContext,
  { env: usersEnv, usesSandbox, unreadRules, hasOwnFlag }: ClaudeSettings,
  { needed, address, isConfined }: { needed: Record<string, string>; address?: string; isConfined: boolean },
): Promise<string[]> {
  const env = {
    ...pick(needed, (name) => name in usersEnv),
    ...(address && !looksSecret('', address) && { ANTHROPIC_BASE_URL: address }),
  };
  const overrides = {
    ...(Object.keys(env).length > 0 && { env }),
    ...(unreadRules.ask.length + unreadRules.deny.length > 0 && { permissions: unreadRules }),
    // One sandbox cannot start inside another.
    ...(isConfined && usesSandbox && { sandbox: { enabled: false } }),
  };
  const warn = (text: string) => context.emit({ type: 'warning', text: `${context.agent.name}'s ${text}` });
  if (hasOwnFlag) {
    const lost = Object.keys(overrides).filter((key) => key !== 'env');
    if (lost.length > 0) warn(`command has its own --settings, so errand could not set: ${lost.join(', ')}.`);
    return [];
  }
  if (overrides.sandbox) {
    warn(
      "own sandbox and its rules were off, because it cannot run inside errand's. To use it instead, set sandbox: off.",
    );
  }
  if (Object.keys(overrides).length === 0) return [];
  return ['--settings', await writeForProgram(context, 'claude-settings.json', JSON.stringify(overrides))];
}

/**
 * Builds the file that describes the added MCP servers. Any header or variable could be a key, so each value is moved
 * to an environment variable, and the file only names that variable.
 */
function serverSettings(context: DriverContext): { json: string | undefined; env: Record<string, string> } {
  const env: Record<string, string> = {};
  const moveToEnv = (values: Record<string, string> = {}) =>
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => {
        const variable = `ERRAND_SERVER_SECRET_${Object.keys(env).length}`;
        env[variable] = value;
        return [name, `\${${variable}}`];
      }),
    );
  const settingsOf = (name: string, server: McpServerEntry) => ({
    ...('url' in server
      ? { type: 'http', url: server.url, headers: moveToEnv(server.headers) }
      : { command: server.command[0], args: server.command.slice(1), env: moveToEnv(server.env) }),
    // Without this, Claude Code starts before the server is up, and hides its tools behind a search.
    alwaysLoad: true,
    ...(name === ERRAND_SERVER && { timeout: errandToolTimeoutMs(context.spec.settings) }),
  });
  const servers = addedServers(context).map(([name, server]) => [name, settingsOf(name, server)]);
  return { json: servers.length > 0 ? JSON.stringify({ mcpServers: Object.fromEntries(servers) }) : undefined, env };
}
