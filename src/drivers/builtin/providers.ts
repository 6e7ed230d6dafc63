// Works out which model the builtin agent uses, where that model is served, and with which key. Every entry point loads
// this file at start-up, so it must import nothing slow.

import { cloudOf } from '../../config/models.ts';
import type { Cloud } from '../../core/clouds.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import type { AgentEntry, Environment } from '../../core/settings.ts';
import { findProgram } from '../../processes/programs.ts';
import { type CloudAccess, cloudRoute } from './clouds/access.ts';

export type ProviderName = 'anthropic' | 'openai' | 'google' | 'openrouter' | 'ollama' | 'compatible';

export interface Provider {
  /** The variables that may hold the provider's key, in order. It is sent no other, unless `api_key_env` names one. */
  keyVariables: string[];
  needsKey: boolean;
  url?: string;
  /** The variable that points the vendor's own tools at a gateway. If it is set, the key is the gateway's. */
  urlVariable?: string;
  defaultModel?: string;
  /** The smallest context window of the provider's current models, in tokens. */
  contextWindow: number;
  canSearch: boolean;
}

/** When no model is named, the first provider here that has a key is used. */
export const PROVIDERS: Record<ProviderName, Provider> = {
  anthropic: {
    keyVariables: ['ANTHROPIC_API_KEY'],
    needsKey: true,
    url: 'https://api.anthropic.com/v1',
    urlVariable: 'ANTHROPIC_BASE_URL',
    defaultModel: 'claude-sonnet-5-5',
    contextWindow: 200_000,
    canSearch: true,
  },
  openai: {
    keyVariables: ['OPENAI_API_KEY'],
    needsKey: true,
    url: 'https://api.openai.com/v1',
    urlVariable: 'OPENAI_BASE_URL',
    defaultModel: 'gpt-5.5',
    contextWindow: 272_000,
    canSearch: true,
  },
  google: {
    keyVariables: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
    needsKey: true,
    url: 'https://generativelanguage.googleapis.com/v1beta',
    urlVariable: 'GOOGLE_GEMINI_BASE_URL',
    defaultModel: 'gemini-flash-latest',
    contextWindow: 1_000_000,
    canSearch: true,
  },
  openrouter: {
    keyVariables: ['OPENROUTER_API_KEY'],
    needsKey: true,
    url: 'https://openrouter.ai/api/v1',
    defaultModel: 'anthropic/claude-sonnet-5.5',
    contextWindow: 128_000,
    canSearch: true,
  },
  ollama: { keyVariables: [], needsKey: false, contextWindow: 32_000, canSearch: false },
  compatible: { keyVariables: ['ERRAND_API_KEY'], needsKey: false, contextWindow: 128_000, canSearch: false },
};

const NO_MODEL = `No model is connected. Do one of these:
  - Install an agent program and log in to it: Claude Code, Codex, Gemini CLI or OpenCode.
  - Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.
  - Name a model in your cloud: --model bedrock/NAME, vertex/NAME or azure/NAME
  - Start Ollama, with a model that can call tools: ollama pull qwen3
  - Name an OpenAI-compatible server: --base-url http://localhost:8000/v1 --model NAME
\`errand demo\` needs none of them.`;

const OLLAMA_PORT = 11434;
const OLLAMA_PROBE_MS = 3000;

/**
 * Returns the entry's model, or else a default. Throws `agent_unavailable` if that model's address or key is missing.
 */
export async function chooseModel(entry: AgentEntry, where: { cwd: string; env: Environment }): Promise<string> {
  if (!entry.model && (entry.base_url || entry.api_key_env)) {
    // A default would send one vendor's key to a server that may be another's.
    throw unavailable(`${entry.base_url ? 'base_url' : 'api_key_env'} is set, but no model. Name one with --model.`);
  }
  const model = entry.model || modelWithKey(where.env) || (await localModel(where));
  if (!model) throw unavailable(NO_MODEL);
  endpointOf({ ...entry, model }, where.env);
  return model;
}

function modelWithKey(env: Environment): string | undefined {
  for (const [name, { defaultModel, keyVariables }] of Object.entries(PROVIDERS)) {
    if (defaultModel && keyVariables.some((variable) => env[variable]?.trim())) return `${name}/${defaultModel}`;
  }
  return undefined;
}

/**
 * Ollama's port is only probed if Ollama is installed or configured, because some other program may be listening there.
 */
async function localModel(where: { cwd: string; env: Environment }): Promise<string | undefined> {
  if (!where.env.OLLAMA_HOST && !findProgram('ollama', where)) return undefined;
  const name = await findOllamaModel(where.env);
  return name && `ollama/${name}`;
}

/** `openrouter/qwen/qwen3` is OpenRouter's `qwen/qwen3`. A name with no known prefix is a compatible server's. */
export function splitModel(model: string): { provider: ProviderName; modelId: string } {
  const [provider = '', ...rest] = model.split('/');
  return rest.length > 0 && isProviderName(provider)
    ? { provider, modelId: rest.join('/') }
    : { provider: 'compatible', modelId: model };
}

function isProviderName(name: string): name is ProviderName {
  return Object.hasOwn(PROVIDERS, name);
}

/**
 * Where a model is served, and that server's key. Each process works this out again, so that the key is never stored.
 */
export interface Endpoint {
  provider: ProviderName;
  modelId: string;
  /** The URL up to and including the API's version, with no slash at the end. */
  url: string;
  key: string | undefined;
  /** The variable that holds the key, or that the user should set. */
  keyVariable: string | undefined;
  /** Set if a cloud serves the model. `provider` then says whose API it speaks. */
  cloud?: CloudAccess;
}

/** Throws `agent_unavailable` when the address or the key is missing or unusable. */
export function endpointOf(entry: AgentEntry, env: Environment): Endpoint {
  const model = entry.model ?? '';
  const cloud = cloudOf(entry);
  if (cloud) return cloudEndpoint(cloud, entry, env);
  const { provider, modelId } = splitModel(model);
  if (!modelId) throw unavailable(`The model "${model}" has no name after its provider.`);
  const { url, urlVariable } = PROVIDERS[provider];
  const gateway = urlVariable && env[urlVariable];
  const defaultUrl = provider === 'ollama' ? ollamaUrl(env) : url;
  const address = entry.base_url || gateway || defaultUrl;
  if (!address) {
    throw unavailable(
      `errand cannot tell which server has the model "${model}". Put its provider first (anthropic/, openai/, ` +
        'google/, openrouter/, ollama/, bedrock/, vertex/ or azure/), or set base_url to an OpenAI-compatible server.',
    );
  }
  return { provider, modelId, url: apiRootOf(address, provider), ...keyOf(entry, PROVIDERS[provider], env) };
}

function cloudEndpoint(cloud: Cloud, entry: AgentEntry, env: Environment): Endpoint {
  const modelId = entry.model?.slice(cloud.length + 1);
  if (!modelId) throw unavailable(`The model "${entry.model}" has no name after its provider.`);
  const { provider, url, keyVariables, access } = cloudRoute(cloud, modelId, env);
  const { key, keyVariable } = keyOf(entry, { keyVariables, needsKey: false }, env);
  if (!key && !access.hasLogin) {
    throw unavailable(
      `The model ${entry.model} needs a login, or a key in ${keyVariable}. To log in, ${access.loginAdvice}.`,
    );
  }
  return { provider, modelId, url: serverUrl(url).href, key, keyVariable, cloud: access };
}

function unavailable(message: string): ErrandError {
  return new ErrandError('agent_unavailable', message);
}

/** Finds the API's root. People may give a server's root, its versioned root, or a whole route. */
function apiRootOf(address: string, provider: ProviderName): string {
  const url = serverUrl(address);
  const path = url.pathname.replace(/\/+$/, '');
  const root = url.origin + path.replace(/\/(chat\/completions|responses|messages)$/, '');
  if (/\/v\d\w*$/.test(root)) return root;
  if (provider === 'google') return `${root}/v1beta`;
  return provider === 'anthropic' || path === '' ? `${root}/v1` : root;
}

function serverUrl(address: string): URL {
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
  return url;
}

function keyOf(
  { model, api_key_env }: AgentEntry,
  provider: Pick<Provider, 'keyVariables' | 'needsKey'>,
  env: Environment,
) {
  if (api_key_env && !/^[A-Za-z_]\w*$/.test(api_key_env)) {
    throw unavailable('api_key_env must be the name of the variable that holds the key, not the key itself.');
  }
  const variables = api_key_env ? [api_key_env] : provider.keyVariables;
  const keyVariable = variables.find((name) => env[name]?.trim()) ?? variables[0];
  const key = (keyVariable && env[keyVariable]?.trim()) || undefined;
  if (!key && (api_key_env || provider.needsKey)) {
    throw unavailable(
      `The model ${model} needs a key, and ${keyVariable} is not set. Set it, or name another variable in api_key_env.`,
    );
  }
  if (key && /[^ -~]/.test(key)) {
    throw unavailable(`${keyVariable} holds a line break or another character that no key has. Copy the key again.`);
  }
  return { key, keyVariable };
}

/** Reads OLLAMA_HOST as Ollama does: scheme, host and port are each optional. */
function ollamaUrl(env: Environment): string {
  const given = env.OLLAMA_HOST?.trim().replace(/\/+$/, '') ?? '';
  if (given.includes('://')) return `${given}/v1`;
  const [, host, port = OLLAMA_PORT, path = ''] = /^(.*?)(?::(\d+))?(\/.*)?$/.exec(given) ?? [];
  // An address that means "listen everywhere" cannot be connected to, so loopback is used.
  const reachable = !host || host === '0.0.0.0' || host === '[::]' ? '127.0.0.1' : host;
  return `http://${reachable}:${port}${path}/v1`;
}

/** Asks a running Ollama for its newest model that can call tools. */
async function findOllamaModel(env: Environment): Promise<string | undefined> {
  try {
    const response = await fetch(new URL('api/tags', ollamaUrl(env)), { signal: AbortSignal.timeout(OLLAMA_PROBE_MS) });
    const listing: unknown = await response.json();
    const models = isRecord(listing) && Array.isArray(listing.models) ? listing.models.filter(isRecord) : [];
    const found = models.find(({ name, capabilities }) =>
      Array.isArray(capabilities) ? capabilities.includes('tools') : !/embed|minilm|^bge/i.test(String(name)),
    );
    return typeof found?.name === 'string' ? found.name : undefined;
  } catch {
    return undefined;
  }
}
