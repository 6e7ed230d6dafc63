import { join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { mayDelegate } from '../../core/task.ts';
import { numberAt } from '../shared/fields.ts';
import {
  addedServers,
  chosenKey,
  ERRAND_SERVER,
  hiddenFromShell,
  NO_KEY,
  programSecrets,
  userHome,
  writeForProgram,
} from '../shared/launch-settings.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';

const HEADLESS = [
  ...['-p', '--verbose', '--include-partial-messages', '--replay-user-messages'],
  ...['--input-format', 'stream-json', '--output-format', 'stream-json'],
  // errand answers every approval, even under `full` access, because Claude Code refuses to bypass permissions as root.
  ...['--permission-mode', 'default', '--permission-prompt-tool', 'stdio'],
];
/** These tools need a person, outlive the task, or move the work out of the task's folder. */
const DISALLOWED_TOOLS = ['AskUserQuestion', 'EnterPlanMode', 'EnterWorktree', 'CronCreate', 'ScheduleWakeup'];
const SUBAGENT_TOOLS = ['Agent', 'Workflow', 'ListAgents', 'SendMessage'];
const KEY_VARIABLES = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'];

export async function claudeLaunch(context: DriverContext): Promise<ProgramLaunch> {
  const { agent, spec, env } = context;
  const home = userHome(context);
  const account = join(env.CLAUDE_CONFIG_DIR || home, '.claude.json');
  const secrets = await programSecrets(context, {
    vendor: vendorSecrets(context),
    userFiles: [account, join(claudeHome(context), 'settings.json')],
    projectFiles: ['.mcp.json'],
  });
  const servers = serverSettings(context);
  const hidden = hiddenFromShell(context, [...secrets, ...KEY_VARIABLES, ...Object.keys(servers.env)]);
  const usersScript = env.CLAUDE_ENV_FILE ? '. "$ERRAND_CLAUDE_ENV_FILE"\n' : '';
  const model = agent.base_url ? agent.model : agent.model?.replace(/^anthropic\//, '');

  return {
    command: [
      ...(agent.command ?? []),
      ...HEADLESS,
      ...['--disallowedTools', [...DISALLOWED_TOOLS, ...(mayDelegate(spec) ? [] : SUBAGENT_TOOLS)].join(',')],
      ...(model ? [`--model=${model}`] : []),
      ...costLimit(context),
      ...(servers.json ? ['--mcp-config', await writeForProgram(context, 'claude-mcp.json', servers.json)] : []),
    ],
    env: {
      ...providerVariables(context),
      ...servers.env,
      CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: '1',
      // Claude Code's shell reads this file before each command.
      CLAUDE_ENV_FILE: await writeForProgram(context, 'claude-env.sh', `${usersScript}unset ${hidden.join(' ')}\n`),
      ERRAND_CLAUDE_ENV_FILE: env.CLAUDE_ENV_FILE,
    },
    secrets,
    confine: true,
    state: [claudeHome(context), account],
    exitGraceMs: 1000,
  };
}

export function claudeHome(context: DriverContext): string {
  return context.env.CLAUDE_CONFIG_DIR || join(userHome(context), '.claude');
}

/**
 * Makes Claude Code enforce the cost budget itself. It reports its cost only when a turn ends, and errand cannot
 * estimate the cost of a model that is newer than its price list. Claude Code's total carries over a resume, so the
 * earlier cost is added to the limit.
 */
function costLimit({ agent, spec, session }: DriverContext): string[] {
  const { max_cost_usd } = spec.settings;
  if (max_cost_usd === undefined || !agent.reportsCost) return [];
  return [`--max-budget-usd=${max_cost_usd + (numberAt(session, 'cost') ?? 0)}`];
}

function vendorSecrets({ env }: DriverContext): string[] {
  return [
    ...['ANTHROPIC_*', 'CLAUDE_*'],
    ...(env.CLAUDE_CODE_USE_BEDROCK ? ['AWS_*'] : []),
    ...(env.CLAUDE_CODE_USE_VERTEX ? ['GOOGLE_APPLICATION_CREDENTIALS'] : []),
  ];
}

function providerVariables(context: DriverContext): Record<string, string | undefined> {
  const { agent, env } = context;
  const lacksKey = agent.base_url && !KEY_VARIABLES.some((name) => env[name]);
  const key = chosenKey(context) ?? (lacksKey ? NO_KEY : undefined);
  return {
    // Claude Code adds the /v1 that other clients expect in a base URL.
    ...(agent.base_url && { ANTHROPIC_BASE_URL: agent.base_url.replace(/\/v1\/?$/, '') }),
    ...(key && { ANTHROPIC_API_KEY: key, ANTHROPIC_AUTH_TOKEN: undefined, CLAUDE_CODE_OAUTH_TOKEN: undefined }),
  };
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
    ...(name === ERRAND_SERVER && { timeout: context.spec.settings.ceiling }),
  });
  const servers = addedServers(context).map(([name, server]) => [name, settingsOf(name, server)]);
  return { json: servers.length > 0 ? JSON.stringify({ mcpServers: Object.fromEntries(servers) }) : undefined, env };
}
