import { expect } from 'vitest';
import { setIdentity } from '../http/serve.ts';
import { REAL_AGENTS, useRealAgents } from '../support/agents/real.ts';
import { fillHistory } from '../support/history.ts';
import { write } from '../support/steps.ts';
import { inspect } from './inspect.ts';
import { buildShop, NIGHT_SCRIPT, runNight, TASKS } from './night.ts';
import { button, open, region, row, test, textOf, titlesOf } from './page.ts';

const goals = (...names) => names.map((name) => TASKS[name].goal);
const paneOf = (page) => page.locator('.inbox-pane');
const piecesOf = (page) => textOf(page.getByRole('list', { name: 'Pieces' }));
const statusOf = (page) => textOf(paneOf(page).locator('.verdict[role=status]'));

test('a whole morning is done in the inbox: answer, resume, review, land, resolve', async ({ page, world, model }) => {
  await model(NIGHT_SCRIPT);
  await buildShop(world);
  const ui = await open(page, world);
  const batch = await runNight(ui);
  const [pane, dialog] = [paneOf(page), page.getByRole('dialog')];
  await page.reload();

  await titlesOf(page).toEqual(goals('currency', 'orders', 'tax', 'cart', 'days', 'postage'));
  await expect.poll(() => page.title()).toBe('6 in the inbox · errand');
  await textOf(pane).toContain('Should the second currency be USD or GBP?');
  await inspect(page, 'inbox');
  await page.getByLabel('Answer it').fill('GBP');
  await button(page, 'Resume').click();

  await textOf(pane).toContain('It used up its budget');
  expect(await page.getByLabel('Tokens, was 1500').inputValue()).toBe('4000');
  await row(page, TASKS.orders.goal).click();
  await inspect(page, 'inbox-failed');
  await button(page, 'Resume').click();
  await textOf(region(page, 'Check')).toContain('Only with what the task did to tax.test.mjs');
  await row(page, TASKS.cart.goal).click();
  await textOf(pane).toMatch(/Completed fixed .* 1 test passed .* \+ sum \+= item\.price \* item\.quantity/);
  await inspect(page, 'inbox-review');

  // The check waits for a file, so that the landing is seen while it runs.
  const go = `${world.root}/go`;
  await button(page, 'Land 6…').click();
  await textOf(dialog.getByRole('listitem').first()).toBe(`${TASKS.cart.goal} +1 −1 fixed cart.mjs opened`);
  expect(await dialog.getByRole('checkbox', { name: TASKS.tax.goal }).isChecked()).toBe(false);
  expect(await page.getByLabel('Branch to make').inputValue()).toBe(`errand/land-${batch.slice(0, 8)}`);
  await inspect(page, 'land');
  await page.getByLabel('Branch to make').fill('morning');
  await page.getByLabel('Check after').fill(`until [ -e ${go} ]; do sleep 0.1; done; node cart.test.mjs`);
  await button(page, 'Land 5 pieces').click();
  await piecesOf(page).toMatch(/^Fix the failing cart test Checking/);
  await page.reload();
  await piecesOf(page).toMatch(/^Fix the failing cart test Checking/);
  await statusOf(page).toBe('0 of 5 pieces done');
  world.write(go, '');
  await statusOf(page).toBe('4 landed, 1 in conflict');
  await piecesOf(page).toMatch(/postage of a return In conflict .*<<<<<<< .*30 days.* ======= .*postage/);
  await textOf(region(page, 'Next, in your terminal')).toMatch(/git push .*morning/);
  await titlesOf(page).toEqual(goals('postage', 'tax'));
  await inspect(page, 'landing');

  await row(page, TASKS.postage.goal).click();
  await button(region(page, 'Left out'), 'Resolve…').click();
  await button(page, 'Land 1 piece').click();
  await statusOf(page).toBe('1 landed');
  const landed = (file) => world.git(['show', `morning:${file}`]);
  expect(landed('returns.md')).toBe('Returns are free for 30 days, and we pay the postage.\n');
  expect([landed('currency.txt'), landed('tax.test.mjs')]).toEqual(['GBP\n', 'process.exit(1);\n']);

  // Work that changed its checks lands from its own button, and only as it was read.
  await row(page, TASKS.tax.goal).click();
  await textOf(region(page, 'Files')).toContain('process.exit(0)');
  const { worktree } = await ui.outcome(new URL(page.url()).searchParams.get('item'));
  world.write(`${worktree.path}/tax.test.mjs`, '// unseen\n');
  await button(pane, 'Land…').click();
  await textOf(dialog).toContain('changed since you opened it');
  await button(page, 'Land 1 piece').click();
  await piecesOf(page).toMatch(/tax test pass Failed .* Below is the new diff.* \+ \/\/ unseen/);
  expect(landed('tax.test.mjs')).toBe('process.exit(1);\n');
  await button(page, 'I have read it').click();
  await button(page, 'Land it…').click();
  await dialog.getByRole('checkbox', { name: TASKS.tax.goal }).check();
  await button(page, 'Land 1 piece').click();
  await statusOf(page).toBe('1 landed');
  expect(landed('tax.test.mjs')).toBe('// unseen\n');
  await textOf(page.getByRole('main')).toContain('Nothing waits for you');
  expect(world.git(['status', '--porcelain', '--branch'])).toBe('## main\n');
});

test('what needs me comes first however old, and the keyboard selects what to dismiss', async ({ page, world }) => {
  await fillHistory(world.errandHome, 60);
  const ui = await open(page, world);
  const { items } = (await ui.get('/inbox?all=true')).body;
  const recent = (await ui.get('/now?recent=20')).body.tasks.map(({ task_id }) => task_id);
  expect(items[0].kind).toBe('question');
  expect(recent).not.toContain(items[0].task_id);
  await titlesOf(page).toEqual(items.map(({ goal }) => goal));
  await textOf(paneOf(page)).toContain('Should the old endpoint stay?');

  await button(paneOf(page), 'Dismiss').click();
  await titlesOf(page).toEqual(items.slice(1).map(({ goal }) => goal));
  await textOf(paneOf(page).locator('.headline h2')).toBe(items[1].goal);
  for (const key of 'jxjx') await page.keyboard.press(key);
  await button(page, 'Dismiss 2').click();
  await titlesOf(page).toEqual(items.slice(3).map(({ goal }) => goal));
  expect((await ui.get('/inbox?all=true')).body.items).toEqual(items.slice(3));
  expect((await ui.get('/tasks')).body.tasks).toHaveLength(60);

  // A backlog is counted at first, and read when it is asked for.
  await fillHistory(world.errandHome, 2100);
  const { length } = (await ui.get('/inbox?all=true')).body.items;
  const listed = () => expect.poll(() => page.locator('.long-list li').first().getAttribute('aria-setsize'));
  await listed().toBe('300');
  await textOf(page.locator('nav .count')).toBe(String(length));
  await button(page, `Show ${length - 300} older questions and failures`).click();
  await listed().toBe(String(length));
});

test('a batch with a task at its ceiling and a conflict is finished from its own page', async ({
  page,
  world,
  model,
}) => {
  await model({
    postage: [
      ...NIGHT_SCRIPT[TASKS.postage.goal].slice(0, 2),
      ({ lastPrompt }) => ({ shell: `git commit -qam Pay; ${/git merge \w+/.exec(lastPrompt)}` }),
      write('returns.md', 'Returns are free for 30 days, and we pay the postage.\n'),
      { shell: 'git commit -qam Resolve' },
      'Did: kept both changes.',
    ],
    Slow: ({ lastPrompt, turn }) => {
      if (!lastPrompt.includes('Go on')) return { hang: 'ping' };
      return turn === 0 ? write('slow.txt', 'done\n') : 'Done.';
    },
  });
  await buildShop(world);
  const ui = await open(page, world);
  await button(page, 'New task').click();
  await button(page, 'Batch').click();
  await page.getByLabel('Work in a git worktree').check();
  await page.getByLabel('Goals').fill('[{"goal": ');
  await button(page, 'Start').click();
  await textOf(page.getByRole('alert')).toContain('The tasks are not JSON');
  await page.getByLabel('Goals').fill(JSON.stringify([{ goal: 'Slow', ceiling: '2s' }, TASKS.postage]));
  await button(page, 'Start').click();
  await page.getByRole('link', { name: '2 in the inbox' }).waitFor();
  const batch = page.url().split('/').at(-1);
  world.write('returns.md', 'Returns are free for 30 days.\n');
  world.git(['commit', '-qam', 'Extend returns']);
  await page.getByRole('link', { name: '2 in the inbox' }).click();

  await page.getByLabel('Time, was 2s').fill('1h');
  await page.getByLabel('Tell it how to go on').fill('Go on');
  await button(page, 'Resume').click();
  await button(page, 'Merge').click();
  await button(region(page, 'Left out'), 'Resolve').click();
  await page.goto(`${ui.url}/tasks/${batch}`);
  await textOf(row(page, 'Slow')).toMatch(/Timeout .* resumed, now Completed/);
  await textOf(row(page, TASKS.postage.goal)).toContain('resumed, now Completed');
  const { latest } = await ui.outcome(batch);
  expect((await ui.get(`/tasks/${latest.task_id}`)).body.limits.ceiling_seconds).toBe(3600);

  await button(page, 'Land 2…').click();
  await button(page, 'Land 2 pieces').click();
  await statusOf(page).toBe('2 landed');
  expect(world.git(['diff', 'main', `errand/land-${batch.slice(0, 8)}`])).toMatch(/\+.*30 days, and we pay.*\+done/s);
});

test('Claude Code and Codex are answered, reviewed and landed from the inbox', async ({ page, world, model }) => {
  const names = ['claude', 'codex'];
  const scriptOf = (name) => [
    `QUESTION: What should ${name} write?`,
    ({ lastPrompt }) =>
      REAL_AGENTS[name].writeFile(
        `${name}.txt`,
        `${/for \w+/.exec(lastPrompt.slice(lastPrompt.lastIndexOf('Words ')))}\n`,
      ),
    `Did: wrote ${name}.txt.`,
  ];
  const { url } = await model(Object.fromEntries(names.map((name) => [`A job for ${name}`, scriptOf(name)])));
  useRealAgents(world, url, names);
  delete world.env.ERRAND_MODEL;
  delete world.env.ERRAND_BASE_URL;
  setIdentity(world);
  world.repository();
  const ui = await open(page, world);
  const tasks = names.map((agent) => ({ agent, goal: `A job for ${agent}`, verify: `grep ${agent} ${agent}.txt` }));
  await ui.start({ tasks, worktree: true });
  const pane = paneOf(page);

  for (const name of names) {
    await row(page, `A job for ${name}`).click();
    await textOf(pane).toContain(`What should ${name} write?`);
    await page.getByLabel('Answer it').fill(`Words for ${name}`);
    await button(page, 'Resume').click();
  }
  await button(page, 'Land 2…').waitFor();
  for (const name of names) {
    await row(page, `A job for ${name}`).click();
    await textOf(pane).toMatch(new RegExp(`Completed fixed .* Blocked .* ${name}\\.txt added .* \\+ for ${name}`));
    await page.getByRole('link', { name: 'Transcript' }).click();
    await textOf(region(page, 'Transcript')).toMatch(new RegExp(`Started by ${name} .*QUESTION.* Did: wrote`));
    await textOf(page.locator('.call')).toContain(`${name}.txt`);
    await page.goBack();
  }
  await button(page, 'Land 2…').click();
  await page.getByLabel('Branch to make').fill('both');
  await button(page, 'Land 2 pieces').click();
  await statusOf(page).toBe('2 landed');
  expect(world.git(['show', 'both:claude.txt', 'both:codex.txt'])).toBe('for claude\nfor codex\n');
});

test('goals typed line by line are a batch, whose failures are resumed together', async ({ page, world, model }) => {
  let answer = 'BLOCKED: The network is down.';
  await model(() => answer);
  await open(page, world);
  await button(page, 'New task').click();
  await button(page, 'Batch').click();
  await page.getByLabel('Goals').fill('[api] Fetch one\n\n Fetch two\n');
  await button(page, 'Start').click();
  await page.getByRole('link', { name: '2 in the inbox' }).waitFor();
  await titlesOf(page).toEqual(['[api] Fetch one', 'Fetch two']);
  answer = 'Done.';
  await button(page, 'Resume the rest').click();
  await textOf(page.locator('.latest')).toBe('resumed, now Completed resumed, now Completed');
});
