import type { Settings } from '../../core/settings.ts';
import { defineTool } from '../define.ts';
import { Refusal } from '../refusal.ts';
import { networkProblem, withDeadline } from './network.ts';
import { readableText } from './readable.ts';

export const webFetchTool = defineTool({
  name: 'web_fetch',
  description: 'Get the text of a web page.',
  effect: 'none',
  repeatable: true,
  parameters: {
    url: { type: 'string', description: 'An http or https address', required: true, aliases: ['link', 'uri', 'href'] },
  },
  async run({ url: given }, settings: Settings, call) {
    const url = parseUrl(given.trim());
    const { download } = await import('./download.ts');
    try {
      const page = await withDeadline(call.signal, (signal) => download(url, settings.web_allow_private, signal));
      const failed = page.status >= 400;
      const parts = [
        failed && `[HTTP ${page.status}]`,
        page.url.href !== url.href && `[Redirected to ${page.url.href}]`,
        (await readableText(page)) || '[The page has no text. It may need JavaScript.]',
        page.isCut && `[Only the first ${page.body.length} bytes were fetched.]`,
      ];
      return { text: parts.filter(Boolean).join('\n'), failed };
    } catch (error) {
      throw error instanceof Refusal ? error : new Error(`Could not fetch ${url.href}: ${networkProblem(error)}.`);
    }
  },
});

function parseUrl(text: string): URL {
  const full = /^[a-z][\w+.-]*:(?!\d)/i.test(text) ? text : `https://${text}`;
  if (URL.canParse(full)) return new URL(full);
  throw new Error(`${text} is not a web address. Call web_fetch with {"url": "https://example.com/page"}`);
}
