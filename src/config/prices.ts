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
  // A server may report its model without the prefix, with a date at the end, or under another name altogether.
  const provider = providerOf(agent.model) ?? providerOf(model);
  const names = [model, agent.model].flatMap((name) => (name === undefined ? [] : withoutProvider(name, provider)));
  const overridden = names
    .flatMap((name) => [`${provider}/${name}`, name])
    .find((key) => Object.hasOwn(overrides, key));
  if (overridden !== undefined) return overrides[overridden];
  if (provider === 'ollama') return FREE;
  if (provider !== undefined) return listedPrice(names, { providerId: provider });
  if (agent.base_url === undefined) return listedPrice(names, {});
  // The same model costs something else on every server, and no listed one speaks plain HTTP.
  return agent.base_url.startsWith('https:') ? listedPrice(names, { providerApiUrl: agent.base_url }) : undefined;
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

async function listedPrice(names: string[], options: PriceOptions): Promise<Price | undefined> {
  if (names.length === 0) return undefined;
  const { calcPrice } = await import('@pydantic/genai-prices');
  const listed = names.map((name) => calcPrice({}, name, options)).find(Boolean)?.model_price;
  const [input, output] = [baseRate(listed?.input_mtok), baseRate(listed?.output_mtok)];
  if (input === undefined || output === undefined) return undefined;
  return { input, output, cached_input: baseRate(listed?.cache_read_mtok) };
}

function baseRate(rate: ModelPrice[string]): number | undefined {
  return typeof rate === 'object' ? rate.base : rate;
}
