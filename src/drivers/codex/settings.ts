// How errand sets Codex up: its command line, and the settings of a thread, which is Codex's word for a conversation.

import { join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { mayDelegate } from '../../core/task.ts';
import { oneLine } from '../../core/text.ts';
import { taskVariables } from '../../processes/environment.ts';
import { isFolder } from '../../processes/folders.ts';
import { policyFor } from '../../processes/sandbox/policy.ts';
import { at, listAt, numberAt, textAt } from '../shared/fields.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';
import {
  addedServers,
  chosenKey,
  ERRAND_SERVER,
  hiddenFromShell,
  programSecrets,
  userHome,
} from '../shared/launch-settings.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';

/** The variable through which Codex gets the key that errand's settings choose for this agent. */
export const KEY_VARIABLE = 'ERRAND_CODEX_API_KEY';

const PROVIDER = 'errand';

const PROFILE = 'errand';
const SANDBOX_MODES = { read: 'read', write: 'write', hide: 'none' } as const;
const UNCONFINED = { params: { sandbox: 'danger-full-access' }, config: {} };

export async function codexLaunch(context: DriverContext): Promise<ProgramLaunch> {
  const { agent, env } = context;
  const secrets = await programSecrets(context, {
    vendor: ['OPENAI_*', 'CODEX_*'],
    userFiles: [join(env.CODEX_HOME || join(userHome(context), '.codex'), 'config.toml')],
    projectFiles: ['.codex/config.toml'],
  });
  const key = chosenKey(context) ?? (agent.base_url ? env.OPENAI_API_KEY : undefined);
  return {
    command: [...(agent.command ?? []), 'app-server'],
    env: { [KEY_VARIABLE]: key },
    secrets,
    // Codex confines its own commands, by the rules from `sandboxSettings`. On macOS, sandboxes cannot be nested.
    confine: false,
  };
}

/** The settings that override the user's for one thread. Codex forgets them on a resume, so they are sent again. */
export async function threadSettings(
  context: DriverContext,
  launch: ProgramLaunch,
  rpc: JsonRpcClient,
): Promise<object> {
  const { agent, spec, folder } = context;
  const [sandbox, read] = await Promise.all([
    sandboxSettings(context, rpc),
    rpc.call('config/read', { cwd: folder }).catch(() => undefined),
  ]);
  const userConfig = at(read, 'config');
  const provider = providerOf(context, launch);
  return {
    model: agent.base_url ? agent.model : agent.model?.replace(/^openai\//, ''),
    modelProvider: provider && PROVIDER,
    // With `never`, Codex would fail each call to an MCP tool that is not read-only, instead of asking errand.
    approvalPolicy: 'on-request',
    approvalsReviewer: 'user',
    developerInstructions: paragraphs(textAt(userConfig, 'developer_instructions'), context.instructions),
    ...sandbox.params,
    config: {
      ...sandbox.config,
      ...(provider && { [`model_providers.${PROVIDER}`]: provider }),
      ...(!mayDelegate(spec) && { 'agents.enabled': false, 'features.multi_agent': false }),
      ...shellSettings(context, launch, userConfig),
      ...serverSettings(context, userConfig),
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

/** Hides keys from Codex's shell by setting them to nothing. A list of exclusions would replace the user's own list. */
function shellSettings(context: DriverContext, launch: ProgramLaunch, userConfig: unknown): object {
  const held = [...(launch.secrets ?? []), ...(launch.env?.[KEY_VARIABLE] ? [KEY_VARIABLE] : [])];
  const inheritsAll = (textAt(userConfig, 'shell_environment_policy.inherit') || 'all') === 'all';
  const variables = {
    ...Object.fromEntries(hiddenFromShell(context, held).map((name) => [name, ''])),
    ...(!inheritsAll && taskMarkers(context)),
  };
  const only = listAt(userConfig, 'shell_environment_policy.include_only');
  return {
    ...prefixed('shell_environment_policy.set', variables),
    ...(only.length > 0 && { 'shell_environment_policy.include_only': [...only, 'ERRAND_*', 'TMPDIR'] }),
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
  return {
    ...prefixed('mcp_servers', Object.fromEntries([...userServers, ...addedSettings])),
    // By default Codex goes ahead without a server that takes more than a second to start.
    ...(userServers.length + addedSettings.length > 0 && { mcp_optional_startup_grace_ms: 10_000 }),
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

function taskMarkers({ taskId }: DriverContext): Record<string, string> {
  return taskVariables(taskId, taskId);
}

function prefixed(table: string, values: object): object {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`${table}.${key}`, value]));
}

/** The Codex commands whose sandbox has worked in this process, so that each is tested only once. */
const programsWithWorkingSandbox = new Set<string>();

interface SandboxSettings {
  params: object;
  config: object;
}

/** Gives Codex's own sandbox the same rules as errand's. Under `read` access it is on even with `sandbox: off`. */
async function sandboxSettings(context: DriverContext, rpc: JsonRpcClient): Promise<SandboxSettings> {
  const { access, sandbox } = context.spec.settings;
  if (access === 'full' || (access === 'write' && sandbox === 'off')) return UNCONFINED;
  const problem = access === 'write' ? await sandboxProblem(context, rpc) : undefined;
  if (!problem) return sandboxProfile(context);
  if (sandbox === 'required') throw new Error(`The setting sandbox: required refuses to run this: ${problem}.`);
  context.emit({ type: 'warning', text: `This task's shell is not confined to its folder: ${problem}.` });
  return UNCONFINED;
}

function sandboxProfile({ taskId, folder, worktree, env, home, spec }: DriverContext): SandboxSettings {
  const { rules, temp } = policyFor({ taskId, folder, worktree, env, home, settings: spec.settings });
  // Codex assumes that every writable path is a folder, and does not start if one is a file.
  const usable = rules.filter(({ path, mode }) => mode !== 'write' || isFolder(path));
  const filesystem = {
    '/': 'read',
    ...Object.fromEntries(usable.map(({ path, mode }) => [path, SANDBOX_MODES[mode]])),
    [temp]: 'write',
  };
  return {
    params: { permissions: PROFILE },
    config: {
      [`permissions.${PROFILE}`]: { filesystem, network: { enabled: true } },
      'shell_environment_policy.set.TMPDIR': temp,
    },
  };
}

/**
 * Tests Codex's sandbox. Where the system forbids sandboxes, as containers often do, every command would fail in it.
 */
async function sandboxProblem({ agent, processes }: DriverContext, rpc: JsonRpcClient): Promise<string | undefined> {
  const program = String(agent.command);
  if (programsWithWorkingSandbox.has(program) || (await processes.canConfine())) return undefined;
  const trial = { command: ['/bin/sh', '-c', ':'], sandboxPolicy: { type: 'readOnly', networkAccess: true } };
  const result = await rpc.call('command/exec', trial).catch(() => undefined);
  if (numberAt(result, 'exitCode'))
    return `Codex's sandbox does not work here (${oneLine(textAt(result, 'stderr'), 200)})`;
  programsWithWorkingSandbox.add(program);
  return undefined;
}
