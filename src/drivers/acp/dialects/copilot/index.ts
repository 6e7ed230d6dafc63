import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import type { Environment } from '../../../../core/settings.ts';
import { effortOf } from '../../../shared/effort.ts';
import { at, listAt, textAt } from '../../../shared/fields.ts';
import { chosenKey, hiddenFromShell, programSecrets, userHome } from '../../../shared/launch-settings.ts';
import { addedServerNames } from '../../servers.ts';
import type { AcpLaunch, Dialect, Notice } from '../dialect.ts';
import { checkProject, OWN_NOTES } from './project.ts';
import { recordReader } from './record.ts';
import { logFolder, prepareServers } from './servers.ts';
import { copilotHome } from './settings.ts';

const SHELL = 'bash';
const TOOL_BY_KIND: Record<string, string> = { execute: SHELL, edit: 'edit', read: 'view', search: 'search' };
/** Their text would be mixed with the agent's own. A task that may delegate has errand's tools instead. */
const SUBAGENT_TOOLS = ['task', 'list_agents', 'read_agent', 'write_agent'];
const GITHUB_TOKENS = ['COPILOT_GITHUB_TOKEN', 'GH_TOKEN', 'GITHUB_TOKEN'];
/** errand's own rules name a whole kind of tool, and the user's usually name a command or a path. */
const DENIED_BY_FLAG = /^Permission to run this tool was denied due to the following rules: `(write|shell)`$/;

export const copilot: Dialect = {
  loginAdvice: 'Run "copilot login", or set COPILOT_GITHUB_TOKEN.',
  steering: 'afterwards',
  asksFirst: true,
  stopsAtRefusal: true,
  shellTool: SHELL,
  deniedByRule: /^Permission to run this tool was denied due to the following rules: (?!`(write|shell)`$)/,
  noticeIn,
  completeCall,
  ownRefusal(output) {
    const rule = DENIED_BY_FLAG.exec(output)?.[1];
    const what = rule === 'shell' ? 'run a command without a sandbox' : 'change files';
    return rule && `Cannot ${what}: this task may only read. It needs access: write.`;
  },
  launch,
  recordReader,
};

async function launch(context: DriverContext): Promise<AcpLaunch> {
  const { agent, env } = context;
  const { trusted } = await checkProject(context);
  const provider = providerVariables(context);
  const effort = effortOf(context);
  const hasOwnProvider = agent.base_url || env.COPILOT_PROVIDER_BASE_URL;
  const secrets = await programSecrets(context, {
    vendor: agent.base_url ? [] : ['COPILOT_*', ...(hasOwnProvider ? [] : GITHUB_TOKENS)],
    projectFiles: [],
  });
  const hidden = hiddenFromShell(context, [...secrets, 'COPILOT_PROVIDER_API_KEY', 'COPILOT_GITHUB_TOKEN']);
  const servers = await prepareServers(context);
  const logs = addedServerNames(context).length > 0 ? [await logFolder(context)] : [];
  return {
    command: [
      ...(agent.command ?? []),
      '--acp',
      // The `lsp` tool starts the servers that a project names, whether or not that is trusted.
      `--excluded-tools=${[...SUBAGENT_TOOLS, ...(trusted ? [] : ['lsp'])].join(',')}`,
      ...(await readOnlyFlags(context)),
      ...(hidden.length > 0 ? [`--secret-env-vars=${hidden.join(',')}`] : []),
      ...(agent.model ? [`--model=${agent.model}`] : []),
      // Copilot passes `max` on to any provider, and few models have that level.
      ...(effort ? [`--reasoning-effort=${effort === 'max' ? 'high' : effort}`] : []),
      ...(servers ? [`--additional-mcp-config=@${servers.file}`] : []),
      ...logs.map((folder) => `--log-dir=${folder}`),
    ],
    // With COPILOT_ALLOW_ALL it would trust the folder, and ask for nothing.
    env: { COPILOT_ALLOW_ALL: undefined, COPILOT_ASSISTED_APPROVAL: undefined, ...provider },
    secrets,
    confine: true,
    state: [copilotHome(context), cacheFolder(context), ...logs],
    exitGraceMs: 500,
    handlesEffort: true,
    refusesEffort: /does not support reasoning effort/,
    // When its running tool is ended, Copilot tells the model so, and carries on.
    stopsOnlyIfKilled: true,
    ownNotes: OWN_NOTES,
    ...(servers && { checkSession: () => rm(servers.file) }),
  };
}

/** Copilot does not ask about a call that the user has once allowed for good, but a "deny" flag outranks that. */
async function readOnlyFlags({ spec, processes }: DriverContext): Promise<string[]> {
  if (spec.settings.access !== 'read' || (await processes.canConfine())) return [];
  return ['--deny-tool=write', '--deny-tool=shell'];
}

function providerVariables(context: DriverContext): Environment {
  const { agent, env } = context;
  const key = chosenKey(context);
  const unset = (pattern: RegExp) =>
    Object.fromEntries(Object.keys(env).flatMap((name) => (pattern.test(name) ? [[name, undefined]] : [])));
  if (agent.base_url) {
    // The user's other variables describe their usual server, and its headers may hold a key.
    return { ...unset(/^COPILOT_PROVIDER_/), COPILOT_PROVIDER_BASE_URL: agent.base_url, COPILOT_PROVIDER_API_KEY: key };
  }
  const keyVariable = env.COPILOT_PROVIDER_BASE_URL ? 'COPILOT_PROVIDER_API_KEY' : 'COPILOT_GITHUB_TOKEN';
  return {
    ...(agent.model && unset(/^COPILOT_PROVIDER_(WIRE_MODEL|MODEL_ID)$/)),
    ...(key && { ...unset(/^COPILOT_PROVIDER_(API_KEY_COMMAND|BEARER_TOKEN)$/), [keyVariable]: key }),
  };
}

/** Copilot unpacks itself here when a new version first starts. */
function cacheFolder(context: DriverContext): string {
  const { COPILOT_PKG_CACHE_HOME, COPILOT_CACHE_HOME, XDG_CACHE_HOME } = context.env;
  const home = userHome(context);
  const caches = process.platform === 'darwin' ? join(home, 'Library/Caches') : XDG_CACHE_HOME || join(home, '.cache');
  return COPILOT_PKG_CACHE_HOME || COPILOT_CACHE_HOME || join(caches, 'copilot');
}

function noticeIn(chunk: string): Notice | undefined {
  const [, level, text = ''] = /^(Info|Warning|Error): (.+)/s.exec(chunk) ?? [];
  if (!level) return undefined;
  if (level === 'Error') return { type: 'error', text };
  return { type: text.endsWith('Retrying...') ? 'retry' : 'remark', text };
}

/** The title of a call describes it in words, and the result of a read or of a failure is only in `rawOutput`. */
function completeCall(call: unknown): object {
  const text = textAt(call, 'rawOutput.message') || textAt(call, 'rawOutput.content');
  const lacksText = text && (listAt(call, 'content').length === 0 || at(call, 'status') === 'failed');
  return {
    name: TOOL_BY_KIND[textAt(call, 'kind')],
    ...(lacksText && { content: [{ type: 'content', content: { type: 'text', text } }] }),
  };
}
