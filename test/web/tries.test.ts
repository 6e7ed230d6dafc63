import { write } from '../support/steps.ts';
import { open, region, test, textOf } from './page.ts';

test("a task's page lists how each of its tries ended", async ({ page, world, model }) => {
  world.repository();
  let tries = 0;
  await model([() => (++tries === 1 ? 'BLOCKED: <b>too</b> hard' : write('done', '')), 'Done.']);
  const { json } = await world.errand(['delegate', 'Work', '--tries', '3', '--verify', 'test -e done', '--json']);
  const ui = await open(page, world);
  await page.goto(`${ui.url}/tasks/${json.results[0].task_id}`);
  await textOf(region(page, 'Tries')).toBe('Tries builtin blocked unchecked <b>too</b> hard builtin completed fixed');
  await textOf(region(page, 'Transcript')).toContain('Started by builtin (try 2 of 3)');
});
