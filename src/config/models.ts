const PROVIDER_PREFIX = /^(anthropic|openai|google|openrouter|ollama)\//;

/** The provider that a model's prefix names, such as `openai` for `openai/gpt-5`. */
export function providerOf(model: string | undefined): string | undefined {
  return PROVIDER_PREFIX.exec(model ?? '')?.[1];
}
