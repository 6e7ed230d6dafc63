import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { addProjects } from '../support/projects.ts';
import { button, open, region, test, textOf } from './page.ts';

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
const verdictOf = (page) => textOf(page.locator('.verdict'));

test('the form starts a task, which is watched, steered, stopped and resumed', async ({ page, world, model }) => {
  const [first, second] = [gate({ text: 'First a look.', shell: 'echo $((6 * 7))' }), gate('Never said.')];
  const { requests } = await model((request) => {
    if (request.lastPrompt.includes('Wrap up')) return 'Did: **all** of it.';
    return request.turn === 0 ? first() : second();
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
  await button(page, 'Start').click();

  await textOf(region(page, 'Goal')).toBe('Goal Count the stock in every aisle');
  await textOf(region(page, 'Context')).toBe('Context Aisle 9 is closed');
  await textOf(region(page, 'Details')).toMatch(/Access full .* Folder \S+\/work\/app$/);
  await textOf(region(page, 'Timeline')).toContain('5m of its window left');

  await first.reached;
  const transcript = region(page, 'Transcript');
  await page.getByLabel('Redirect it').fill('Skip the cellar');
  await button(page, 'Steer').click();
  await textOf(transcript).toContain('Sent.');
  first.open();
  await textOf(transcript).toMatch(/First a look\. terminal echo \$\(\(6 \* 7\)\) \S+s Steer Skip the cellar/);
  await second.reached;
  expect(requests.at(-1).lastPrompt).toContain('Skip the cellar');
  expect(await transcript.locator('.output').count()).toBe(0);
  await transcript.getByText('terminal', { exact: true }).click();
  await textOf(transcript.locator('.output')).toContain('42');

  await button(page, 'Stop').click();
  await verdictOf(page).toContain('Interrupted It was stopped');
  const stopped = page.url();
  await page.getByLabel('Tell it how to go on').fill('Wrap up');
  await button(page, 'Resume').click();
  await verdictOf(page).toContain('Completed');
  await textOf(region(page, 'Report').locator('strong')).toBe('all');
  expect(page.url()).not.toBe(stopped);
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
  await textOf(files).toMatch(/a\.txt \+1 −1 .* 1 same 2 − old 2 \+ new$/);
  world.write('a.txt', 'same\nmine\n');
  await button(page, 'Merge').click();
  await textOf(files).toContain('conflict with your checkout: a.txt');
  expect(world.read('a.txt')).toBe('same\nmine\n');
  world.git(['checkout', 'a.txt']);
  await button(page, 'Merge').click();
  await textOf(files).toContain('Merged 1 file');
  expect(world.read('a.txt')).toBe('same\nnew\n');

  const { worktree } = await ui.outcome(dropped);
  await page.goto(`${ui.url}/tasks/${dropped.slice(0, 8)}`);
  await verdictOf(page).toContain('Failed Its check did not pass');
  await textOf(region(page, 'Check')).toMatch(/^Check Failed .* 1 failing \[exit code 1\]$/);
  await button(page, 'Discard').click();
  await button(page, 'Keep it').click();
  expect(world.exists(worktree.path)).toBe(true);
  await button(page, 'Discard').click();
  await button(page, 'Discard for good').click();
  await textOf(files).toContain('The worktree was discarded');
  expect(world.exists(worktree.path)).toBe(false);
});

test('a task that was resumed shows its piece of work as it now stands', async ({ page, world, model }) => {
  await model([write('a.txt', 'first\n'), 'Did: wrote it.', write('a.txt', 'second\n'), 'Did: changed it.']);
  world.repository();
  const ui = await open(page, world);
  const old = await ui.start({ goal: 'Write', worktree: true, verify: 'grep first a.txt', verify_rounds: 1 });
  const { worktree } = await ui.outcome(old);
  const [{ task_id }] = (await world.errand(['resume', old, 'Change it', '--json'])).json.results;
  const [oldId, newId] = [old.slice(0, 8), task_id.slice(0, 8)];
  expect(await ui.outcome(old)).toMatchObject({ latest: { task_id, exit_reason: 'verify_failed' } });

  await page.goto(`${ui.url}/tasks/${task_id}`);
  await page.getByRole('link', { name: `Continues task ${oldId}` }).click();
  await verdictOf(page).toContain('Completed');
  const files = region(page, 'Files');
  await textOf(files).toMatch(new RegExp(`as of task ${newId}\\. Merge and Discard act on all of it.* \\+ second$`));
  await textOf(region(page, 'Check')).toContain(`Check as of task ${newId} Failed grep first a.txt`);

  await button(page, 'Discard').click();
  await textOf(page.getByRole('dialog')).toContain('of every task that resumed it');
  await button(page, 'Discard for good').click();
  await textOf(files).toContain('The worktree was discarded');
  expect(world.exists(worktree.path)).toBe(false);
  await page.getByRole('link', { name: `The latest task is ${newId}: failed` }).click();
  await verdictOf(page).toContain('Failed Its check did not pass');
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
  await open(page, world);
  await button(page, 'Ask Plugin/Main').click();
  await page.getByLabel('Message').fill('Which call plays a clip?');
  await button(page, 'Send').click();
  await verdictOf(page).toMatch(/Blocked It has a question.* v1 or v2\?/);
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
