import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { addProjects } from '../support/projects.ts';
import { button, open, openNow, region, test, textOf } from './page.ts';

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
const verdictOf = (page) => textOf(page.locator('.verdict'));

test('the form starts a task, which is watched, steered, stopped and resumed', async ({ page, world, model }) => {
  const first = { text: 'First a look.', shell: 'until [ -e go ]; do sleep 0.1; done; echo $((6 * 7))' };
  const second = gate('Never said.');
  const { requests } = await model((request) => {
    if (request.lastPrompt.includes('Wrap up')) return 'Did: **all** of it.';
    return request.turn === 0 ? first : second();
  });
  world.write('app/readme', '');
  await open(page, world);
  await button(page, 'New task').click();
  await page.getByLabel('Goal').fill('Count the stock\nin every aisle');
  await page.getByLabel('Context').fill('Aisle 9 is closed');
  await page.getByLabel('Folder').fill('nowhere');
  await button(page, 'Start').click();
  await textOf(page.getByRole('alert')).toContain('nowhere does not exist');
  await button(page, 'Cancel').click();
  await button(page, 'New task').click();
  await page.getByLabel('Folder').fill('app');
  await page.getByText('Model and limits').click();
  await page.getByLabel('Access').selectOption('full');
  await page.getByLabel('Inactivity window').fill('5m');
  await page.getByLabel('Check that must pass').fill('true');
  await button(page, 'Start').click();

  await textOf(region(page, 'Goal')).toBe('Goal Count the stock in every aisle');
  await textOf(region(page, 'Context')).toBe('Context Aisle 9 is closed');
  await textOf(region(page, 'Details')).toMatch(/Access full .* Folder \S+\/work\/app$/);
  await textOf(region(page, 'Timeline')).toContain('15m of its window left');

  const transcript = region(page, 'Transcript');
  await textOf(transcript.locator('.call')).toContain('running');
  await page.getByLabel('Redirect it').fill('Skip the cellar');
  await button(page, 'Steer').click();
  await textOf(page.locator('.pending')).toMatch(/^Pending steer .* Skip the cellar$/);
  world.write('app/go', '');
  await textOf(transcript).toMatch(/First a look\. terminal until .* echo \$\(\(6 \* 7\)\) \S+s Steer Skip the cellar/);
  await second.reached;
  await textOf(page.locator('.pending')).toBe('');
  expect(requests.at(-1).lastPrompt).toContain('Skip the cellar');
  expect(await transcript.locator('.output').count()).toBe(0);
  await transcript.getByText('terminal', { exact: true }).click();
  await textOf(transcript.locator('.output')).toContain('42');

  await button(page, 'Stop').click();
  await verdictOf(page).toContain('Interrupted unchecked It was stopped');
  const stopped = page.url();
  await page.getByLabel('Tell it how to go on').fill('Wrap up');
  await button(page, 'Resume').click();
  await verdictOf(page).toContain('Completed');
  await textOf(region(page, 'Report').locator('strong')).toBe('all');
  expect(page.url()).not.toBe(stopped);

  await button(page, 'New task').click();
  const values = await page
    .locator('dialog[open] [name]:not([type=checkbox])')
    .evaluateAll((all) => all.map(({ value }) => value));
  expect(values).toEqual(Array(10).fill(''));
});

test('work in a worktree is reviewed with its check, then merged or discarded', async ({ page, world, model }) => {
  await model([write('a.txt', 'same\nnew\n'), 'Did: wrote it.']);
  world.repository({ 'a.txt': 'same\nold\n' });
  const ui = await open(page, world);
  const dropped = await ui.start({ goal: 'Write', worktree: true, verify: 'echo 1 failing; false', verify_rounds: 1 });
  await button(page, 'New task').click();
  await page.getByLabel('Goal').fill('Write');
  await page.getByLabel('Check that must pass').fill('grep new a.txt');
  await page.getByLabel('Work in a git worktree').check();
  await button(page, 'Start').click();
  const files = region(page, 'Files');

  await textOf(region(page, 'Check')).toBe('Check Passed grep new a.txt new');
  await verdictOf(page).toContain('Completed fixed');
  await textOf(files).toMatch(/a\.txt changed \+1 −1 .* 1 same 2 − old 2 \+ new$/);
  world.write('a.txt', 'same\nmine\n');
  await button(page, 'Merge').click();
  await textOf(files).toContain('conflict with your checkout: a.txt');
  expect(world.read('a.txt')).toBe('same\nmine\n');
  await textOf(region(page, 'Left out')).toMatch(/Resolve .*<<<<<<< .*mine/);
  world.git(['checkout', 'a.txt']);
  await button(page, 'Merge').click();
  await textOf(files).toContain('Merged 1 file');
  expect(world.read('a.txt')).toBe('same\nnew\n');

  const { worktree } = await ui.outcome(dropped);
  await page.goto(`${ui.url}/tasks/${dropped.slice(0, 8)}`);
  await verdictOf(page).toContain('Failed check failed Its check did not pass');
  await textOf(region(page, 'Check')).toMatch(/^Check Failed .* 1 failing \[exit code 1\]$/);
  await button(page, 'Discard').click();
  await button(page, 'Keep it').click();
  expect(world.exists(worktree.path)).toBe(true);
  await button(page, 'Discard').click();
  await button(page, 'Discard for good').click();
  await textOf(files).toContain('The worktree was discarded');
  expect(world.exists(worktree.path)).toBe(false);
});

test('an agent is asked from its project, a lead is started, and a batch is stopped', async ({
  page,
  world,
  model,
}) => {
  await model({
    'Which call': ['QUESTION: v1 or v2?', ({ lastPrompt }) => `In ${/v\d/.exec(lastPrompt)} it is play().`],
    Share: [{ tool: 'delegate_task', args: { tasks: [{ goal: 'Left' }, { goal: 'Right' }] } }, 'Shared.'],
    Left: [{ hang: 'ping' }],
    Right: [{ hang: 'ping' }],
  });
  await addProjects(world, { Plugin: {} });
  await openNow(page, world);
  await button(page, 'Ask Plugin/Main').click();
  await page.getByLabel('Message').fill('Which call plays a clip?');
  await button(page, 'Send').click();
  await verdictOf(page).toMatch(/Blocked unchecked It has a question.* v1 or v2\?/);
  await page.getByLabel('Answer it').fill('v2');
  await button(page, 'Resume').click();
  await textOf(region(page, 'Report')).toBe('Report In v2 it is play().');

  await button(page, 'New task').click();
  await button(page, 'Lead').click();
  await page.getByLabel('Goal').fill('Share the work');
  await button(page, 'Start').click();
  await page.getByRole('link', { name: 'Left' }).click();
  await page.getByRole('link', { name: 'Delegated by “Share the work”' }).waitFor();
  await page.locator('[data-fact=Batch] a').click();
  await textOf(page.getByRole('heading', { level: 1 })).toContain('of 2 tasks');
  await button(page, 'Stop').click();
  await textOf(page.getByRole('main')).toMatch(/Left Interrupted .* Right Interrupted/);
});

test('a failed task and its resume are one piece of work, with the latest check and diff', async ({
  page,
  world,
  model,
}) => {
  await model(({ lastPrompt, turn }) => {
    if (lastPrompt.includes('Change it')) return turn % 2 ? 'Did: changed it.' : write('a.txt', 'second\n');
    return turn % 2 ? 'Did: wrote it.' : write('a.txt', 'first\n');
  });
  world.repository();
  const ui = await open(page, world);
  const old = await ui.start({ goal: 'Write', worktree: true, verify: 'grep second a.txt', verify_rounds: 0 });
  const { worktree } = await ui.outcome(old);
  await page.goto(`${ui.url}/tasks/${old}`);
  const [files, tasks] = [region(page, 'Files'), region(page, 'Tasks')];
  await textOf(files).toMatch(/\+ first$/);
  await textOf(region(page, 'Check')).toContain('Failed');

  // The work is resumed from elsewhere while its first diff is open.
  const latest = await ui.start({ message: 'Change it' }, `/tasks/${old}/resume`);
  await textOf(files).toMatch(/has changed since you opened it.* \+ second$/);
  await textOf(region(page, 'Check')).toBe('Check Passed grep second a.txt second');
  await button(page, 'Discard').click();
  await textOf(page.getByRole('dialog')).toContain('of every task that resumed it');
  await button(page, 'Discard for good').click();
  await textOf(files).toContain('It was not discarded');
  expect(world.exists(worktree.path)).toBe(true);

  for (const id of [latest, old]) {
    await page.goto(`${ui.url}/tasks/${id}`);
    await verdictOf(page).toContain('Completed fixed');
    await textOf(tasks).toMatch(new RegExp(`Failed .* ${old.slice(0, 8)} Completed .* ${latest.slice(0, 8)}$`));
    await textOf(region(page, 'Transcript')).toMatch(/wrote it\..* Failed\..* changed it\..* Completed\./);
  }
  await tasks.getByText('Failed', { exact: true }).click();
  await textOf(tasks).toContain('Did: wrote it.');
  await button(page, 'Discard').click();
  await button(page, 'Discard for good').click();
  await textOf(files).toContain('The worktree was discarded');
  expect(world.exists(worktree.path)).toBe(false);
  await page.getByRole('link', { name: 'History' }).click();
  await textOf(page.locator('.latest')).toBe('resumed, now Completed');
});

test('what is merged is what was shown, with what it inherited, however many files it has', async ({
  page,
  world,
  model,
}) => {
  const many = 'mkdir many; for n in $(seq 100 420); do echo $n > many/$n; done; mv old new; rm gone; echo 2 > é.txt';
  await model({ First: [write('base.txt', 'inherited\n'), 'Done.'], Second: [{ shell: many }, 'Done.'] });
  world.repository({ old: 'kept\n', gone: 'x\n', 'é.txt': '1\n' });
  const ui = await open(page, world);
  const tasks = [
    { name: 'first', goal: 'First' },
    { goal: 'Second', after: 'first' },
  ];
  const [, id] = (await ui.post('/tasks', { tasks, worktree: true })).body.task_ids;
  const { worktree } = await ui.outcome(id);
  await page.goto(`${ui.url}/tasks/${id}`);
  const files = region(page, 'Files');

  await textOf(files).toMatch(/gone deleted .* other 24 files Inherited from first .* \+ inherited$/);
  await files.getByText('Show more of the other').click();
  await textOf(files).toMatch(/many\/420 added \+1 −0 old → new renamed é\.txt changed \+1 −1/);
  await page.getByLabel('Find a file').fill('/420');
  await files.getByText('many/420').click();
  await textOf(files).toMatch(/Land… many\/420 added .* \+ 420 Inherited/);

  await button(page, 'Land…').click();
  await textOf(page.getByRole('list', { name: 'Work to land' })).toMatch(/^first \+1 −0 .* Second \+322 −2/);
  expect(await page.getByRole('checkbox', { name: /^first/ }).isDisabled()).toBe(true);
  await button(page, 'Cancel').click();

  world.write(`${worktree.path}/many/420`, 'unseen\n');
  await button(page, 'Merge').click();
  await textOf(files).toMatch(/It was not merged, because the work has changed .* \+ unseen/);
  expect(world.git(['status', '--porcelain'])).toBe('');
  await button(page, 'Merge').click();
  await textOf(files).toContain('Merged 326 files');
  expect([world.read('many/420'), world.read('base.txt')]).toEqual(['unseen\n', 'inherited\n']);
});

test("a lead's diff has its subagents' work, apart from what it did in place in each of its tasks", async ({
  page,
  world,
  model,
}) => {
  const delegate = { tool: 'delegate_task', args: { goal: 'Child', worktree: true } };
  await model({
    Lead: [delegate, write('one.txt', 'one\n'), 'Done.', write('two.txt', 'two\n'), 'Done.'],
    Child: [write('child.txt', 'child\n'), 'Done.'],
  });
  world.repository();
  const ui = await open(page, world);
  const id = await ui.start({ goal: 'Lead' }, '/runs');
  await ui.outcome(id);
  await ui.outcome(await ui.start({ message: 'More' }, `/tasks/${id}/resume`));
  await page.goto(`${ui.url}/tasks/${id}`);
  const files = region(page, 'Files');

  await textOf(files).toMatch(/\+ one two\.txt .* \+ two By its subagent Child .* \+ child /);
  await button(page, 'Merge').click();
  await textOf(files).toContain('Merged 1 file');
  expect(world.read('child.txt')).toBe('child\n');
});
