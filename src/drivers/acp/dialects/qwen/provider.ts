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

export function chooseProvider(context: DriverContext, { layers }: QwenSettings): Provider {
  const { base_url, model = settingAt(layers, 'model.name') } = context.agent;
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

  const providers = settingAt(layers, 'modelProviders');
  const entries = Object.values(isRecord(providers) ? providers : {}).flat();
  const entry = entries.find((each) => textAt(each, 'id') === model);
  const login = String(settingAt(layers, 'security.auth.selectedType'));
  const variable = textAt(entry, 'envKey') || (KEY_BY_LOGIN[login] ?? 'OPENAI_API_KEY');
  return {
    flags: [],
    env: { [variable]: key },
    settings: { env: fromEnvironment(variable) },
    keyVariables: [variable],
  };
}

/** A key under `env` in the user's settings outranks the environment, unless a higher setting refers back to that. */
function fromEnvironment(variable: string): object {
  return { [variable]: `\${${variable}}` };
}
