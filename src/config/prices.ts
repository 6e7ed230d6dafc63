import type { ModelPrice, PriceOptions } from '@pydantic/genai-prices';
import type { AgentEntry, Price } from '../core/settings.ts';
import { providerOf } from './models.ts';

const FREE: Price = { input: 0, output: 0 };

/** What a model costs: from the settings, else nothing if it is local, else from the bundled table, if it is there. */
export async function priceOf(
  agent: AgentEntry,
  model: string | undefined,
  overrides: Record<string, Price>,
): Promise<Price | undefined> {
  const name = model ?? agent.model;
  if (name === undefined) return undefined;
  // A server reports its model without the prefix, and often with a date at the end.
  const provider = providerOf(agent.model) ?? providerOf(name);
  const bare = withoutProvider(name, provider);
  const isAsConfigured = agent.model !== undefined && bare.startsWith(withoutProvider(agent.model, provider));
  const spellings = [name, `${provider}/${bare}`, bare, ...(isAsConfigured ? [agent.model] : [])];
  const overridden = spellings.find((spelling) => spelling !== undefined && Object.hasOwn(overrides, spelling));
  if (overridden !== undefined) return overrides[overridden];
  if (provider === 'ollama') return FREE;
  if (provider !== undefined) return listedPrice(bare, { providerId: provider });
  if (agent.base_url === undefined) return listedPrice(bare, {});
  // The same model costs something else on every server, and no listed one speaks plain HTTP.
  return agent.base_url.startsWith('https:') ? listedPrice(bare, { providerApiUrl: agent.base_url }) : undefined;
}

/** In US dollars. `input` includes `cachedInput`. */
export function costOf(price: Price, tokens: { input?: number; cachedInput?: number; output?: number }): number {
  const { input = 0, cachedInput = 0, output = 0 } = tokens;
  const cached = Math.min(cachedInput, input);
  return ((input - cached) * price.input + cached * (price.cached_input ?? price.input) + output * price.output) / 1e6;
}

function withoutProvider(model: string, provider: string | undefined): string {
  return provider !== undefined && model.startsWith(`${provider}/`) ? model.slice(provider.length + 1) : model;
}

async function listedPrice(model: string, options: PriceOptions): Promise<Price | undefined> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  const listed = calcPrice({}, model, options)?.model_price;
  const [input, output] = [baseRate(listed?.input_mtok), baseRate(listed?.output_mtok)];
  if (input === undefined || output === undefined) return undefined;
  return { input, output, cached_input: baseRate(listed?.cache_read_mtok) };
}

function baseRate(rate: ModelPrice[string]): number | undefined {
  return typeof rate === 'object' ? rate.base : rate;
}
