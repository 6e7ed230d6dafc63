import { expect } from 'vitest';
import { serve } from '../http/serve.ts';
import { test as base } from '../support/test.ts';
import { DESKTOP, launchBrowser } from './browser.ts';

const PATIENCE_MS = 45_000;

/** The project's `test`, with a browser's `page`. It fails if the page throws, or asks anything of another origin. */
export const test = base.extend({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    async ({}, use) => {
      const browser = await launchBrowser();
      await use(browser);
      await browser.close();
    },
    { scope: 'file' },
  ],
  page: async ({ browser }, use) => {
    const context = await browser.newContext({ viewport: DESKTOP });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => faults.push(`a script said ${dialog.message()}`));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    context.on('request', (request) => {
      const isOwn = page.url() === 'about:blank' || new URL(request.url()).origin === new URL(page.url()).origin;
      if (!isOwn) faults.push(`it loaded ${request.url()}`);
    });
    await use(page);
    await context.close();
    expect(faults).toEqual([]);
  },
});

/** Starts `errand ui` in the world, and follows the link that it prints. */
export async function open(page, world, options?) {
  const ui = await serve(world, options);
  await page.goto(ui.link);
  return ui;
}

/** The same, and then goes from the inbox to Now. */
export async function openNow(page, world) {
  const ui = await open(page, world);
  await page.getByRole('link', { name: 'Now', exact: true }).click();
  return ui;
}

/** The text of a part of the page on one line, to be waited for: `await textOf(part).toContain('…')`. */
export function textOf(locator) {
  return expect.poll(async () => (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ').trim());
}

/** The titles of the rows that are drawn. */
export function titlesOf(page) {
  return expect.poll(() => page.locator('.row-link').allInnerTexts());
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const row = (page, title) => page.locator('.row', { has: page.getByRole('link', { name: title }) });
