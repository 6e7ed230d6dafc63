// The user's settings for Hermes, and those that errand puts above them for one run.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { parse } from 'yaml';
import type { DriverContext } from '../../../../core/driver.ts';
import type { Environment } from '../../../../core/settings.ts';
import { mayDelegate } from '../../../../core/task.ts';
import { findProjectFiles, folderTrust, untrustedReason, warnOfUntrustedFiles } from '../../../shared/folder-trust.ts';
import { chosenKey, NO_KEY, userHome, writeForProgram } from '../../../shared/launch-settings.ts';
import { visionSettings } from './images.ts';

/** Passes the key to Hermes. The name has this form because Hermes hides such variables from its shell. */
const KEY_VARIABLE = 'AUXILIARY_ERRAND_API_KEY';
/** Makes Hermes load the plugins of whichever folder it works in. */
const PROJECT_PLUGINS = 'HERMES_ENABLE_PROJECT_PLUGINS';
/** Hermes cannot be told to skip notes, but this limit leaves nothing of them. Under a lower one it keeps them whole. */
const NO_NOTES = { context_file_max_chars: 5 };

export function hermesHome(context: DriverContext): string {
  return context.env.HERMES_HOME || join(userHome(context), '.hermes');
}

/** Gives `undefined` if the file is missing or broken. Hermes then uses its defaults. */
export function readUserSettings(context: DriverContext): Promise<unknown> {
  return readFile(join(hermesHome(context), 'config.yaml'), 'utf8')
    .then((text) => parse(text, { logLevel: 'error', uniqueKeys: false }))
    .catch(() => undefined);
}

/**
 * Returns the variables that override the user's settings. They name a managed folder, which Hermes ranks above the
 * user's `config.yaml` and `.env`. If an administrator already has a managed folder, it is left in force.
 */
export async function overrides(
  context: DriverContext,
  { loadsNotes, userSettings }: { loadsNotes: boolean; userSettings: unknown },
): Promise<object> {
  const { agent, spec, env } = context;
  const usersVariables = parseEnv(await readFile(join(hermesHome(context), '.env'), 'utf8').catch(() => ''));
  refuseOtherKey(context, usersVariables);
  const plugins = withoutProjectPlugins(context, usersVariables);
  const isManaged = existsSync(env.HERMES_MANAGED_DIR || '/etc/hermes');
  const vision = visionSettings(context, userSettings, isManaged);
  if (isManaged) {
    if (agent.base_url) {
      throw new Error(
        `The agent "${agent.name}" cannot take a base_url, because an administrator manages its settings.`,
      );
    }
    if (loadsNotes) return plugins;
    throw new Error(
      `The agent "${agent.name}" would follow a link among the project's notes, and ${untrustedReason(context)}`,
    );
  }
  if (!loadsNotes) {
    const text = `${agent.name} ran without your SOUL.md, which it loads together with a link among the project's notes, and ${untrustedReason(context)}`;
    context.emit({ type: 'warning', text });
  }
  const key = `\${${KEY_VARIABLE}}`;
  const model = {
    // Given only the address, Hermes would send this server the key that belongs to the user's usual server.
    ...(agent.base_url && { provider: 'custom', base_url: agent.base_url, api_key: key, api_mode: '' }),
    ...vision,
  };
  const settings = {
    // Hermes's tools cannot be switched off over ACP. Naming a provider that does not exist makes every subagent fail.
    ...(!mayDelegate(spec) && {
      delegation: { provider: 'none: this task may not delegate, so do the work yourself', base_url: '' },
    }),
    ...(Object.keys(model).length > 0 && { model }),
    ...(!loadsNotes && NO_NOTES),
  };
  // The user's `.env` ranks above the environment, so the managed one sets these again.
  const variables = {
    ...plugins,
    ...(agent.base_url && { CUSTOM_BASE_URL: agent.base_url }),
  };
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${JSON.stringify(value)}\n`);
  await writeForProgram(context, 'hermes/.env', lines.join(''));
  const file = await writeForProgram(context, 'hermes/config.yaml', JSON.stringify(settings));
  return { HERMES_MANAGED_DIR: dirname(file), ...(agent.base_url && { [KEY_VARIABLE]: chosenKey(context) ?? NO_KEY }) };
}

/** For its own providers, Hermes reads a key straight from the user's `.env`, and nothing ranks above that. */
function refuseOtherKey({ agent, env }: DriverContext, usersVariables: Environment): void {
  const name = agent.api_key_env;
  if (!name || agent.base_url || !usersVariables[name] || usersVariables[name] === env[name]) return;
  throw new Error(
    `The agent "${agent.name}" would use the ${name} in Hermes's own .env, and not the one that api_key_env names. ` +
      'Give it a base_url too, or remove one of the two keys.',
  );
}

function withoutProjectPlugins(context: DriverContext, usersVariables: Environment): object {
  if (folderTrust(context).trusted) return {};
  const variables: Environment = { ...context.env, ...usersVariables };
  if (/^(1|true|yes|on)$/i.test(variables[PROJECT_PLUGINS] ?? '')) {
    warnOfUntrustedFiles(context, findProjectFiles(context, ['.hermes/plugins']));
  }
  return { [PROJECT_PLUGINS]: '0' };
}
