import type { DriverContext } from '../../core/driver.ts';
import { isRecord, parseShallowJson } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { defineTool } from '../define.ts';
import { fetchByProxy } from './fetch.ts';
import { networkProblem, withDeadline } from './network.ts';

const MAX_RESULTS = 8;

export const webSearchTool = defineTool({
  name: 'web_search',
  description: 'Search the web. Read a result in full with web_fetch.',
  effect: 'none',
  repeatable: true,
  parameters: {
    query: { type: 'string', description: 'What to search for', required: true, aliases: ['q', 'search_query'] },
  },
  async run({ query }, services: SearchService[], { signal }) {
    const problems: string[] = [];
    for (const { name, search } of services) {
      try {
        return { text: await search(query, signal) };
      } catch (error) {
        signal.throwIfAborted();
        problems.push(`${name}: ${networkProblem(error)}`);
      }
    }
    throw new Error(`The search failed.\n${problems.join('\n')}`);
  },
});

export type ProviderSearch = (query: string, signal: AbortSignal) => Promise<string>;

interface SearchService {
  name: string;
  search: ProviderSearch;
}

/** The search services that the task can use, the preferred one first. */
export function searchServices({ spec, env }: DriverContext, provider: ProviderSearch | undefined): SearchService[] {
  const searxngUrl = spec.settings.search_url || env.SEARXNG_URL;
  const apis: SearchApi[] = [];
  if (searxngUrl) apis.push(searxng(searxngUrl));
  if (env.BRAVE_API_KEY) apis.push(brave(env.BRAVE_API_KEY, env.BRAVE_BASE_URL || 'https://api.search.brave.com'));
  if (env.TAVILY_API_KEY) apis.push(tavily(env.TAVILY_API_KEY, env.TAVILY_BASE_URL || 'https://api.tavily.com'));
  const services = apis.map((api) => jsonService(api, env));
  return provider ? [{ name: "The model's provider", search: provider }, ...services] : services;
}

interface SearchApi {
  name: string;
  requestFor(query: string): RequestInit & { url: URL };
}

function searxng(base: string): SearchApi {
  return { name: 'SearXNG', requestFor: (q) => ({ url: endpoint(base, '/search', { q, format: 'json' }) }) };
}

function brave(key: string, base: string): SearchApi {
  // Redirects are refused, because they would carry the key to another host.
  const init: RequestInit = { headers: { 'x-subscription-token': key, accept: 'application/json' }, redirect: 'error' };
  return { name: 'Brave', requestFor: (q) => ({ url: endpoint(base, '/res/v1/web/search', { q }), ...init }) };
}

function tavily(key: string, base: string): SearchApi {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  return {
    name: 'Tavily',
    requestFor(query) {
      const body = JSON.stringify({ query, max_results: MAX_RESULTS });
      return { url: endpoint(base, '/search'), method: 'POST', headers, body };
    },
  };
}

function endpoint(base: string, path: string, query: Record<string, string> = {}): URL {
  const url = new URL(base);
  const root = url.pathname.replace(/\/$/, '');
  url.pathname = root.endsWith(path) ? root : root + path;
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}

function jsonService({ name, requestFor }: SearchApi, env: Environment): SearchService {
  const search: ProviderSearch = async (query, signal) => {
    const { url, ...init } = requestFor(query);
    const response = await fetchByProxy(env, url, { ...init, signal });
    if (!response.ok) throw new Error(`HTTP ${response.status} ${oneLine(await response.text(), 200)}`);
    return formatResults(parseShallowJson(await response.text(), 'The answer'));
  };
  return { name, search: (query, signal) => withDeadline(signal, (bounded) => search(query, bounded)) };
}

/** The three services answer alike, except that Brave nests its list under `web` and calls the excerpt `description`. */
function formatResults(answer: unknown): string {
  const holder = isRecord(answer) && isRecord(answer.web) ? answer.web : answer;
  const results = isRecord(holder) && Array.isArray(holder.results) ? holder.results.filter(isRecord) : [];
  const plain = (value: unknown) => oneLine(String(value ?? '').replace(/<\/?strong>/g, ''), 500);
  const entries = results
    .slice(0, MAX_RESULTS)
    .map(({ title, url, content, description }) => `${plain(title)}\n${url}\n${plain(content ?? description)}`);
  return entries.join('\n\n') || 'No results.';
}
