import type { Download } from './download.ts';

const MEDIA = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip))/i;

/** A download as text for a model to read. */
export async function readableText({ body, contentType, url }: Download): Promise<string> {
  const text = await decode(body, contentType);
  if (MEDIA.test(contentType) || text.includes('\0')) {
    throw new Error(`it is not text but ${contentType || 'binary data'}`);
  }
  const isHtml = contentType ? /html/i.test(contentType) : /^\s*<(!doctype html|html)/i.test(text);
  return isHtml ? (await import('./html.ts')).htmlToText(text, url) : text;
}

/** Decodes as a browser does: by the byte order mark, the Content-Type header or a `<meta>` tag, in that order. */
async function decode(body: Buffer, contentType: string): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer');
  const transportLayerEncodingLabel = /charset=["']?([\w-]+)/i.exec(contentType)?.[1];
  return decodeBuffer(body, { transportLayerEncodingLabel, defaultEncoding: 'utf-8', maxBytes: 2048 });
}
