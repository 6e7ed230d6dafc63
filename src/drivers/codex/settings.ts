// The settings of a thread, which is Codex's word for a conversation.

import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { mayDelegate } from '../../core/task.ts';
import { taskVariables } from '../../processes/environment.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import { addedServers, ERRAND_SERVER, errandToolTimeoutMs, hiddenFromShell } from '../shared/launch-settings.ts';
import type { CodexLaunch } from './launch.ts';
import { KEY_VARIABLE, modelOf, PROVIDER, providerOf } from './provider.ts';
import type { CodexSandbox } from './sandbox.ts';

const PROFILE = 'errand';
const SERVER_GRACE_MS = 10_000;

/** Codex asks about rules and MCP tools, and itself refuses a call that wants to leave the sandbox. */
const WITHOUT_ESCALATION = {
  granular: {
    sandbox_approval: false,
    request_permissions: false,
    skill_approval: false,
    rules: true,
    mcp_elicitations: true,
  },
};

/** Whether the task's commands are held to a sandbox that no approval may let them leave. */
export function mustStayInSandbox({ spec }: DriverContext, sandbox: CodexSandbox | undefined): boolean {
  return sandbox !== undefined && spec.settings.access !== 'full';
}

/** The settings that override the user's for one thread. Codex forgets them on a resume, so they are sent again. */
export function threadSettings(
  context: DriverContext,
  launch: CodexLaunch,
  userConfig: unknown,
  sandbox: CodexSandbox | undefined,
): object {
  const { agent, spec } = context;
  const provider = providerOf(context, launch.env?.[KEY_VARIABLE] !== undefined, userConfig);
  return {
    model: modelOf(agent),
    modelProvider: provider && PROVIDER,
    // With `never`, Codex would fail each call to an MCP tool that is not read-only, instead of asking errand.
    // With `on-request`, a person's yes to a rule would also grant a request to leave the sandbox that nobody can see.
    approvalPolicy: launch.hasPromptRules && mustStayInSandbox(context, sandbox) ? WITHOUT_ESCALATION : 'on-request',
    approvalsReviewer: 'user',
    developerInstructions: paragraphs(textAt(userConfig, 'developer_instructions'), context.instructions),
    ...(sandbox ? { permissions: PROFILE } : { sandbox: 'danger-full-access' }),
    config: {
      ...(sandbox && { [`permissions.${PROFILE}`]: sandbox.profile }),
      ...(provider && { [`model_providers.${PROVIDER}`]: provider }),
      ...(!mayDelegate(spec) && { 'agents.enabled': false, 'features.multi_agent': false }),
      // `notesFor` supplies the notes of an untrusted folder.
      ...(!launch.trusted && { project_doc_max_bytes: 0 }),
      ...shellSettings(context, launch, userConfig, sandbox),
      ...serverSettings(context, userConfig),
    },
  };
}

/**
 * What each turn changes in the thread. A person who attached may have left it in Plan mode, in which the model is told
 * to change nothing. A change of mode carries its own effort.
 */
export function turnSettings(opened: unknown, effort: string | undefined): object {
  if (textAt(opened, 'collaborationMode.mode') !== 'plan') return { effort };
  const reasoning_effort = effort ?? (textAt(opened, 'reasoningEffort') || null);
  const settings = { model: textAt(opened, 'model'), reasoning_effort, developer_instructions: null };
  return { collaborationMode: { mode: 'default', settings } };
}

/** Hides keys from Codex's shell by setting them to nothing. A list of exclusions would replace the user's own list. */
function shellSettings(
  context: DriverContext,
  launch: CodexLaunch,
  userConfig: unknown,
  sandbox: CodexSandbox | undefined,
): object {
  const held = [...(launch.secrets ?? []), ...(launch.env?.[KEY_VARIABLE] ? [KEY_VARIABLE] : [])];
  const inheritsAll = (textAt(userConfig, 'shell_environment_policy.inherit') || 'all') === 'all';
  const variables = {
    ...Object.fromEntries(hiddenFromShell(context, held).map((name) => [name, ''])),
    ...(!inheritsAll && taskMarkers(context)),
    ...sandbox?.variables,
  };
  const only = listAt(userConfig, 'shell_environment_policy.include_only');
  return {
    ...prefixed('shell_environment_policy.set', variables),
    ...(only.length > 0 && { 'shell_environment_policy.include_only': [...only, 'ERRAND_*', 'TMPDIR', 'TMPPREFIX'] }),
  };
}

/**
 * Codex gives an MCP server only the variables that the server's settings name. errand finds a task's processes by
 * their marker variables, so those are added to every server's settings, the user's servers included.
 */
function serverSettings(context: DriverContext, userConfig: unknown): object {
  const forwarded = Object.keys(taskMarkers(context));
  const added = addedServers(context);
  const configured = at(userConfig, 'mcp_servers');
  const userServers = Object.entries(isRecord(configured) ? configured : {})
    .filter(([name, server]) => at(server, 'command') && /^[\w-]+$/.test(name))
    .filter(([name]) => !added.some(([addedName]) => addedName === name))
    .map(([name, server]) => [`${name}.env_vars`, [...listAt(server, 'env_vars'), ...forwarded]]);
  const addedSettings = added.map(([name, server]) => [
    name,
    { ...transportOf(server, forwarded), ...(name === ERRAND_SERVER && errandServerSettings(context)) },
  ]);
  const graceMs = context.errandServer ? Math.max(SERVER_GRACE_MS, context.spec.settings.startup) : SERVER_GRACE_MS;
  return {
    ...prefixed('mcp_servers', Object.fromEntries([...userServers, ...addedSettings])),
    // By default Codex goes ahead without a server that takes more than a second to start.
    ...(userServers.length + addedSettings.length > 0 && { mcp_optional_startup_grace_ms: graceMs }),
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
    required: false,
    default_tools_approval_mode: 'approve',
    omit_tools_from: ['deferred', 'code_mode'],
    startup_timeout_sec: Math.ceil(spec.settings.startup / 1000),
    tool_timeout_sec: Math.ceil(errandToolTimeoutMs(spec.settings) / 1000),
  };
}

function taskMarkers({ taskId }: DriverContext): Record<string, string> {
  return taskVariables(taskId, taskId);
}

function prefixed(table: string, values: object): object {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`${table}.${key}`, value]));
}
