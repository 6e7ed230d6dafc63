import { cloudsOfProviders } from '../../../../core/clouds.ts';
import { requireConfinementToRead } from '../../../shared/access-policy.ts';
import { textAt } from '../../../shared/fields.ts';
import { programSecrets } from '../../../shared/launch-settings.ts';
import { addedServerNames, warnOfFailedServer } from '../../servers.ts';
import { type Dialect, hideSecretsFromBash, providerKeys } from '../dialect.ts';
import { watchForDroppedImages } from './images.ts';
import { OWN_NAMES, ownNotes, warnIfNotesBlocked } from './notes.ts';
import { moveToTasksServer, recordReader, unansweredCall } from './record.ts';
import { hermesHome, overrides, readUserSettings } from './settings.ts';
import { hideSecretsFromBackground } from './shell.ts';

/** What Hermes shows as the command when a hook or a plugin of the user's asks for approval. */
const ASKED_BY_PLUGIN = /^<(.+)> \(plugin approval rule\)$/;
const DENIED_BY_RULE = /BLOCKED: this command matches the user-defined deny rule '(.*)' \(approvals\.deny/;
const SERVER_FAILED = /Failed to connect to MCP server '([^']+)'.*?: (.*)/;

export const hermes: Dialect = {
  loginAdvice: 'Run "hermes setup".',
  steering: 'cancel',
  // Hermes still sends a request that it was about to send when the cancel came. If the response to that begins after
  // the response to the steer, Hermes mixes the two in its answer.
  pauseAfterCancelMs: 1500,
  silentEdits: true,
  hidesFailures: true,
  hidesLostSessions: true,
  forgetsImages: true,
  sessionModel: ({ agent }) => (agent.base_url && agent.model ? `custom:${agent.model}` : agent.model),
  modelDropsServers: true,
  addToResultCommand: '/steer',
  shellTool: 'terminal',
  // Hermes waits for 60 seconds, and has no setting for that.
  longestApprovalMs: 55_000,
  recordReader,

  ownRefusal(output) {
    const rule = DENIED_BY_RULE.exec(output)?.[1];
    return rule && `A command is forbidden by the rule "${rule}" in Hermes's own settings.`;
  },

  async launch(context) {
    // Hermes asks for approval only for commands that look dangerous, so approvals cannot enforce `read` access.
    await requireConfinementToRead(context);
    const { agent, env } = context;
    const home = hermesHome(context);
    const ownKey = agent.api_key_env && !agent.base_url ? [agent.api_key_env] : [];
    const userSettings = await readUserSettings(context);
    const provider = textAt(userSettings, 'model.provider') || env.HERMES_INFERENCE_PROVIDER;
    const secrets = await programSecrets(context, {
      vendor: ['HERMES_*', 'NOUS_*', ...providerKeys(context), ...ownKey],
      clouds: agent.base_url ? [] : cloudsOfProviders([agent.model, provider]),
      userSettings,
      projectFiles: [],
    });
    const notes = ownNotes(context);
    const droppedImages = watchForDroppedImages(context);
    return {
      command: [...(agent.command ?? []), 'acp'],
      env: {
        ...(await overrides(context, { loadsNotes: notes !== undefined, userSettings })),
        // Hermes hides its providers' keys from its shell, but not a cloud's credentials or a proxy's password.
        ...(await hideSecretsFromBash(context, secrets, 'HERMES_REAL_HOME')),
        ...(await hideSecretsFromBackground(context, secrets)),
      },
      secrets,
      confine: true,
      state: [home],
      // Hermes saves a conversation only between requests to the model, and would carry on after SIGTERM.
      stopsOnlyIfKilled: true,
      ownNotes: notes,
      moreNotesNames: notes ? [] : OWN_NAMES,
      userRuleFor: async (call) =>
        ASKED_BY_PLUGIN.test(textAt(call, 'rawInput.command')) ? { name: 'a plugin', decision: 'ask' } : undefined,
      findCall: async (call, sessionId) =>
        unansweredCall(context, sessionId, ASKED_BY_PLUGIN.exec(textAt(call, 'rawInput.command'))?.[1] ?? ''),
      loadSession(sessionId, load) {
        moveToTasksServer(context, sessionId);
        return load();
      },
      failure: droppedImages.failure,
      onStderrLine(line) {
        droppedImages.onStderrLine(line);
        warnIfNotesBlocked(context, line);
        const [, name = '', why = ''] = SERVER_FAILED.exec(line) ?? [];
        if (addedServerNames(context).includes(name)) warnOfFailedServer(context, name, why);
      },
    };
  },
};
