import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { mayDelegate } from '../../../core/task.ts';
import { requireConfinementToRead } from '../../shared/access-policy.ts';
import { numberAt, sumAt, textAt } from '../../shared/fields.ts';
import { chosenKey, NO_KEY, programSecrets, userHome, writeForProgram } from '../../shared/launch-settings.ts';
import type { Dialect } from './dialect.ts';
import { providerKeys, readDatabase } from './dialect.ts';

/** Passes the key to Hermes. The name has this form because Hermes hides such variables from its shell. */
const KEY_VARIABLE = 'AUXILIARY_ERRAND_API_KEY';

export const hermes: Dialect = {
  loginAdvice: 'Run "hermes setup".',
  steering: 'cancel',
  // Hermes still sends a request that it was about to send when the cancel came. If the response to that begins after
  // the response to the steer, Hermes mixes the two in its answer.
  pauseAfterCancelMs: 1500,
  silentEdits: true,
  hidesFailures: true,
  hidesLostSessions: true,
  sessionModel: ({ agent }) => (agent.base_url && agent.model ? `custom:${agent.model}` : agent.model),

  async launch(context) {
    // Hermes asks for approval only for commands that look dangerous, so approvals cannot enforce `read` access.
    await requireConfinementToRead(context);
    const { agent } = context;
    const home = hermesHome(context);
    const ownKey = agent.api_key_env && !agent.base_url ? [agent.api_key_env] : [];
    const secrets = await programSecrets(context, {
      vendor: ['HERMES_*', 'NOUS_*', ...providerKeys(context), ...ownKey],
      userFiles: [join(home, 'config.yaml')],
      projectFiles: [],
    });
    return {
      command: [...(agent.command ?? []), 'acp'],
      env: {
        ...(agent.base_url && { CUSTOM_BASE_URL: agent.base_url, [KEY_VARIABLE]: chosenKey(context) ?? NO_KEY }),
        ...(await managedSettings(context)),
      },
      secrets,
      confine: true,
      state: [home],
      // Hermes saves a conversation only between requests to the model, and would carry on after SIGTERM.
      stopsOnlyIfKilled: true,
    };
  },

  recordReader: (context, sessionId) => async () =>
    readDatabase(join(hermesHome(context), 'state.db'), (database) => {
      const session = database.prepare('SELECT * FROM sessions WHERE id = ?').get(sessionId);
      const usage = {
        requests: numberAt(session, 'api_call_count'),
        input: sumAt(session, 'input_tokens', 'cache_read_tokens', 'cache_write_tokens'),
        cachedInput: sumAt(session, 'cache_read_tokens'),
        output: sumAt(session, 'output_tokens'),
        costUsd: numberAt(session, 'estimated_cost_usd'),
      };
      return { size: usage.requests ?? 0, usage, model: textAt(session, 'model') || undefined };
    }),
};

/**
 * Overrides the user's settings through a managed folder, which Hermes ranks above them. If an administrator already
 * has a managed folder, it is left in force.
 */
async function managedSettings(context: DriverContext): Promise<object> {
  const { agent, spec, env } = context;
  if (existsSync(env.HERMES_MANAGED_DIR || '/etc/hermes')) {
    if (!agent.base_url) return {};
    throw new Error(`The agent "${agent.name}" cannot take a base_url, because an administrator manages its settings.`);
  }
  const settings = {
    // Hermes's tools cannot be switched off over ACP. Naming a provider that does not exist makes every subagent fail.
    ...(!mayDelegate(spec) && {
      delegation: { provider: 'none: this task may not delegate, so do the work yourself', base_url: '' },
    }),
    // Given only the address, Hermes would send this server the key that belongs to the user's usual server.
    ...(agent.base_url && { model: { provider: 'custom', base_url: agent.base_url, api_key: `\${${KEY_VARIABLE}}` } }),
  };
  const file = await writeForProgram(context, 'hermes/config.yaml', JSON.stringify(settings));
  return { HERMES_MANAGED_DIR: dirname(file) };
}

function hermesHome(context: DriverContext): string {
  return context.env.HERMES_HOME || join(userHome(context), '.hermes');
}
