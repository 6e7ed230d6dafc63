import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/world.ts';

const PAGES = ['README.md', ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`)];

function proseOf(path) {
  return readFileSync(path, 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');
}

/** The anchors that GitHub gives to a page's headings. */
function anchorsOf(path) {
  const headings = proseOf(path).match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
}

function isBroken(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? join(ROOT, dirname(page), file) : join(ROOT, page);
  return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

test("every link in the manual leads to a file, and to one of that file's headings", () => {
  const links = PAGES.filter((page) => page.endsWith('.md')).flatMap((page) =>
    (proseOf(join(ROOT, page)).match(/(?<=\]\()(?!https?:)[^)\s]+/g) ?? []).map((link) => [page, link]),
  );
  expect(links).toContainEqual(['README.md', 'docs/cli.md#install']);
  expect(links.filter(([page, link]) => isBroken(page, link))).toEqual([]);
});
