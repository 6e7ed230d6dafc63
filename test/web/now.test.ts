import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { addProjects } from '../support/projects.ts';
import { button, openNow, region, row, test, textOf, titlesOf } from './page.ts';
import { placeOnWorker } from './remote.ts';

const usage = { input: 900, output: 100 };

test('a tree shows who works, who waits for whom, and what it all costs', async ({ page, world, model }) => {
  const answer = gate({ text: 'Yes.', usage });
  const done = { text: 'Done.', usage };
  await model({
    Lead: [{ tool: 'delegate_task', args: { tasks: [{ goal: 'Check' }, { goal: 'Tidy' }] }, usage }, done],
    Check: [{ tool: 'ask_agent', args: { address: 'Bank/Main', message: 'Refund?' }, usage }, done],
    Tidy: [done],
    Refund: answer,
  });
  world.env.ERRAND_PRICES = JSON.stringify({ scripted: { input: 10, output: 10 } });
  const folders = await addProjects(world, { Shop: {}, Bank: {} });
  const ui = await openNow(page, world);
  await ui.start({ goal: 'Lead', cwd: folders.Shop, concurrency: 1, max_depth: 2 }, '/runs');
  const counts = page.getByRole('group', { name: 'Show only' });
  const projects = page.getByRole('complementary', { name: 'Projects' });

  await textOf(counts).toBe('1 Working 2 Waiting 0 Quiet 0 Stuck 1 Queued 0 Ended');
  await titlesOf(page).toEqual(['Lead', 'Check', 'Refund?', 'Tidy']);
  await textOf(row(page, 'Refund?')).toMatch(/Working .*Shop ?Bank\/Main 10m of its window left/);
  await textOf(row(page, 'Tidy')).toContain('Queued waiting for a slot');
  // The asked agent is at work and has reported nothing yet, so the sum is only the least.
  await textOf(row(page, 'Lead')).toMatch(/Waiting .* 2k tokens ≥\$0.02$/);
  await textOf(projects).toMatch(/Bank .*Main Working Refund\?/);
  await expect.poll(() => page.title()).toBe('3 running · errand');
  const arrowHeight = async () => (await projects.locator('.ask-arrows path').boundingBox())?.height ?? 0;
  await expect.poll(arrowHeight).toBeGreaterThan(20);

  await button(page, '3 tasks below').click();
  await titlesOf(page).toEqual(['Lead']);
  await button(page, '3 tasks below').click();
  await button(counts, '1 Queued').click();
  await titlesOf(page).toEqual(['Lead', 'Tidy']);
  await button(projects, 'Bank').click();
  // Now's filters were released as parameters of the first view.
  await page.goto(page.url().replace('/now?', '/?'));
  await textOf(page.getByRole('main')).toContain('Nothing is queued in Bank');
  await button(page, 'Show all tasks').click();
  await page.getByLabel('Time shown').selectOption('30 min');
  await textOf(page.locator('.axis')).toBe('now −10m −20m −30m');

  answer.open();
  await textOf(row(page, 'Lead')).toMatch(/Completed .* 6k tokens \$0.06$/);
  await textOf(row(page, 'Check')).toMatch(/3k tokens \$0.03$/);
  await textOf(projects).toMatch(/Bank Main Idle/);
  expect(await arrowHeight()).toBe(0);
});

test('slow and stuck look different', async ({ page, world, model }) => {
  await model({ Slow: [{ text: Array(2000).fill('word '), everyMs: 200 }], Mute: [{ hang: 'ping' }] });
  const ui = await openNow(page, world);
  await ui.start({ tasks: [{ goal: 'Slow' }, { goal: 'Mute' }], inactivity: '10s' });
  const [slow, mute] = [row(page, 'Slow'), row(page, 'Mute')];
  const widthOf = async (part) => (await part.boundingBox()).width;

  await textOf(mute).toMatch(/(Quiet|Stuck) silent for \ds/);
  await expect.poll(() => page.title()).toBe('1 stuck · 2 running · errand');
  await textOf(mute).toMatch(/Timeout unchecked no sign of life .*for 10s/);
  await textOf(slow).toMatch(/Working .* (9|10)s of its window left/);
  expect(await widthOf(slow.locator('.bar path'))).toBeGreaterThan((await widthOf(slow.locator('.bar-run'))) / 2);
  expect(await widthOf(mute.locator('.bar-silence'))).toBeGreaterThan((await widthOf(mute.locator('.bar-run'))) / 2);
  expect(await slow.locator('.bar-silence').count()).toBe(0);
});

test("a worker's task names it, counts what it started there, and shows no diff from here", async ({
  page,
  world,
  model,
}) => {
  await model([
    { tool: 'write_file', args: { path: 'a.txt', content: 'here\n' }, usage },
    { text: 'Done.', usage },
  ]);
  world.repository();
  const ui = await openNow(page, world);
  const id = await ui.start({ goal: 'Build it' });
  await ui.outcome(id);
  await placeOnWorker(world, id, 'east', { counts: { completed: 2 }, tokens: usage, cost_usd: null });

  await textOf(row(page, 'Build it')).toMatch(/builtin ?east .*3k tokens/);
  await page.getByRole('link', { name: 'History' }).click();
  await textOf(page.locator('.history-row .worker')).toBe('east');
  await row(page, 'Build it').click();
  await textOf(region(page, 'Details')).toMatch(/Worker east Started there 2 completed/);
  await textOf(region(page, 'Files')).toBe('Files a.txt These files are on the worker east.');
});
