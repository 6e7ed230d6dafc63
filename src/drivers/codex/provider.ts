// Which server Codex calls when errand's settings choose an address or a key.

import { type Cloud, cloudsOfProviders, cloudVariables } from '../../core/clouds.ts';
import type { ProgramContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import type { Agent } from '../../core/settings.ts';
import { at, textAt } from '../shared/fields.ts';
import { chosenKey } from '../shared/launch-settings.ts';

/** The variable through which Codex gets the key that errand's settings choose for this agent. */
export const KEY_VARIABLE = 'ERRAND_CODEX_API_KEY';
/** The name of the provider that errand adds for one thread. */
export const PROVIDER = 'errand';

const OPENAI_KEYS = ['OPENAI_API_KEY', 'CODEX_API_KEY'];
/** The fields with which a provider of the user's gets a key of its own. */
const LOGIN_FIELDS = ['experimental_bearer_token', 'auth', 'aws', 'requires_openai_auth'];
const KEY_HEADER = /^(authorization|(x-)?api-key)$/i;

/**
 * The key for errand's provider, and the clouds whose credentials Codex needs. `files` are Codex's settings. A cloud
 * that is built into Codex reads its own variables, so naming one of those changes nothing.
 */
export function credentialsOf(context: ProgramContext, files: unknown[]): { key?: string; clouds: Cloud[] } {
  const { agent, env } = context;
  if (agent.base_url) return { key: chosenKey(context) ?? env.OPENAI_API_KEY, clouds: [] };
  const ids = files.map((file) => textAt(file, 'model_provider'));
  const cloudsOf = (providers: string[]) => cloudsOfProviders(providers.map((id) => (id === 'gcp' ? 'vertex' : id)));
  const key = chosenKey(context);
  const isCloudsOwn = cloudVariables(cloudsOf(ids.filter(isBuiltInCloud))).includes(agent.api_key_env ?? '');
  return key && !isCloudsOwn ? { key, clouds: [] } : { clouds: cloudsOf(ids) };
}

/** The provider that takes the place of the user's, if any does. A key alone goes to the user's usual server. */
export function providerOf({ agent }: ProgramContext, hasKey: boolean, userConfig: unknown): object | undefined {
  const serverAt = (base_url: string) => ({
    name: PROVIDER,
    base_url,
    wire_api: 'responses',
    ...(hasKey && { env_key: KEY_VARIABLE }),
  });
  if (agent.base_url) return serverAt(agent.base_url);
  if (!hasKey) return undefined;
  const usual = usualProvider(userConfig);
  const variable = agent.api_key_env ?? '';
  const isForOpenAi = OPENAI_KEYS.includes(variable) && usual?.env_key !== variable;
  if (usual && !isForOpenAi) return withErrandsKey(usual);
  return serverAt(textAt(userConfig, 'openai_base_url') || 'https://api.openai.com/v1');
}

export function modelOf({ base_url, model }: Agent): string | undefined {
  return base_url ? model : model?.replace(/^openai\//, '');
}

function isBuiltInCloud(id: string): boolean {
  return id === 'gcp' || id.startsWith('amazon-bedrock');
}

function usualProvider(userConfig: unknown): Record<string, unknown> | undefined {
  const id = textAt(userConfig, 'model_provider');
  const providers = at(userConfig, 'model_providers');
  const provider = isRecord(providers) && !isBuiltInCloud(id) ? providers[id] : undefined;
  return isRecord(provider) && provider.base_url ? provider : undefined;
}

/** Keeps a provider's address, query and other headers, and replaces every key that it would send. */
function withErrandsKey(provider: Record<string, unknown>): object {
  const headersIn = (table: string) => Object.entries(isRecord(provider[table]) ? provider[table] : {});
  const [fixed, fromEnvironment] = [headersIn('http_headers'), headersIn('env_http_headers')];
  const withoutKeys = (headers: [string, unknown][]) => headers.filter(([name]) => !KEY_HEADER.test(name));
  const keyHeaders = [...fixed, ...fromEnvironment]
    .filter(([name]) => /api-key$/i.test(name) && KEY_HEADER.test(name))
    .map(([name]) => [name, KEY_VARIABLE]);
  // Codex reports a field that is not set as null, but does not accept null.
  const others = Object.entries(provider).filter(([name, value]) => value !== null && !LOGIN_FIELDS.includes(name));
  return {
    ...Object.fromEntries(others),
    env_key: KEY_VARIABLE,
    http_headers: Object.fromEntries(withoutKeys(fixed)),
    env_http_headers: Object.fromEntries([...withoutKeys(fromEnvironment), ...keyHeaders]),
  };
}
