import { ErrandError } from '../../core/errors.ts';
import type { AgentEntry, Environment } from '../../core/settings.ts';
import { ollamaUrl } from './ollama.ts';
import { PROVIDERS, type ProviderName, splitModel } from './providers.ts';

/** Where a model is served, with that server's key. It is worked out anew in each process and never stored. */
export interface Endpoint {
  provider: ProviderName;
  modelId: string;
  /** Up to and including the API's version, with no slash at the end. */
  url: string;
  key: string | undefined;
  /** Where the key is, or would be. */
  keyVariable: string | undefined;
}

/** Throws `agent_unavailable` when the address or the key is missing or unusable. */
export function endpointOf(entry: AgentEntry, env: Environment): Endpoint {
  const model = entry.model ?? '';
  const { provider, modelId } = splitModel(model);
  if (!modelId) throw unavailable(`The model "${model}" has no name after its provider.`);
  const { url, urlVariable } = PROVIDERS[provider];
  const address = entry.base_url || (urlVariable && env[urlVariable]) || (provider === 'ollama' ? ollamaUrl(env) : url);
  if (!address) {
    throw unavailable(
      `errand cannot tell which server has the model "${model}". Put its provider first (anthropic/, openai/, ` +
        'google/, openrouter/ or ollama/), or set base_url to an OpenAI-compatible server.',
    );
  }
  return { provider, modelId, url: apiRootOf(address, provider), ...keyOf(entry, provider, env) };
}

export function unavailable(message: string): ErrandError {
  return new ErrandError('agent_unavailable', message);
}

/** People give a server's root, its versioned root, or a whole route. */
function apiRootOf(address: string, provider: ProviderName): string {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.password || url?.username || url?.search) {
    throw unavailable(
      "A model server's address cannot hold a login or a query, since it is stored. " +
        'Put the key in a variable, and name that variable in api_key_env.',
    );
  }
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw unavailable(`The model server's address must be like http://localhost:8000/v1, not "${address}".`);
  }
  const path = url.pathname.replace(/\/+$/, '');
  const root = url.origin + path.replace(/\/(chat\/completions|responses|messages)$/, '');
  if (/\/v\d\w*$/.test(root)) return root;
  if (provider === 'google') return `${root}/v1beta`;
  return provider === 'anthropic' || path === '' ? `${root}/v1` : root;
}

function keyOf({ model, api_key_env }: AgentEntry, provider: ProviderName, env: Environment) {
  if (api_key_env && !/^[A-Za-z_]\w*$/.test(api_key_env)) {
    throw unavailable('api_key_env must be the name of the variable that holds the key, not the key itself.');
  }
  const variables = api_key_env ? [api_key_env] : PROVIDERS[provider].keyVariables;
  const keyVariable = variables.find((name) => env[name]?.trim()) ?? variables[0];
  const key = (keyVariable && env[keyVariable]?.trim()) || undefined;
  if (!key && (api_key_env || PROVIDERS[provider].needsKey)) {
    throw unavailable(
      `The model ${model} needs a key, and ${keyVariable} is not set. Set it, or name another variable in api_key_env.`,
    );
  }
  if (key && /[^ -~]/.test(key)) {
    throw unavailable(`${keyVariable} holds a line break or another character that no key has. Copy the key again.`);
  }
  return { key, keyVariable };
}
