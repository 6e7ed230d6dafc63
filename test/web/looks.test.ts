import { serve } from '../http/serve.ts';
import { fillHistory } from '../support/history.ts';
import { inspect } from './inspect.ts';
import { button, openNow, region, row, test, textOf } from './page.ts';
import { buildScene, playScene, sceneScript } from './scene.ts';

const WINDOW_SECONDS = 12;

test('the views of a busy afternoon are accessible and fit: light, dark and on a phone', async ({
  page,
  world,
  model,
}) => {
  await model(sceneScript(WINDOW_SECONDS));
  await buildScene(world);
  await fillHistory(world.errandHome, 100);
  const ui = await openNow(page, world);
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
  await shows('Nothing waits for you');
  await inspect(page, 'inbox-empty');
  await page.getByRole('link', { name: 'Now' }).click();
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
