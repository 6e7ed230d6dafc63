import { runInNewContext } from 'node:vm';
import { convert } from 'html-to-text';

const CLUTTER = ['nav', 'footer', 'script', 'style', 'svg', 'template', 'img', 'button', 'select', '[hidden]'];
const HEADINGS = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
const MAX_LAYOUT_MS = 2000;

/** The content of a page, without menus and scripts, and with links that can be fetched as they stand. */
export function htmlToText(html: string, url: URL): string {
  try {
    // Deeply nested HTML takes minutes to lay out, which would stall every task of the runner. Only `vm` can interrupt
    // synchronous code.
    return runInNewContext('run()', { run: () => layOut(html, url) }, { timeout: MAX_LAYOUT_MS });
  } catch {
    return stripTags(html);
  }
}

function layOut(html: string, url: URL): string {
  const absolute = (href: string) =>
    href.startsWith('#') || !URL.canParse(href, url.href) ? href : new URL(href, url).href;
  const content = ['main', 'body'].find((tag) => new RegExp(`<${tag}[\\s>]`, 'i').test(html));
  const text = convert(html, {
    wordwrap: false,
    baseElements: { selectors: content ? ['head > title', content] : [], orderBy: 'occurrence' },
    selectors: [
      ...CLUTTER.map((selector) => ({ selector, format: 'skip' })),
      ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
      { selector: 'a', options: { pathRewrite: absolute, hideLinkHrefIfSameAsText: true } },
      // Tables become plain rows. Aligned columns would cost tokens, and make a table that is used for layout
      // unreadable.
      { selector: 'tr', format: 'block', options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
      ...['title', 'dt', 'dd'].map((selector) => ({ selector, format: 'block' })),
    ],
  });
  return text
    .replaceAll('| \n', '|\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
}

function stripTags(html: string): string {
  return html
    .replace(/<(script|style)\b.*?(<\/\1>|$)|<[^<>]*>/gis, ' ')
    .replace(/\s+/g, (space) => (space.includes('\n') ? '\n' : ' '))
    .trim();
}
