import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { scriptAgents } from '../../recovery/support.ts';
import { addProjects } from '../../support/projects.ts';
import { batch, write } from '../../support/steps.ts';
import { test } from '../../support/test.ts';

const short = (id) => id.slice(0, 8);
const json = async (world, args, options?) => (await world.errand([...args, '--json'], options)).json;
const listed = ({ items }) => items.map(({ kind, goal }) => `${kind} ${goal}`);

/** Runs the words of a `next`, which has no quotes but those around a message. */
async function follow(world, next) {
  for (const command of next.split(' && ')) {
    const [program, ...args] = command.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
    expect(program).toBe('errand');
    const { code, stdout, stderr } = await world.errand(args);
    expect(code, command + stdout + stderr).toBe(0);
  }
}

test('a night is listed most urgent first, and the commands of the items empty the inbox', async ({ world, model }) => {
  world.repository();
  world.write(join(world.home, '.gitconfig'), '[user]\nname = test\nemail = test@example.com\n');
  const pause = { tool: 'read_file', args: { path: 'missing' } };
  await model({
    Write: [write('a.txt', 'a'), 'Done.'],
    Idle: 'Nothing to do.',
    Slow: [pause, pause, 'Done.'],
    Ask: ['QUESTION: Which `one`; $(really)?', write('b.txt', 'b'), 'Done.'],
    Later: 'Done.',
  });
  const tasks = [
    { goal: 'Write' },
    { goal: 'Idle' },
    { goal: 'Slow', max_iterations: 2 },
    { goal: 'Ask', name: 'ask' },
    { goal: 'Later', after: ['ask'] },
  ];
  const night = (await batch(world, { tasks, worktree: true })).json;
  const [written, , slow, ask] = night.results.map(({ task_id }) => short(task_id));
  const batchId = short(night.batch_id);

  const inbox = await json(world, ['inbox']);
  expect(inbox.items.map(({ kind, goal, detail, next }) => [kind, goal, detail, next])).toEqual([
    ['question', 'Ask', 'Which `one`; $(really)?', `errand resume ${ask} "YOUR ANSWER"`],
    ['failed', 'Slow', expect.stringContaining('2 model turns'), `errand resume ${slow} --max-iterations 4`],
    [
      'failed',
      'Later',
      expect.stringContaining('"ask"'),
      `errand resume ${ask} "YOUR ANSWER" && errand resume ${batchId}`,
    ],
    ['unmerged', 'Write', 'Changed a.txt.', `errand land ${written}`],
  ]);
  const nextOf = (id) => inbox.items.find(({ task_id }) => task_id === id)?.next;
  expect(night.results.map(({ next }) => next)).toEqual(night.results.map(({ task_id }) => nextOf(task_id)));
  expect((await world.errand(['inbox'])).stdout).toMatch(
    new RegExp(`^Questions \\(1\\)\n  ${ask}  ask .*\n\nNext: errand land ${batchId} --resolve\n$`, 's'),
  );

  await follow(world, inbox.items[1].next);
  await follow(world, inbox.items[2].next);
  const shown = (await world.errand(['show', batchId])).stdout;
  expect(shown).toContain('now 5 completed');
  expect(shown).not.toContain('YOUR ANSWER');
  expect(shown).toMatch(new RegExp(`\nNext: errand land ${batchId}\n$`));

  const ready = await json(world, ['inbox']);
  expect(listed(ready)).toEqual(['unmerged Write', 'unmerged Ask']);
  expect(ready.next).toEqual([`errand land ${batchId} --resolve`]);
  await follow(world, ready.next[0]);
  expect((await world.errand(['inbox'])).stdout).toBe('Nothing waits for you.\n');
});

test("an ask is listed in both projects until the next answers it, and another's work is counted", async ({
  world,
  model,
}) => {
  await model({ Ask: ['QUESTION: Which?', 'Done.'], Fail: '' });
  await addProjects(world, { Shop: {}, Desk: {} });
  const [shop, desk, other] = ['Shop', 'Desk', 'other'].map((name) => ({ cwd: join(world.root, name) }));
  mkdirSync(join(world.repository({}, other.cwd), 'sub'));
  const [failed] = (await json(world, ['delegate', 'Fail'], { cwd: join(other.cwd, 'sub') })).results;
  await json(world, ['ask', 'Shop/Main', 'Ask'], desk);

  const inboxes = await Promise.all([shop, desk, other, {}].map((where) => json(world, ['inbox'], where)));
  expect(inboxes.map((inbox) => [listed(inbox), inbox.elsewhere])).toEqual([
    [['question Ask'], 1],
    [['question Ask'], 1],
    [['failed Fail'], 1],
    [[], 2],
  ]);
  await json(world, ['ask', 'Shop/Main', 'The first'], desk);
  expect(listed(await json(world, ['inbox', '--all']))).toEqual(['failed Fail']);

  expect(await json(world, ['inbox', '--dismiss', failed.task_id, 'nothing'])).toMatchObject({
    error: { code: 'not_found' },
  });
  expect(await json(world, ['inbox', '--dismiss', failed.task_id])).toEqual({ task_ids: [failed.task_id] });
  expect(await json(world, ['inbox', '--all'])).toEqual({ items: [], elsewhere: 0, next: [] });
  expect((await json(world, ['show', failed.task_id])).results).toEqual([failed]);
});

test('an agent that keeps no conversation starts over with the answer, and a budget is raised past what was spent', async ({
  world,
  model,
}) => {
  await model([write('a.txt', 'a'), 'Done.']);
  scriptAgents(world, { script: 'if grep -q "YOUR ANSWER"; then echo Done.; else echo "QUESTION: Which?"; fi' });
  await batch(world, {
    tasks: [
      { goal: 'Ask', agent: 'script' },
      { goal: 'Spend', max_tokens: 1 },
    ],
  });
  const [question, failure] = (await json(world, ['inbox'])).items;

  await follow(world, question.next);
  expect((await json(world, ['inbox'])).items).toEqual([failure]);
  expect(failure.next).toBe(`errand resume ${short(failure.task_id)} --max-tokens 240`);
});

test('an item names the files of all the tasks in its piece of work', async ({ world, model }) => {
  world.repository();
  await model([write('a.txt', 'a'), 'QUESTION: More?', write('b.txt', 'b'), 'QUESTION: Still more?', 'Done.']);
  const [{ task_id }] = (await json(world, ['delegate', 'Write', '--worktree'])).results;
  await world.errand(['resume', task_id, 'Yes']);
  await world.errand(['resume', task_id, 'No']);
  expect((await json(world, ['inbox'])).items).toMatchObject([{ kind: 'unmerged', detail: 'Changed a.txt, b.txt.' }]);
});
