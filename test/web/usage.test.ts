import { join } from 'node:path';
import { expect } from 'vitest';
import { fillHistory } from '../support/history.ts';
import { inspect } from './inspect.ts';
import { button, open, test, textOf } from './page.ts';

test('the usage view adds up tasks, and never shows an unknown price as a known one', async ({ page, world }) => {
  const name = '<i>plain';
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { [name]: { command: ['echo'] } } }));
  await fillHistory(world.errandHome, 100);
  const ui = await open(page, world);
  const line = (title) => textOf(page.getByRole('row').filter({ has: page.getByRole('rowheader', { name: title }) }));

  await page.getByRole('link', { name: 'Usage' }).click();
  await line('Total').toBe('Total 100 1,158,500 65,450 $4.63');

  await ui.outcome(await ui.start({ goal: 'Say it', agent: name, sandbox: 'off' }));
  await page.reload();
  await line('Total').toBe('Total 101 ≥ 1,158,500 ≥ 65,450 ≥ $4.63');
  await line(name).toBe(`${name} 1 unknown unknown unknown`);
  await textOf(page.getByRole('main')).toContain('The cost of 1 task is unknown.');

  await button(page, 'Project').click();
  await line('Shop').toContain('Shop 25');
  await inspect(page, 'usage');
  await page.getByLabel('Period').selectOption('Last 7 days');
  await line('Total').toContain('Total 36');
  expect(new URL(page.url()).search).toBe('?by=project&since=7d');

  await page.goto(`${ui.url}/usage?since=lately`);
  await textOf(page.getByRole('alert')).toContain('since must be a duration');
});
