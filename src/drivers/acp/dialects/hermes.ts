import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../../core/driver.ts';
import { mayDelegate } from '../../../core/task.ts';
import { requireConfinementToRead } from '../../shared/confinement.ts';
import { numberAt, sumAt, textAt } from '../../shared/fields.ts';
import { programSecrets, userHome, writeForProgram } from '../../shared/keys.ts';
import type { Dialect } from '../dialect.ts';
import { peek, providerKeys } from './common.ts';

export const hermes: Dialect = {
  login: 'Run "hermes setup".',
  steering: 'cancel',
  silentEdits: true,
  hidesFailures: true,
  hidesLostSessions: true,
  sessionModel: ({ agent }) => (agent.base_url && agent.model ? `custom:${agent.model}` : agent.model),

  async launch(context) {
    // Its terminal asks only about commands that look dangerous.
    await requireConfinementToRead(context);
    const { agent } = context;
    const home = hermesHome(context);
    const secrets = await programSecrets(context, {
      vendor: ['HERMES_*', 'NOUS_*', ...providerKeys(context), ...(agent.api_key_env ? [agent.api_key_env] : [])],
      userFiles: [join(home, 'config.yaml')],
      projectFiles: [],
    });
    return {
      command: [...(agent.command ?? []), 'acp'],
      env: {
        ...(agent.base_url && { CUSTOM_BASE_URL: agent.base_url, HERMES_INFERENCE_PROVIDER: 'custom' }),
        ...(!mayDelegate(context.spec) && (await withoutSubagents(context))),
      },
      secrets,
      confine: true,
      state: [home],
      // It saves a conversation only between requests to the model, and would carry on after SIGTERM.
      stopsOnlyIfKilled: true,
    };
  },

  ledger: (context, sessionId) => async () =>
    peek(join(hermesHome(context), 'state.db'), (database) => {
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
 * Over ACP its tools are fixed, but settings in a managed folder outrank the user's: with a provider that does not exist,
 * every subagent is refused. An administrator's managed folder stays in force instead.
 */
async function withoutSubagents(context: DriverContext): Promise<object> {
  if (existsSync(context.env.HERMES_MANAGED_DIR || '/etc/hermes')) return {};
  const delegation = { provider: 'none: this task may not delegate, so do the work yourself', base_url: '' };
  const file = await writeForProgram(context, 'hermes/config.yaml', JSON.stringify({ delegation }));
  return { HERMES_MANAGED_DIR: dirname(file) };
}

function hermesHome(context: DriverContext): string {
  return context.env.HERMES_HOME || join(userHome(context), '.hermes');
}
