import { textOf } from './entries.ts';
import type { Requester } from './requests/requester.ts';

const SEARCHER =
  'Search the web for the query. Reply briefly with what the best results say, and give the URL of each. Add nothing from memory.';

/** The provider's own web search, as a small request of its own, so that whole pages stay out of the conversation. */
export function searchWith(ask: Requester): (query: string, signal: AbortSignal) => Promise<string> {
  return async (query, signal) => {
    const { parts, sources } = await ask({
      system: SEARCHER,
      messages: [{ role: 'user', text: query }],
      tools: [],
      search: true,
      signal,
      onDelta: () => {},
    });
    const links = new Map(sources.map(({ url, title }) => [url, title ? `- ${title}: ${url}` : `- ${url}`]));
    const list = links.size > 0 ? `\n\nSources:\n${[...links.values()].join('\n')}` : '';
    return (textOf(parts) + list).trim() || 'No results.';
  };
}
