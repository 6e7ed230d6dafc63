import type { DriverContext } from '../../../../core/driver.ts';
import { at, textAt } from '../../../shared/fields.ts';
import { warnOfUntrustedFiles } from '../../../shared/folder-trust.ts';
import { programSecrets, writeForProgram } from '../../../shared/launch-settings.ts';
import { addedServerNames, warnOfFailedServer } from '../../servers.ts';
import { type AcpLaunch, type Dialect, hideSecretsFromBash } from '../dialect.ts';
import { modelSettings } from './model-settings.ts';
import { chooseProvider, VENDOR_KEYS } from './provider.ts';
import { addedAskRules, SHELL, userRuleFor } from './rules.ts';
import { moveSessionHere, recordReader } from './sessions.ts';
import { overriddenSettings, type QwenSettings, qwenHome, readSettings, runtimeFolder } from './settings.ts';

/**
 * Nobody could answer a question or approve a plan, and the other tools go on working after the turn has ended, or in
 * another folder. A task that may delegate has errand's tools instead of subagents.
 */
const HIDDEN_TOOLS = [
  ...['ask_user_question', 'enter_plan_mode', 'exit_plan_mode', 'enter_worktree', 'exit_worktree'],
  ...['agent', 'list_agents', 'send_message', 'workflow', 'monitor'],
];
const SERVERS_FAILED = /^Warning: MCP server\(s\) failed to start: (.+?)\. Continuing/;

export const qwen: Dialect = {
  loginAdvice: 'Run "qwen" and use /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL.',
  steering: 'afterwards',
  asksFirst: true,
  stopsAtRefusal: true,
  announcesTools: true,
  startsCallsByAsking: true,
  shellTool: SHELL,
  deniedByRule: /^(This "[\w.-]+" invocation was|Tool "[\w.-]+" is) denied by permission rules\./,
  completeCall: (call) => ({ name: textAt(call, '_meta.toolName') }),
  launch,
  recordReader,
};

async function launch(context: DriverContext): Promise<AcpLaunch> {
  const { agent } = context;
  const settings = await readSettings(context);
  const provider = chooseProvider(context, settings);
  const asks = await addedAskRules(context, settings);
  warnOfUntrustedFiles(context, settings.untrustedFiles);
  const secrets = await programSecrets(context, {
    vendor: agent.base_url ? [] : VENDOR_KEYS,
    userSettings: settings.layers,
    projectFiles: [],
  });
  const overrides = overriddenSettings(context, settings, {
    asks,
    model: modelSettings(context, settings),
    ...provider.settings,
  });
  const keys = [...secrets, ...settings.ownSecrets, ...provider.keyVariables];
  return {
    command: [
      ...(agent.command ?? []),
      // In its usual mode, `auto`, a model decides which calls run without asking.
      ...['--acp', '--approval-mode=default', `--exclude-tools=${HIDDEN_TOOLS.join(',')}`],
      ...provider.flags,
      ...(agent.model ? [`--model=${agent.model}`] : []),
    ],
    env: {
      QWEN_CODE: undefined,
      QWEN_CODE_NO_RELAUNCH: 'true',
      QWEN_CODE_DISABLE_CRON: '1',
      // It would otherwise send the first prompt without the tools of a server that is still starting.
      QWEN_CODE_LEGACY_MCP_BLOCKING: '1',
      QWEN_CODE_SYSTEM_SETTINGS_PATH: await writeForProgram(context, 'qwen/settings.json', JSON.stringify(overrides)),
      QWEN_CODE_SYSTEM_DEFAULTS_PATH: settings.defaultsFile,
      QWEN_CODE_TRUSTED_FOLDERS_PATH: await writeTrustedFolders(context, settings),
      ...provider.env,
      ...(await hideSecretsFromBash(context, keys, 'QWEN_CODE')),
    },
    secrets,
    confine: true,
    state: [qwenHome(context), runtimeFolder(context)],
    stopsOnlyIfKilled: true,
    handlesEffort: true,
    ownNotes: {
      loads: (files) => files.filter(({ name }) => settings.notesNames.includes(name)),
      followsImports: true,
    },
    moreNotesNames: ['QWEN.md'],
    // A request that an "ask" rule has caused does not offer to allow the call for good.
    userRuleFor: async (call, _args, offersAlways) => (offersAlways ? undefined : userRuleFor(call, settings, asks)),
    findCall: async (call) => ({ tool: textAt(call, '_meta.toolName'), input: at(call, 'rawInput') }),
    async loadSession(sessionId, load) {
      await moveSessionHere(context, sessionId);
      return load();
    },
    onStderrLine: (line) => warnOfFailedServers(context, settings, line),
  };
}

/**
 * Qwen Code starts no MCP server in a folder that it does not trust, not even errand's. So it is told to trust an
 * untrusted folder too, if there is nothing in it to load. The rule for `/` keeps out the `.env` files above it.
 */
function writeTrustedFolders(context: DriverContext, { trusted, untrustedFiles }: QwenSettings): Promise<string> {
  const level = (isTrusted: boolean) => (isTrusted ? 'TRUST_FOLDER' : 'DO_NOT_TRUST');
  const rules = { '/': level(trusted), [context.folder]: level(untrustedFiles.length === 0) };
  return writeForProgram(context, 'qwen/trustedFolders.json', JSON.stringify(rules));
}

function warnOfFailedServers(context: DriverContext, { untrustedFiles }: QwenSettings, line: string): void {
  const failed = SERVERS_FAILED.exec(line)?.[1]?.split(', ') ?? [];
  const isRestricted = untrustedFiles.length > 0;
  const why = isRestricted ? 'it starts none in an untrusted folder that has settings' : 'it could not connect';
  for (const name of isRestricted ? failed : addedServerNames(context).filter((added) => failed.includes(added))) {
    warnOfFailedServer(context, name, why);
  }
}
