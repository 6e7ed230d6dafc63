import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';

/** The addresses of the page's views. */
const VIEWS = ['/', '/history', '/tasks/:id'];

/** The built page, which holds no data and so needs no token. It is read now, before an upgrade can replace it. */
export function pageRoutes(folder: string): Hono {
  const page = new Hono();
  for (const name of readdirSync(folder)) {
    const content = readFileSync(join(folder, name));
    const isIndex = name === 'index.html';
    const headers = {
      'Content-Type': getMimeType(name) ?? 'application/octet-stream',
      // Every other file has a hash in its name.
      'Cache-Control': isIndex ? 'no-store' : 'max-age=31536000, immutable',
    };
    page.on('GET', isIndex ? VIEWS : [`/${name}`], (context) => context.body(content, 200, headers));
  }
  return page;
}
