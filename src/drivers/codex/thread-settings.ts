import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { mayDelegate } from '../../core/task.ts';
import { taskVariables } from '../../processes/environment.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import type { JsonRpc } from '../shared/json-rpc.ts';
import { hiddenFromShell } from '../shared/keys.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';
import { addedServers, ERRAND_SERVER } from '../shared/servers.ts';
import { KEY_VARIABLE } from './launch.ts';
import { sandboxSettings } from './sandbox.ts';

const PROVIDER = 'errand';

/** What errand lays over the user's settings for one thread. Codex forgets it all on a resume, so it is given again. */
export async function threadSettings(context: DriverContext, launch: ProgramLaunch, rpc: JsonRpc): Promise<object> {
  const { agent, spec, folder } = context;
  const [sandbox, read] = await Promise.all([
    sandboxSettings(context, rpc),
    rpc.call('config/read', { cwd: folder }).catch(() => undefined),
  ]);
  const user = at(read, 'config');
  const provider = providerOf(context, launch);
  return {
    model: agent.base_url ? agent.model : agent.model?.replace(/^openai\//, ''),
    modelProvider: provider && PROVIDER,
    // With `never`, Codex would fail every MCP tool that is not read-only instead of asking errand.
    approvalPolicy: 'on-request',
    approvalsReviewer: 'user',
    developerInstructions: paragraphs(textAt(user, 'developer_instructions'), context.instructions),
    ...sandbox.params,
    config: {
      ...sandbox.config,
      ...(provider && { [`model_providers.${PROVIDER}`]: provider }),
      ...(!mayDelegate(spec) && { 'agents.enabled': false, 'features.multi_agent': false }),
      ...shellSettings(context, launch, user),
      ...serverSettings(context, user),
    },
  };
}

function providerOf({ agent }: DriverContext, launch: ProgramLaunch): object | undefined {
  const hasKey = launch.env?.[KEY_VARIABLE] !== undefined;
  if (!agent.base_url && !hasKey) return undefined;
  return {
    name: PROVIDER,
    base_url: agent.base_url ?? 'https://api.openai.com/v1',
    wire_api: 'responses',
    ...(hasKey && { env_key: KEY_VARIABLE }),
  };
}

/** Keys are blanked rather than excluded, because a list of exclusions would replace the user's own. */
function shellSettings(context: DriverContext, launch: ProgramLaunch, user: unknown): object {
  const held = [...(launch.secrets ?? []), ...(launch.env?.[KEY_VARIABLE] ? [KEY_VARIABLE] : [])];
  const inheritsAll = (textAt(user, 'shell_environment_policy.inherit') || 'all') === 'all';
  const variables = {
    ...Object.fromEntries(hiddenFromShell(context, held).map((name) => [name, ''])),
    ...(!inheritsAll && markers(context)),
  };
  const only = listAt(user, 'shell_environment_policy.include_only');
  return {
    ...prefixed('shell_environment_policy.set', variables),
    ...(only.length > 0 && { 'shell_environment_policy.include_only': [...only, 'ERRAND_*', 'TMPDIR'] }),
  };
}

/** Codex gives a server only the variables that its settings name, and errand finds a task's processes by its own. */
function serverSettings(context: DriverContext, user: unknown): object {
  const forwarded = Object.keys(markers(context));
  const added = addedServers(context);
  const configured = at(user, 'mcp_servers');
  const users = Object.entries(isRecord(configured) ? configured : {})
    .filter(([name, server]) => at(server, 'command') && /^[\w-]+$/.test(name))
    .filter(([name]) => !added.some(([addedName]) => addedName === name))
    .map(([name, server]) => [`${name}.env_vars`, [...listAt(server, 'env_vars'), ...forwarded]]);
  const ours = added.map(([name, server]) => [
    name,
    { ...transportOf(server, forwarded), ...(name === ERRAND_SERVER && errandServerSettings(context)) },
  ]);
  return {
    ...prefixed('mcp_servers', Object.fromEntries([...users, ...ours])),
    // By default Codex goes ahead without a server that takes more than a second to start.
    ...(users.length + ours.length > 0 && { mcp_optional_startup_grace_ms: 10_000 }),
  };
}

function transportOf(server: McpServerEntry, forwarded: string[]): object {
  if ('url' in server) return { url: server.url, http_headers: server.headers ?? {} };
  const [command, ...args] = server.command;
  return { command, args, env: server.env ?? {}, env_vars: forwarded };
}

function errandServerSettings({ spec }: DriverContext): object {
  return {
    enabled: true,
    required: true,
    default_tools_approval_mode: 'approve',
    omit_tools_from: ['deferred', 'code_mode'],
    startup_timeout_sec: Math.ceil(spec.settings.startup / 1000),
    tool_timeout_sec: Math.ceil(spec.settings.ceiling / 1000),
  };
}

function markers({ taskId }: DriverContext): Record<string, string> {
  return taskVariables(taskId, taskId);
}

function prefixed(table: string, values: object): object {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`${table}.${key}`, value]));
}
