import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cloudsOfProviders } from '../../../../core/clouds.ts';
import type { DriverContext, ProgramContext } from '../../../../core/driver.ts';
import { makeFolders } from '../../../../processes/folders.ts';
import { listAt, textAt } from '../../../shared/fields.ts';
import { warnOfUntrustedFiles } from '../../../shared/folder-trust.ts';
import { chosenKey, NO_KEY, programSecrets, writeForProgram } from '../../../shared/launch-settings.ts';
import { addedServerNames, warnOfFailedServer } from '../../servers.ts';
import { type AcpLaunch, type Dialect, hideSecretsFromBash } from '../dialect.ts';
import { makeEffortFolder } from './effort.ts';
import { policyOf } from './policy.ts';
import { readRules, ruleAgainst, SHELL } from './rules.ts';
import { createEmptySession, loadFromAnyFolder, sessionReader } from './sessions.ts';
import { type GeminiSettings, geminiHome, readSettings } from './settings.ts';

const BY_KEY = 'gemini-api-key';
const BY_VERTEX = 'vertex-ai';

export const gemini: Dialect = {
  loginAdvice: 'Run "gemini" and sign in, or set GEMINI_API_KEY.',
  // `authenticate` erases the login that Gemini CLI has stored, and rewrites the user's settings.
  forbidsAuthenticate: true,
  // A cancel, or a second prompt, makes Gemini CLI forget the whole turn so far.
  steering: 'afterwards',
  asksFirst: true,
  titleIsCommand: true,
  unwrapOutput,
  hidesBrokenStreams: true,
  marksResponseEnds: true,
  ownRefusal(output) {
    const path = /^Path not in workspace: Attempted path "(.*?)"/.exec(output)?.[1];
    return (
      path && `Gemini CLI's file tools do not reach ${path}. A command may read it, or write it with access: full.`
    );
  },
  deniedByRule: /^Tool execution for ".*" denied by policy\.$/,
  shellTool: SHELL,
  quotesUnknownOptions: true,
  subagentTool: 'invoke_agent',
  toolName,
  launch,
  recordReader: sessionReader,
};

/**
 * Gemini CLI's terminal is 80 columns wide, and an error that is broken in two would not be recognised. It pads a short
 * line with spaces, so only a full row goes on in the next. One space at the end may be the gap between two words.
 */
function unwrapOutput(output: string): string {
  return output.replace(/^(.{80})\n/gmu, (_, row: string) => (row.endsWith('  ') ? `${row.trimEnd()}\n` : row));
}

/**
 * Gemini CLI is always told to trust the folder. Otherwise it would start no MCP server, not even errand's, and would
 * drop the user's own hooks and `~/.gemini/.env`. To keep an untrusted folder's settings out, errand starts the program
 * in another one. `session/new` would still read them, but `session/load` keeps those that the program started with.
 */
async function launch(context: DriverContext): Promise<AcpLaunch> {
  const { agent, folder } = context;
  const home = geminiHome(context);
  const settings = await readSettings(context);
  const rules = await readRules(context, settings);
  const login = loginOf(context, settings);
  const effortFolder = await makeEffortFolder(context, settings);
  const startsElsewhere = effortFolder !== undefined || settings.untrustedFiles.length > 0;
  warnOfUntrustedFiles(context, settings.untrustedFiles);
  warnOfToolHooks(context, settings);

  const secrets = await programSecrets(context, {
    vendor: ['GEMINI_*', 'GOOGLE_API_KEY', 'GOOGLE_APPLICATION_CREDENTIALS', 'GOOGLE_CLOUD_ACCESS_TOKEN'],
    clouds: cloudsOfProviders([login.type]),
    userSettings: settings.layers.find(({ file }) => file === join(home, 'settings.json'))?.value,
    projectFiles: ['.gemini/settings.json'],
    trusted: settings.trusted,
  });
  const policy = await writeForProgram(context, 'gemini-policy.toml', await policyOf(context, settings, rules));
  const addsServers = context.errandServer || agent.mcp_servers;
  const log = addsServers && (await writeForProgram(context, 'gemini/debug.log', ''));
  return {
    command: [
      ...(agent.command ?? []),
      ...['--acp', '--approval-mode', 'default'],
      // Any `--policy` flag switches off the user's own policies, so they are named too.
      ...[...settings.policyPaths, policy].flatMap((path) => ['--policy', path]),
      ...sessionFlags(context),
    ],
    cwd: startsElsewhere ? (effortFolder ?? makeNeutralFolder(home)) : folder,
    handlesEffort: true,
    env: {
      GEMINI_CLI_NO_RELAUNCH: 'true',
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
      ...(login.type !== login.stored && { GEMINI_CLI_AUTH_OVERRIDE: login.type }),
      ...(log && { GEMINI_DEBUG_LOG_FILE: log }),
      ...providerVariables(context, settings),
      ...(await hideSecretsFromBash(context, [...secrets, 'GEMINI_API_KEY'], 'GEMINI_CLI')),
    },
    secrets,
    confine: true,
    state: [home, ...(log ? [dirname(log)] : [])],
    // On SIGTERM, Gemini CLI kills the running tool, tells the model so, and carries on.
    stopsOnlyIfKilled: true,
    ownNotes: {
      loads: (files) => files.filter(({ name }) => settings.notesNames.includes(name)),
      followsImports: true,
    },
    userRuleFor: async (call, args) => ruleAgainst(rules, describeCall(call, args)),
    // `session/new` forgets the override of the login if the start has taken more than ten seconds.
    ...((startsElsewhere || login.isOverridden) && { createSession: (load) => createEmptySession(context, load) }),
    loadSession: (id, load) => loadFromAnyFolder(context, id, load),
    ...(log && { checkSession: () => warnOfMissingServers(context, settings, log) }),
  };
}

export function sessionFlags({ agent, folder, worktree }: ProgramContext): string[] {
  return [
    // Gemini CLI's file tools reach only the folder that it starts in, but the task may write all of its worktree.
    ...(worktree && worktree.path !== folder ? [`--include-directories=${worktree.path}`] : []),
    ...(agent.model ? [`--model=${agent.model.replace(/^google\//, '')}`] : []),
  ];
}

/** An empty folder, above which lie only the user's own `.env` files. The user's MCP servers also start in it. */
function makeNeutralFolder(home: string): string {
  const folder = join(home, 'errand');
  makeFolders(folder, 0o700);
  return folder;
}

function toolName({ id }: { id: string }): string {
  return id.replace(/__.*/, '');
}

function describeCall(call: unknown, args: unknown) {
  const tool = toolName({ id: textAt(call, 'toolCallId') });
  const server = textAt(call, '_meta.gemini-cli.mcp.server_name') || undefined;
  const shown = textAt(call, 'kind') === 'execute' ? { command: textAt(call, 'title') } : undefined;
  return { tool, server, args: args ?? shown };
}

/**
 * Chooses the way to log in. Gemini CLI ranks the one in its settings above any key. With none there, its ACP mode
 * overlooks `GOOGLE_GENAI_USE_VERTEXAI`, and cannot load a session.
 */
export function loginOf(context: ProgramContext, { layers, env }: GeminiSettings) {
  const { agent } = context;
  const typeAt = (path: string) => layers.findLast(({ value }) => textAt(value, path));
  const selected = typeAt('security.auth.selectedType');
  const stored = textAt(selected?.value, 'security.auth.selectedType') || undefined;
  if (!agent.base_url && !chosenKey(context)) {
    const usesVertex = !stored && env.GOOGLE_GENAI_USE_VERTEXAI === 'true';
    // Given an address, Gemini CLI logs in as to a gateway by itself.
    const usual = env.GEMINI_API_KEY && !env.GOOGLE_GEMINI_BASE_URL ? BY_KEY : undefined;
    return { type: stored ?? (usesVertex ? BY_VERTEX : usual), stored, isOverridden: usesVertex };
  }

  const enforced = typeAt('security.auth.enforcedType');
  const fixed = enforced ?? (selected?.outranksUser ? selected : undefined);
  const fixedType = textAt(fixed?.value, `security.auth.${enforced ? 'enforcedType' : 'selectedType'}`);
  if (fixed && fixedType !== BY_KEY) {
    throw new Error(
      `The agent "${agent.name}" cannot take a base_url or api_key_env, because ${fixed.file} makes it log in by ${fixedType}.`,
    );
  }
  return { type: BY_KEY, stored, isOverridden: stored !== undefined && stored !== BY_KEY };
}

export function providerVariables(
  context: ProgramContext,
  { env }: GeminiSettings,
): Record<string, string | undefined> {
  const { base_url } = context.agent;
  const key = chosenKey(context) ?? (base_url && !env.GEMINI_API_KEY ? NO_KEY : undefined);
  return {
    ...(base_url && { GOOGLE_GEMINI_BASE_URL: base_url.replace(/\/v1(beta)?\/?$/, '') }),
    ...(key && { GEMINI_API_KEY: key, GOOGLE_API_KEY: undefined }),
  };
}

/** Such a hook may be the user's guard against a dangerous call, so the user must know that it did not run. */
function warnOfToolHooks({ agent, emit }: DriverContext, { layers }: GeminiSettings): void {
  const layer = layers.find(({ value }) => listAt(value, 'hooks.BeforeTool').length > 0);
  if (!layer) return;
  const text = `${agent.name} does not run BeforeTool hooks over ACP, so those in ${layer.file} checked no call. A rule in a policy file does hold.`;
  emit({ type: 'warning', text });
}

/** Gemini CLI goes on without an MCP server that it cannot or may not start, and tells only its debug log. */
async function warnOfMissingServers(context: DriverContext, { layers }: GeminiSettings, log: string): Promise<void> {
  const logged = await readFile(log, 'utf8').catch(() => '');
  const isBlocked = (name: string) =>
    layers.some(({ value }) => {
      const allowed = listAt(value, 'mcp.allowed');
      return listAt(value, 'mcp.excluded').includes(name) || (allowed.length > 0 && !allowed.includes(name));
    });
  for (const name of addedServerNames(context)) {
    const failure = logged.split(`Error during discovery for MCP server '${name}': `)[1]?.split('\n')[0];
    const why = isBlocked(name) ? 'mcp.allowed or mcp.excluded in its settings leaves it out' : failure;
    if (why !== undefined) warnOfFailedServer(context, name, why);
  }
}
