import { expect } from 'vitest';
import { button, open, test, textOf } from './page.ts';

test('a long transcript follows its end, unless the reader has scrolled away', async ({ page, world }) => {
  const more = world.write('more', '');
  const script = `seq -f 'line %g' 300; while [ ! -s ${more} ]; do sleep 0.1; done; seq -f 'line %g' 301 600; sleep 600`;
  const settings = { agents: { counter: { driver: 'command', command: ['sh', '-c', script] } } };
  world.write(`${world.errandHome}/config.yaml`, JSON.stringify(settings));
  const ui = await open(page, world);
  await page.goto(`${ui.url}/tasks/${await ui.start({ goal: 'Count', agent: 'counter' })}`);
  const transcript = page.locator('.transcript');
  const position = () =>
    transcript.evaluate(({ scrollTop, scrollHeight, clientHeight }) => {
      if (scrollTop === 0) return 'start';
      return scrollHeight - scrollTop - clientHeight < 2 ? 'end' : 'between';
    });

  await textOf(transcript).toContain('line 300');
  await textOf(page.locator('.composer')).toBe('counter cannot be steered while it works.');
  expect(await position()).toBe('end');
  await transcript.press('Home');
  await expect.poll(position).toBe('start');
  world.write(more, 'yes');
  await textOf(transcript).toContain('line 600');
  expect(await position()).toBe('start');
  await button(page, 'Latest').click();
  await expect.poll(position).toBe('end');

  await button(page, 'Stop').click();
  await button(page, 'Start over').click();
  await textOf(page.locator('.piece-tasks')).toMatch(/^Interrupted .* Working/);
});

test('a very long transcript or diff comes in parts, and all of it can be read', async ({ page, world, model }) => {
  const numbers = Array.from({ length: 1001 }, (_, index) => index);
  const calls = numbers.map((number) => ({ tool: 'read_file', args: { path: `missing-${number}` } }));
  const content = numbers.map((number) => `row ${number}\n`).join('');
  await model([{ text: 'The first words.', tool: 'write_file', args: { path: 'rows', content } }, { calls }, 'Done.']);
  world.repository();
  const ui = await open(page, world);
  const id = await ui.start({ goal: 'Read a lot' });
  expect(await ui.outcome(id)).toMatchObject({ status: 'completed' });
  await page.goto(`${ui.url}/tasks/${id}`);
  const [transcript, diff] = [page.locator('.transcript'), page.locator('.diff')];

  await textOf(transcript).toContain('Completed.');
  await textOf(transcript).not.toContain('The first words.');
  await transcript.getByText('Show it from the start').click();
  await textOf(transcript).toMatch(/^Transcript Submitted .* The first words\. .* Completed\./);
  expect(await page.locator('.call').count()).toBe(1002);

  await textOf(diff).toContain('row 498 Show more of the other 502 lines');
  await diff.getByText('Show more').click();
  await textOf(diff).toMatch(/row 1000$/);
});
