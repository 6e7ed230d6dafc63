import { resolve } from 'node:path';
import type { DriverContext, ProgramContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { mayDelegate } from '../../../../core/task.ts';
import { realPath } from '../../../../processes/folders.ts';
import { findProgram } from '../../../../processes/programs.ts';
import { textAt } from '../../../shared/fields.ts';
import { findProjectFiles, folderTrust, warnOfUntrustedFiles } from '../../../shared/folder-trust.ts';
import { chosenKey, hiddenFromShell, programSecrets } from '../../../shared/launch-settings.ts';
import type { NotesFile } from '../../../shared/project-notes.ts';
import { addedServerNames, warnOfFailedServer } from '../../servers.ts';
import { type AcpLaunch, type Dialect, hideSecretsFromBash, providerKeys, readDatabase } from '../dialect.ts';
import { requireModelThatSees } from './images.ts';
import { readSessionFolder, readSessionRecord } from './record.ts';
import { findCall, refuseWithMessage } from './requests.ts';
import { requireAsksInForce, ruleAgainst } from './rules.ts';
import { OpenCodeServer, PASSWORD_VARIABLE } from './server.ts';
import { chosenClouds, folderOf, KEY_VARIABLE, modelOf, PROJECT_FILES, settingsOf, userFiles } from './settings.ts';
import { SubagentRequests } from './subagents.ts';

export const opencode: Dialect = {
  loginAdvice: 'Run "opencode auth login", or set the key of its model\'s provider.',
  steering: 'join',
  asksFirst: true,
  announcesTools: true,
  shellTool: 'bash',
  subagentTool: 'task',
  deniedByRule: /^The user has specified a rule which prevents you from using this specific tool call\./,
  // A resumed session would otherwise keep its earlier model, and the user's settings may give its agent another.
  sessionModel: modelOf,
  launch,

  // Over ACP, OpenCode reports only its last request's usage, and does not say that a response was cut off or retried.
  recordReader: (context, sessionId) => async () =>
    readDatabase(databaseOf(context), (database) => readSessionRecord(database, sessionId)),
};

async function launch(context: DriverContext): Promise<AcpLaunch> {
  const { agent, env, folder } = context;
  // OpenCode has no list of trusted folders, so only errand's counts.
  const { trusted } = folderTrust(context);
  const readsProject = trusted && !isOn(env.OPENCODE_DISABLE_PROJECT_CONFIG);
  if (!trusted) {
    const own = resolve(env.HOME ?? '', '.opencode');
    const files = findProjectFiles(context, ['opencode.json', 'opencode.jsonc', '.opencode']);
    warnOfUntrustedFiles(
      context,
      files.filter((path) => path !== own),
    );
  }
  const secrets = await programSecrets(context, {
    vendor: ['OPENCODE_*', ...providerKeys(context)],
    clouds: await chosenClouds(context, readsProject),
    userFiles: userFiles(context),
    projectFiles: PROJECT_FILES,
  });
  const key = chosenKey(context);
  const keys = hiddenFromShell(context, [...secrets, ...(key ? [KEY_VARIABLE] : [])]);
  // errand can hide variables only from bash, so bash replaces the user's shell if there is a key to hide.
  const bash = keys.length > 0 ? findProgram('bash', { env, cwd: folder }) : undefined;
  const server = await OpenCodeServer.prepare(context);
  const subagents = new SubagentRequests(server);
  return {
    command: [...(agent.command ?? []), 'acp', ...server.flags],
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(await settingsOf(context)),
      ...(!trusted && { OPENCODE_DISABLE_PROJECT_CONFIG: 'true' }),
      [KEY_VARIABLE]: key,
      ...server.variables,
      ...(await hideSecretsFromBash(context, [...keys, PASSWORD_VARIABLE], 'OPENCODE')),
      ...(bash && { SHELL: bash }),
    },
    secrets,
    confine: true,
    state: (['CONFIG', 'DATA', 'STATE', 'CACHE'] as const).map((kind) => folderOf(context, kind)),
    ...(readsProject && { ownNotes: { loads: (files) => ownNotes(context, files), followsImports: false } }),
    userRuleFor: (call) => ruleAgainst(server, textAt(call, 'toolCallId')),
    findCall: (call) => findCall(server, textAt(call, 'toolCallId')),
    refuseWithMessage: (call, message) => refuseWithMessage(server, textAt(call, 'toolCallId'), message),
    ...(mayDelegate(context.spec) && { answerUnsentRequests: (id, approver) => subagents.answer(id, approver) }),
    async loadSession(sessionId, load) {
      await moveSessionHere(context, server, sessionId);
      return load();
    },
    async checkSession(_, model) {
      await Promise.all([
        warnOfFailedServers(context, server),
        requireAsksInForce(context, server),
        requireModelThatSees(context, server, model),
      ]);
    },
  };
}

function databaseOf(context: ProgramContext): string {
  return resolve(folderOf(context, 'DATA'), context.env.OPENCODE_DB || 'opencode.db');
}

/** A session goes on working in the folder in which it began, even if that was a worktree which has been merged. */
export async function moveSessionHere(
  context: ProgramContext,
  server: OpenCodeServer,
  sessionID: string,
): Promise<void> {
  if (!isSessionElsewhere(context, sessionID)) return;
  const destination = { directory: realPath(context.folder) };
  await server.request('/experimental/control-plane/move-session', { sessionID, destination });
}

export function isSessionElsewhere(context: ProgramContext, sessionId: string): boolean {
  const folder = readDatabase(databaseOf(context), (database) => readSessionFolder(database, sessionId));
  return Boolean(folder) && folder !== realPath(context.folder);
}

/** OpenCode loads every `AGENTS.md` from the project's top down. Only if there is none does it load `CLAUDE.md`. */
function ownNotes({ env }: DriverContext, files: NotesFile[]): NotesFile[] {
  const named = (wanted: string) => files.filter(({ name }) => name === wanted);
  const skipsClaude = isOn(env.OPENCODE_DISABLE_CLAUDE_CODE) || isOn(env.OPENCODE_DISABLE_CLAUDE_CODE_PROMPT);
  return named(named('AGENTS.md').length > 0 || skipsClaude ? 'AGENTS.md' : 'CLAUDE.md');
}

function isOn(flag = ''): boolean {
  return /^(1|true)$/i.test(flag);
}

async function warnOfFailedServers(context: DriverContext, server: OpenCodeServer): Promise<void> {
  const names = addedServerNames(context);
  const states = names.length > 0 && (await server.request('/mcp').catch(() => undefined));
  if (!isRecord(states)) return;
  for (const name of names.filter((name) => textAt(states[name], 'status') === 'failed')) {
    warnOfFailedServer(context, name, textAt(states[name], 'error'));
  }
}
