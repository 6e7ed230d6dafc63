import type { Download } from './download.ts';

const CLUTTER = ['nav', 'footer', 'script', 'style', 'svg', 'template', 'img', 'button', 'select', '[hidden]'];
const HEADINGS = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
const MEDIA = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip))/i;

/** A download as text for a model to read. */
export async function readableText({ body, contentType, url }: Download): Promise<string> {
  const text = decode(body, contentType);
  if (MEDIA.test(contentType) || text.includes('\0')) {
    throw new Error(`it is not text but ${contentType || 'binary data'}`);
  }
  const isHtml = contentType ? /html/i.test(contentType) : /^\s*<(!doctype html|html)/i.test(text);
  return isHtml ? fromHtml(text, url) : text;
}

function decode(body: Buffer, contentType: string): string {
  const start = body.toString('latin1', 0, 2048);
  const charset =
    markedCharset(start) ??
    /charset=["']?([\w-]+)/i.exec(contentType)?.[1] ??
    /<meta[^>]+charset=["']?([\w-]+)/i.exec(start)?.[1];
  try {
    // As a stream, because some versions of Node otherwise decode windows-1252 as Latin-1.
    return new TextDecoder(charset).decode(body, { stream: true });
  } catch {
    return body.toString();
  }
}

function markedCharset(start: string): string | undefined {
  if (start.startsWith('\xef\xbb\xbf')) return 'utf-8';
  if (start.startsWith('\xff\xfe')) return 'utf-16le';
  return start.startsWith('\xfe\xff') ? 'utf-16be' : undefined;
}

async function fromHtml(html: string, url: URL): Promise<string> {
  const { convert } = await import('html-to-text');
  const absolute = (href: string) =>
    href.startsWith('#') || !URL.canParse(href, url.href) ? href : new URL(href, url).href;
  const content = ['main', 'body'].find((tag) => new RegExp(`<${tag}[\\s>]`, 'i').test(html));
  const text = convert(html, {
    wordwrap: false,
    baseElements: { selectors: content ? ['head > title', content] : [], orderBy: 'occurrence' },
    limits: { maxDepth: 200 },
    selectors: [
      ...CLUTTER.map((selector) => ({ selector, format: 'skip' })),
      ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
      { selector: 'a', options: { pathRewrite: absolute, hideLinkHrefIfSameAsText: true } },
      // Rows, not aligned columns: padding costs tokens, and a table used for layout would be unreadable.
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
