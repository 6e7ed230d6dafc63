import { expect } from 'vitest';
import { fillHistory } from '../support/history.ts';
import { addProjects } from '../support/projects.ts';
import { PHONE } from './browser.ts';
import { button, open, openNow, region, test, textOf, titlesOf } from './page.ts';

test('history is searched, filtered and scrolled to its end, and each task has a link', async ({ page, world }) => {
  await fillHistory(world.errandHome, 900);
  await addProjects(world, { Website: {} });
  const ui = await open(page, world);
  const { tasks } = (await ui.get('/tasks?limit=900')).body;
  const links = () => page.locator('.row-link').evaluateAll((all) => all.map(({ pathname }) => pathname));
  const linksOf = (some) => some.map(({ task_id }) => `/tasks/${task_id}`);
  await page.getByRole('link', { name: 'History' }).click();

  await page.locator('.history .row-link').first().focus();
  const lastAfterScroll = async () => {
    await page.keyboard.press('End');
    return (await links()).slice(-1);
  };
  await expect.poll(lastAfterScroll, { interval: 300 }).toEqual(linksOf(tasks.slice(-1)));
  expect((await links()).length).toBeLessThan(60);

  await page.getByRole('searchbox').fill('OVERLOADED');
  await page.getByLabel('status').selectOption('failed');
  await page.getByLabel('project').selectOption('Website');
  await page.getByLabel('agent').selectOption('claude');
  const wanted = tasks.filter(({ status, agent }) => status === 'failed' && agent === 'claude');
  expect(wanted.length).toBeGreaterThan(1);
  await expect.poll(links).toEqual(linksOf(wanted));
  await page.locator('.row-link').first().click();
  await textOf(region(page, 'Details')).toContain(wanted[0].task_id);
  await page.goBack();
  await page.reload();
  await expect.poll(links).toEqual(linksOf(wanted));

  await page.getByRole('searchbox').fill('%');
  await textOf(page.getByRole('main')).toContain('No task matches');
  await button(page, 'Clear the filters').click();
  await expect.poll(async () => (await links()).slice(0, 9)).toEqual(linksOf(tasks.slice(0, 9)));
});

test('a search finds words in any order, in any case, and anywhere in a goal or an answer', async ({
  page,
  world,
  model,
}) => {
  await model({ Repaint: 'The scaffolding is down.', Other: 'Done.' });
  const ui = await open(page, world);
  const goal = `Repaint the école gates. ${'Take care. '.repeat(40)}Then varnish them.`;
  await Promise.all([goal, 'Other work'].map(async (goal) => ui.outcome(await ui.start({ goal }))));
  await page.getByRole('link', { name: 'History' }).click();
  for (const words of ['gates repaint', 'ÉCOLE', 'varnish', 'scaffolding']) {
    await page.getByRole('searchbox').fill('other');
    await titlesOf(page).toEqual(['Other work']);
    await page.getByRole('searchbox').fill(words);
    await titlesOf(page).toEqual([expect.stringContaining('Repaint')]);
  }
});

test('the keyboard alone starts, finds, opens and steers work', async ({ page, world, model }) => {
  const { requests } = await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Child' } }, 'Done.'],
    Child: [{ text: Array(2000).fill('word '), everyMs: 200 }],
    Typed: ['QUESTION: Sure?', 'Done.'],
  });
  const ui = await open(page, world);
  await ui.start({ goal: 'Lead' }, '/runs');
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const focused = () => textOf(page.locator(':focus-visible'));
  const heading = () => textOf(page.getByRole('heading', { level: 1 }));

  await heading().toBe('Inbox');
  await press('Tab');
  await focused().toBe('Inbox');
  await press('2');
  await titlesOf(page).toEqual(['Lead', 'Child']);
  await press('j', 'j', 'k', 'ArrowLeft');
  await titlesOf(page).toEqual(['Lead']);
  await press('ArrowRight', 'ArrowDown');
  await focused().toBe('Child');
  await press('Enter');
  await heading().toBe('Child');

  await press('?');
  await textOf(page.getByRole('dialog')).toContain('Search the history');
  await press('Escape', 'n');
  await page.keyboard.type('Typed 1 or 2');
  await press('Control+Enter');
  await page.getByLabel('Answer it').waitFor();
  await press('r');
  await page.keyboard.type('Yes, n/2');
  await press('Control+Enter');
  await textOf(region(page, 'Report')).toBe('Report Done.');
  expect(requests.at(-1).lastPrompt).toContain('Yes, n/2');

  await press('/');
  await page.keyboard.type('chil');
  await titlesOf(page).toEqual(['Child']);
  await press('Escape', 'j');
  await focused().toBe('Child');
  expect(await page.getByRole('searchbox').inputValue()).toBe('chil');
  await press('1');
  await heading().toBe('Inbox');
  await press('3');
  await heading().toBe('History');
});

test("the theme is the system's until one is chosen, and a phone folds the projects away", async ({ page, world }) => {
  await addProjects(world, { Shop: {} });
  await openNow(page, world);
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  const dark = await background();
  expect([light, dark]).toEqual(['rgb(255, 255, 255)', 'rgb(19, 20, 23)']);
  await button(page, 'Theme: system').click();
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await background()).toBe(dark);
  await button(page, 'Theme: dark').click();
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.reload();
  await expect.poll(background).toBe(light);

  await page.setViewportSize(PHONE);
  const projects = page.getByRole('complementary');
  await textOf(projects).toBe('Projects 1');
  await button(page, 'Projects 1').click();
  await textOf(projects).toContain('Shop Main Idle');
});
