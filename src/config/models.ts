import type { ModelPrice, PriceOptions } from '@pydantic/genai-prices';
import { ALL_CLOUDS, type Cloud } from '../core/clouds.ts';
import type { AgentEntry, Price } from '../core/settings.ts';

const PROVIDER_PREFIX = /^(anthropic|openai|google|openrouter|ollama)\//;
/** The clouds, by the names that the table of prices has for them. */
const CLOUD_PRICE_IDS: Record<Cloud, string> = { bedrock: 'aws', vertex: 'google', azure: 'azure' };
const FREE: Price = { input: 0, output: 0 };

/** The provider that a model's prefix names, such as `openai` for `openai/gpt-5`. */
export function providerOf(model: string | undefined): string | undefined {
  return PROVIDER_PREFIX.exec(model ?? '')?.[1];
}

/**
 * The cloud that a model's prefix names. With a `base_url` there is none, because gateways such as LiteLLM name their
 * own models `bedrock/…` or `azure/…`, and must not be sent the user's login to that cloud.
 */
export function cloudOf({ model, base_url }: Pick<AgentEntry, 'model' | 'base_url'>): Cloud | undefined {
  return base_url ? undefined : ALL_CLOUDS.find((cloud) => model?.startsWith(`${cloud}/`));
}

/**
 * The price of a model. A price in the settings comes first, a local model is free, and any other is looked up in the
 * bundled table. Undefined if the price is unknown.
 */
export async function priceOf(
  agent: AgentEntry,
  model: string | undefined,
  overrides: Record<string, Price>,
): Promise<Price | undefined> {
  // A server may report its model without the prefix, with a date at the end, or under another name altogether.
  const cloud = cloudOf(agent);
  const provider = cloud ?? providerOf(agent.model) ?? providerOf(model);
  const names = [model, agent.model].flatMap((name) => (name === undefined ? [] : withoutProvider(name, provider)));
  const overridden = names
    .flatMap((name) => [`${provider}/${name}`, name])
    .find((key) => Object.hasOwn(overrides, key));
  if (overridden !== undefined) return overrides[overridden];
  if (provider === 'ollama') return FREE;
  if (provider !== undefined) return listedPrice(names, { providerId: cloud ? CLOUD_PRICE_IDS[cloud] : provider });
  if (agent.base_url === undefined) return listedPrice(names, {});
  // A model's price depends on the server. The table lists only HTTPS servers, so any other server has no known price.
  return agent.base_url.startsWith('https:') ? listedPrice(names, { providerApiUrl: agent.base_url }) : undefined;
}

/** The cost in US dollars. `input` includes `cachedInput`. */
export function costOf(price: Price, tokens: { input?: number; cachedInput?: number; output?: number }): number {
  const { input = 0, cachedInput = 0, output = 0 } = tokens;
  const cached = Math.min(cachedInput, input);
  return ((input - cached) * price.input + cached * (price.cached_input ?? price.input) + output * price.output) / 1e6;
}

function withoutProvider(model: string, provider: string | undefined): string {
  return provider !== undefined && model.startsWith(`${provider}/`) ? model.slice(provider.length + 1) : model;
}

let latest: { question: string; price: Promise<Price | undefined> } | undefined;

/** The tasks of a batch all ask the same, and a look-up is slow. An answer holds for a minute, as prices change with time. */
function listedPrice(names: string[], options: PriceOptions): Promise<Price | undefined> {
  const question = JSON.stringify([names, options, Math.floor(Date.now() / 60_000)]);
  if (latest?.question !== question) latest = { question, price: lookUpPrice(names, options) };
  return latest.price;
}

async function lookUpPrice(names: string[], options: PriceOptions): Promise<Price | undefined> {
  if (names.length === 0) return undefined;
  const { calcPrice } = await import('@pydantic/genai-prices');
  const listed = names.map((name) => calcPrice({}, name, options)).find(Boolean)?.model_price;
  const input = baseRate(listed?.input_mtok);
  const output = baseRate(listed?.output_mtok);
  if (input === undefined || output === undefined) return undefined;
  return { input, output, cached_input: baseRate(listed?.cache_read_mtok) };
}

function baseRate(rate: ModelPrice[string]): number | undefined {
  return typeof rate === 'object' ? rate.base : rate;
}
