export type ProviderName = 'anthropic' | 'openai' | 'google' | 'openrouter' | 'ollama' | 'compatible';

export interface Provider {
  /** Where its key may be, in order. No other variable is ever sent to it, unless `api_key_env` names one. */
  keyVariables: string[];
  needsKey: boolean;
  url?: string;
  /** The variable with which the vendor's own tools are pointed at a gateway. The key then belongs to the gateway. */
  urlVariable?: string;
  defaultModel?: string;
  /** In tokens: what its current models have at least. */
  contextWindow: number;
  canSearch: boolean;
}

/** In the order in which a default model is looked for. */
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
