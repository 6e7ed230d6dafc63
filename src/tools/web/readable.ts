import type { Download } from './download.ts';

const MEDIA = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip))/i;

/** A download as text for a model to read. */
export async function readableText({ body, contentType, url }: Download): Promise<string> {
  const text = decode(body, contentType);
  if (MEDIA.test(contentType) || text.includes('\0')) {
    throw new Error(`it is not text but ${contentType || 'binary data'}`);
  }
  const isHtml = contentType ? /html/i.test(contentType) : /^\s*<(!doctype html|html)/i.test(text);
  return isHtml ? (await import('./html.ts')).htmlToText(text, url) : text;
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
