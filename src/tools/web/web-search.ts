import { defineTool } from '../define.ts';
import { networkProblem } from './network.ts';
import type { SearchService } from './search-services.ts';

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
