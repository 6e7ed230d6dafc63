import { expect } from 'vitest';
import { serve } from '../http/serve.ts';
import { addAsker, asked, running } from '../support/asking-agent.ts';
import { openTerminal } from '../support/terminal.ts';
import { CLI } from '../support/world.ts';
import { inspect } from './inspect.ts';
import { button, region, row, test, textOf } from './page.ts';

const HOSTILE = `echo '<img src=x onerror=alert(1)> \u202e\u200b ${'long '.repeat(60)}'\n${asked('yes')}`;

test('a person approves and denies calls, each in full sight, with no call taking the place of another, and then takes over', async ({
  page,
  world,
  model,
}) => {
  addAsker(world, await model(running(HOSTILE, asked('no'), asked('late'), asked('elsewhere'), asked('last'))));
  world.repository();
  const ui = await serve(world);
  const pending = async () => (await ui.get('/approvals')).body.approvals[0];
  const card = region(page, 'Approval');
  const call = card.getByRole('list', { name: 'The call' });
  await page.goto(ui.link);
  const id = await ui.start({ goal: 'Release version 2.1', agent: 'asker' });

  await textOf(call).toBe(HOSTILE.replace('\u202e\u200b', '\\u{202e}\\u{200b}').replace('\n', ' '));
  await textOf(card).toMatch(/asker asks to run \d+m( \d+s)? left.*Release version 2.1.*Asked by/);
  await expect.poll(() => page.title()).toContain('1 to approve');
  expect(await page.getByRole('checkbox').count()).toBe(0);
  await expect.poll(() => button(card, 'Approve').isEnabled()).toBe(true);
  await inspect(page, 'approval-inbox');
  await button(card, 'Approve').click();
  await textOf(row(page, 'Release')).toContain('echo no');
  await textOf(card).toMatch(/echo yes.*You approved this call/);
  expect(await button(page, 'Approve').count()).toBe(0);

  // With its timers held, the page shows how a call looks in the moment when it appears.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 20_000);
  await button(card, 'Next item').click();
  await expect.poll(() => page.clock.runFor(1).then(() => call.allInnerTexts())).toEqual([asked('no')]);
  expect(await button(card, 'Approve').isDisabled()).toBe(true);
  await page.clock.resume();
  await expect.poll(() => button(card, 'Deny').isEnabled()).toBe(true);
  await page.keyboard.press('a');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Tab');
  await page.keyboard.type('Not on a Friday.');
  await page.keyboard.press('Enter');
  await textOf(card).toContain('You denied this call');

  await page.getByRole('link', { name: 'Now', exact: true }).click();
  await textOf(row(page, 'Release')).toContain('Needs approval echo late');
  await inspect(page, 'approval-now');
  await page.getByRole('link', { name: 'Release' }).click();
  await textOf(call).toBe(asked('late'));
  await expect.poll(() => button(card, 'Approve').isEnabled()).toBe(true);
  await inspect(page, 'approval-task');
  // Someone else's answer overtakes the click.
  await page.route('**/approve', async (route) => {
    await ui.post(`/approvals/${(await pending()).approval_id}/deny`);
    await route.continue();
  });
  await button(card, 'Approve').click();
  await textOf(card.getByRole('alert')).toContain('it has been denied already');

  await button(card, 'Next call (1 waiting)').click();
  await textOf(call).toBe(asked('elsewhere'));
  await ui.post(`/approvals/${(await pending()).approval_id}/deny`);
  await textOf(card).toMatch(/Next call.*echo elsewhere.*no longer waits/);
  await inspect(page, 'approval-ended');
  await ui.post(`/approvals/${(await pending()).approval_id}/deny`);
  expect((await ui.outcome(id)).summary).toContain('Not on a Friday.');
  expect(world.read('ran')).toBe('yes\n');

  await button(card, 'Close').click();
  await textOf(card).toBe('');
  const command = `errand attach ${id.slice(0, 8)}`;
  await textOf(region(page, 'Take over')).toContain(command);
  const terminal = openTerminal(world, ['node', CLI, ...command.split(' ').slice(1)]);
  await textOf(page.locator('.task-head')).toContain('Taken over');
  expect(await region(page, 'Take over').count()).toBe(0);
  world.write('by-hand.txt', 'mine\n');
  await textOf(region(page, 'Files')).toMatch(/by-hand.txt.*mine/);
  await inspect(page, 'taken-over');
  terminal.press('C-d');
  await terminal.exited();
  await textOf(region(page, 'Take over')).toContain(command);
});
