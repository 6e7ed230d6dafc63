import { join } from 'node:path';
import axe from 'axe-core';
import { expect } from 'vitest';
import { ROOT } from '../support/world.ts';
import { DESKTOP, PHONE } from './browser.ts';

const LOOKS = [
  { look: 'light', colorScheme: 'light', size: DESKTOP },
  { look: 'dark', colorScheme: 'dark', size: DESKTOP },
  { look: 'phone', colorScheme: 'light', size: PHONE },
];

/** Checks the page against axe's rules and the screen's width, and saves screenshots in .cache/shots. */
export async function inspect(page, name) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  for (const { look, colorScheme, size } of LOOKS) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(ROOT, `.cache/shots/${name}-${look}.png`) });
    // The dark theme differs only in its colours.
    const rules = look === 'dark' ? { runOnly: ['color-contrast'] } : {};
    expect.soft(await page.evaluate(violations, rules), `${name}, ${look}`).toEqual([]);
    expect.soft(await page.evaluate(tooWide), `${name}, ${look}`).toEqual([]);
  }
  await page.setViewportSize(DESKTOP);
}

async function violations(rules) {
  const found = await window.axe.run({ ...rules, preload: false, resultTypes: ['violations'] });
  return found.violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`));
}

function tooWide() {
  return [...document.querySelectorAll('html, main, dialog, .top, .task-body, .transcript, .long-list')]
    .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1)
    .map(({ tagName, className }) => `${tagName} ${className}`);
}
