// Makes an entry's `base_url` and `api_key_env` outrank Qwen Code's own settings.

import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import type { Environment } from '../../../../core/settings.ts';
import { textAt } from '../../../shared/fields.ts';
import { chosenKey, NO_KEY } from '../../../shared/launch-settings.ts';
import { type QwenSettings, settingAt } from './settings.ts';

/** The variable that holds the key for each way to log in, unless the model's entry in `modelProviders` names another. */
const KEY_BY_LOGIN: Record<string, string> = {
  openai: 'OPENAI_API_KEY',
  anthropic: 'ANTHROPIC_API_KEY',
  gemini: 'GEMINI_API_KEY',
  'vertex-ai': 'GOOGLE_API_KEY',
};

export const VENDOR_KEYS = ['QWEN_*', 'DASHSCOPE_*', 'BAILIAN_*', ...Object.values(KEY_BY_LOGIN)];

interface Provider {
  flags: string[];
  env: Environment;
  settings: object;
  keyVariables: string[];
}

export function chooseProvider(context: DriverContext, settings: QwenSettings): Provider {
  const { base_url } = context.agent;
  const key = chosenKey(context);
  if (base_url) {
    return {
      flags: ['--auth-type=openai'],
      env: { OPENAI_BASE_URL: base_url, OPENAI_API_KEY: key ?? NO_KEY },
      // An entry for the model would outrank the variables.
      settings: { modelProviders: { openai: [] }, env: fromEnvironment('OPENAI_API_KEY') },
      keyVariables: ['OPENAI_API_KEY'],
    };
  }
  if (!key) return { flags: [], env: {}, settings: {}, keyVariables: [] };

  const entry = providerEntry(context, settings);
  const login = String(settingAt(settings.layers, 'security.auth.selectedType'));
  const variable = textAt(entry, 'envKey') || (KEY_BY_LOGIN[login] ?? 'OPENAI_API_KEY');
  return {
    flags: [],
    env: { [variable]: key },
    settings: { env: fromEnvironment(variable) },
    keyVariables: [variable],
  };
}

/** What the user's `modelProviders` say about the task's model. */
export function providerEntry({ agent }: DriverContext, { layers }: QwenSettings): unknown {
  const model = agent.model ?? settingAt(layers, 'model.name');
  const providers = settingAt(layers, 'modelProviders');
  const entries = Object.values(isRecord(providers) ? providers : {}).flat();
  return entries.find((each) => textAt(each, 'id') === model);
}

/** A key under `env` in the user's settings outranks the environment, unless a higher setting refers back to that. */
function fromEnvironment(variable: string): object {
  return { [variable]: `\${${variable}}` };
}
