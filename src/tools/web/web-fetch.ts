import type { DriverContext } from '../../core/driver.ts';
import { proxyVariableFor } from '../../core/proxy.ts';
import { defineTool } from '../define.ts';
import { AccessDeniedError } from '../denial.ts';
import type { Download } from './download.ts';
import { networkProblem, withDeadline } from './network.ts';

const MEDIA = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip))/i;

export const webFetchTool = defineTool({
  name: 'web_fetch',
  description: 'Get the text of a web page.',
  effect: 'none',
  repeatable: true,
  parameters: {
    url: { type: 'string', description: 'An http or https address', required: true, aliases: ['link', 'uri', 'href'] },
  },
  async run({ url: given }, { spec, env }: DriverContext, call) {
    const url = parseUrl(given.trim());
    const { download } = await import('./download.ts');
    let page: Download | undefined;
    try {
      page = await withDeadline(call.signal, (signal) => download(url, spec.settings.web_allow_private, signal));
      const failed = page.status >= 400;
      const parts = [
        failed && `[HTTP ${page.status}]`,
        page.url.href !== url.href && `[Redirected to ${page.url.href}]`,
        (await readableText(page)) || '[The page has no text. It may need JavaScript.]',
        page.isCut && `[Only the first ${page.body.length} bytes were fetched.]`,
      ];
      return { text: parts.filter(Boolean).join('\n'), failed };
    } catch (error) {
      if (error instanceof AccessDeniedError) throw error;
      // A proxy looks the name up itself, so errand could not refuse a private address behind it.
      const proxy = !page && proxyVariableFor(url, env);
      const advice = proxy ? ` web_fetch connects directly, and ignores the proxy in ${proxy}. Try curl instead.` : '';
      throw new Error(`Could not fetch ${url.href}: ${networkProblem(error)}.${advice}`);
    }
  },
});

function parseUrl(text: string): URL {
  const full = /^[a-z][\w+.-]*:(?!\d)/i.test(text) ? text : `https://${text}`;
  if (URL.canParse(full)) return new URL(full);
  throw new Error(`${text} is not a web address. Call web_fetch with {"url": "https://example.com/page"}`);
}

/** Turns a download into text for a model to read. */
export async function readableText({ body, contentType, url }: Download): Promise<string> {
  const text = await decode(body, contentType);
  if (MEDIA.test(contentType) || text.includes('\0')) {
    throw new Error(`it is not text but ${contentType || 'binary data'}`);
  }
  const isHtml = contentType ? /html/i.test(contentType) : /^\s*<(!doctype html|html)/i.test(text);
  if (!isHtml) return text;
  const { htmlToText } = await import('./html.ts');
  return htmlToText(text, url);
}

/** Decodes as a browser does: by the byte order mark, the Content-Type header or a `<meta>` tag, in that order. */
async function decode(body: Buffer, contentType: string): Promise<string> {
  const { getEncoding } = await import('encoding-sniffer/sniffer');
  const transportLayerEncodingLabel = /charset=["']?([\w-]+)/i.exec(contentType)?.[1];
  const encoding = getEncoding(body, { transportLayerEncodingLabel, defaultEncoding: 'utf-8', maxBytes: 2048 });
  // Without `stream`, some versions of Node decode Windows-1252 as Latin-1.
  return new TextDecoder(encoding).decode(body, { stream: true });
}
