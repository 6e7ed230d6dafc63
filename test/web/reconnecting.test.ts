import { expect } from 'vitest';
import { serve } from '../http/serve.ts';
import { gate } from '../support/gate.ts';
import { button, open, region, test, textOf, titlesOf } from './page.ts';

const words = (from, count) => Array.from({ length: count }, (_, index) => `w${from + index} `);
const look = { tool: 'read_file', args: { path: '.' } };

test('the page outlasts its server, and misses and repeats nothing', async ({ page, world, model }) => {
  const unseen = gate({ text: words(20, 20), everyMs: 20, ...look });
  const last = gate({ text: words(40, 20), everyMs: 20 });
  await model([{ text: words(0, 20), everyMs: 20, ...look }, unseen, last]);
  const env = { ERRAND_UI_TOKEN: 'k'.repeat(32) };
  const first = await open(page, world, { env });
  expect(page.url()).toBe(`${first.url}/`);
  await page.goto(`${first.url}/tasks/${await first.start({ goal: 'Count' })}`);
  const hasSaid = (count) => textOf(page.locator('.transcript .prose')).toBe(words(0, count).join('').trim());
  await hasSaid(20);
  await page.getByLabel('Redirect it').fill('A draft');

  // A frozen server keeps its connections open, and answers nothing.
  first.child.kill('SIGSTOP');
  await textOf(page.locator('.offline')).toMatch(/^Not live since \d.* errand has stopped answering/);
  first.child.kill('SIGCONT');
  await textOf(page.locator('.offline')).toBe('');

  await first.close('SIGKILL');
  await textOf(page.locator('.offline')).toContain('Not live since');
  await expect.poll(() => page.title()).toBe('not live · errand');
  unseen.open();
  await last.reached;
  const second = await serve(world, { port: first.port, env });
  await hasSaid(40);
  await textOf(page.locator('.offline')).toBe('');

  await second.close();
  const third = await serve(world, { port: first.port });
  await textOf(page.getByRole('heading', { level: 1 })).toBe('This page needs its token');
  last.open();
  await page.getByLabel('Link or token').fill(third.link);
  await button(page, 'Open').click();
  await hasSaid(60);
  await textOf(region(page, 'Report')).toContain('w59');
  expect(await page.getByLabel('Tell it how to go on').inputValue()).toBe('A draft');
});

test('a submission whose answer was lost starts once, however often it is sent', async ({ page, world, model }) => {
  await model('Done.');
  await open(page, world);
  const loseAnswer = async (route) => route.fetch().then(() => route.abort());
  await page.route('**/api/tasks', loseAnswer, { times: 1 });
  await button(page, 'New task').click();
  await page.getByLabel('Goal').fill('Pay the invoice');
  await button(page, 'Start').click();
  await textOf(page.getByRole('alert')).toContain('errand does not answer');
  await button(page, 'Start').click();
  await textOf(region(page, 'Report')).toBe('Report Done.');
  await page.getByRole('link', { name: 'History' }).click();
  await textOf(page.getByRole('heading', { level: 1 })).toBe('History');
  await titlesOf(page).toEqual(['Pay the invoice']);
});
