import { join } from 'node:path';
import axe from 'axe-core';
import { expect } from 'vitest';
import { serve } from '../http/serve.ts';
import { fillHistory } from '../support/history.ts';
import { ROOT } from '../support/world.ts';
import { DESKTOP, PHONE } from './browser.ts';
import { button, open, region, row, test, textOf } from './page.ts';
import { buildScene, playScene, sceneScript } from './scene.ts';

const WINDOW_SECONDS = 12;

const LOOKS = [
  { look: 'light', colorScheme: 'light', size: DESKTOP },
  { look: 'dark', colorScheme: 'dark', size: DESKTOP },
  { look: 'phone', colorScheme: 'light', size: PHONE },
];

/** Checks the page against axe's rules and the screen's width, and saves screenshots in .cache/shots. */
async function inspect(page, name) {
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

test('the views of a busy afternoon are accessible and fit: light, dark and on a phone', async ({
  page,
  world,
  model,
}) => {
  await model(sceneScript(WINDOW_SECONDS));
  await buildScene(world);
  await fillHistory(world.errandHome, 100);
  const ui = await open(page, world);
  await playScene(world, ui, WINDOW_SECONDS);
  const visit = async (title, text) => {
    await page.getByRole('link', { name: 'Now' }).click();
    await row(page, title).click();
    await textOf(page.getByRole('main')).toContain(text);
  };

  await textOf(row(page, 'Index the invoices')).toMatch(/Stuck|Timeout/);
  await inspect(page, 'now');
  await visit('Get the shop ready', 'delegate_task');
  await inspect(page, 'lead');
  await visit('Fix the failing cart', 'item.price * item.quantity');
  await region(page, 'Transcript').getByText('edit_file').click();
  await inspect(page, 'task');
  await button(page, 'Discard').click();
  await inspect(page, 'discard');
  await button(page, 'Keep it').click();
  await visit('Draft the release', 'Timeout. It showed no sign of life');
  await inspect(page, 'timeout');
  await visit('Which holidays', 'Blocked. It has a question');
  await inspect(page, 'question');
  await visit('Reconcile the March', 'The two ledgers agree');
  await page.locator('[data-fact=Batch] a').click();
  await textOf(page.getByRole('heading', { level: 1 })).toContain('of 3 tasks');
  await inspect(page, 'batch');
  await ui.post(`${new URL(page.url()).pathname}/stop`);
  await page.getByRole('link', { name: 'History' }).click();
  await textOf(page.getByRole('main')).toContain('overloaded');
  await inspect(page, 'history');
});

test('so are the empty states, the dialogs and the errors', async ({ page, world }) => {
  const ui = await serve(world);
  const shows = (text) => textOf(page.locator('body')).toContain(text);

  await page.goto(ui.url);
  await page.getByLabel('Link or token').fill('wrong');
  await button(page, 'Open').click();
  await shows('That is not the token of this server.');
  await inspect(page, 'locked');
  await page.goto(ui.link);
  await shows('Nothing is running');
  await shows('errand project add');
  await inspect(page, 'now-empty');

  await button(page, 'Keyboard shortcuts').click();
  await inspect(page, 'keys');
  await button(page, 'Close').click();
  await button(page, 'Start a task').click();
  await page.getByLabel('Goal').fill('Fix the failing test');
  await page.getByText('Model and limits').click();
  await page.getByLabel('Inactivity window').fill('soon');
  await button(page, 'Start').click();
  await textOf(page.getByRole('alert')).toContain('soon');
  await inspect(page, 'new-task');

  await page.goto(`${ui.url}/tasks/0123abcd`);
  await shows('There is no such task');
  await inspect(page, 'no-such-task');
  await page.getByRole('link', { name: 'Search the history' }).click();
  await shows('No tasks yet');
  await inspect(page, 'history-empty');
  await ui.close();
  await page.getByRole('searchbox').fill('cart');
  await shows('Not live since');
  await shows('Cannot show the history');
  await inspect(page, 'offline');
});
