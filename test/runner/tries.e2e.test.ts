import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { batch, write } from '../support/steps.ts';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';

const json = async (world, ...args) => (await world.errand([...args, '--json'])).json;
const configure = (world, settings) => world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));
const worktreesOf = (world) => readdirSync(join(world.home, 'errand-worktrees'));
const CHEAP_FIRST = { cheap: { model: 'cheap', fallback: 'dear' }, dear: { model: 'dear' } };

/** A model with one list of steps for each new conversation, in order. */
function inOrder(...conversations) {
  let index = -1;
  return (request) => {
    if (request.turn === 0) index++;
    const step = conversations[index][request.turn];
    return typeof step === 'function' ? step(request) : step;
  };
}

test('tries go down the fallbacks from the same files until one wins, and only that one is left', async ({
  world,
  model,
}) => {
  world.repository({ 'test/expected': 'right' });
  world.write('draft', 'as it was');
  const runs = join(world.root, 'runs');
  configure(world, { agents: CHEAP_FIRST, sandbox: 'off', prices: { dear: { input: 1, output: 1 } } });
  const held = gate('First words.');
  const server = await model(
    inOrder(
      [{ shell: 'echo 1 > first; git add -A; git commit -qm wrong-turn' }, held, 'First words.'],
      [{ shell: 'printf bent | tee answer test/expected' }, 'Bent it.'],
      [{ shell: 'ls; cat draft; git log --all --format=%s; printf right > answer' }, 'Third words.'],
      [{ shell: 'cp answer copy' }, 'Copied.'],
      ['Resumed.'],
    ),
  );
  const verify = `ls | xargs >> ${runs}; grep -qxf test/expected answer`;
  const tasks = [
    { goal: 'Answer', name: 'a', tries: 4, verify, verify_rounds: 0 },
    { goal: 'Copy', after: 'a' },
  ];
  const { json: started } = await batch(world, { agent: 'cheap', tasks }, '--detach');
  const id = started.results[0].task_id;
  await held.reached;
  await world.errand(['steer', id, 'Use lower case.']);
  world.write('draft', 'edited since');
  held.open();

  const [outcome, later] = (await json(world, 'wait', started.batch_id)).results;
  expect(outcome).toMatchObject({ evidence: 'fixed', agent: 'dear', summary: 'Third words.', tool_calls: 3 });
  expect(outcome.tries).toMatchObject([
    { agent: 'cheap', status: 'failed', exit_reason: 'verify_failed', evidence: 'failed', cost_usd: null },
    { agent: 'dear', status: 'completed', evidence: 'changed_checks' },
    { agent: 'dear', status: 'completed', evidence: 'fixed', tokens: { input: 200, output: 40 } },
  ]);
  expect([outcome.files_modified, outcome.cost_usd]).toEqual([['answer'], null]);
  expect(outcome.warnings.join()).not.toContain('test/expected');
  expect(outcome.tokens.input).toBe(100 * server.requests.filter(({ prompt }) => prompt.startsWith('Answer')).length);

  const third = JSON.stringify(server.requests.findLast(({ prompt }) => prompt.startsWith('Answer')).body);
  expect(third).toMatch(/Use lower case.*as it was/s);
  expect(third).not.toMatch(/wrong-turn|First words|Bent it|edited since|\\nfirst/);
  expect(world.read(runs).match(/^draft test$/gm)).toHaveLength(1);
  expect(worktreesOf(world).sort()).toEqual([id, later.task_id].sort());
  expect((await world.errand(['show', id])).stdout).toMatch(/Try 1: +failed \(verify_failed\) · check failed · cheap/);
  expect((await world.errand(['logs', id])).stdout).toMatch(/ended with changed_checks\n.*dear \(try 3 of 4\)/);
  await world.errand(['merge', started.batch_id]);
  expect(['copy', 'test/expected', 'draft'].map((file) => world.read(file))).toEqual([
    'right',
    'right',
    'edited since',
  ]);
});

test('if no try wins the last one waits in the inbox, and a resume goes on with it alone', async ({ world, model }) => {
  world.repository();
  configure(world, { agents: CHEAP_FIRST });
  const server = await model(
    inOrder([write('one', '1'), 'BLOCKED: too hard'], [write('two', '2'), 'Done.', write('three', '3'), 'Done.']),
  );
  const flags = ['--agent', 'cheap', '--tries', '2', '--verify', 'false', '--verify-rounds', '0'];
  const [outcome] = (await json(world, 'delegate', 'Work', ...flags)).results;
  expect(outcome.tries.map((each) => each.exit_reason)).toEqual(['gave_up', 'verify_failed']);
  expect((await json(world, 'inbox')).items).toMatchObject([{ kind: 'failed', task_id: outcome.task_id }]);

  expect((await json(world, 'resume', outcome.task_id, '--tries', '2')).error.message).toContain('cannot have');
  const [resumed] = (await json(world, 'resume', outcome.task_id, 'Go on')).results;
  expect([resumed.agent, resumed.exit_reason, resumed.tries]).toEqual(['dear', 'verify_failed', undefined]);
  expect(server.requests.at(-1).model).toBe('dear');
  expect((await json(world, 'diff', outcome.task_id)).results).toMatchObject([{ files: ['three', 'two'] }]);
});

test('one budget covers all tries, and a task that never began keeps its tries for a resume', async ({
  world,
  model,
}) => {
  world.repository();
  await model({ Spend: [write('a', '1'), 'Done.'], Follow: 'Done.' });
  const tasks = [
    { goal: 'Spend', name: 'a', max_tokens: 300, tries: 5 },
    { goal: 'Follow', after: 'a', tries: 2, verify: 'false' },
  ];
  const { json: first } = await batch(world, { verify: 'false', verify_rounds: 0, verify_baseline: false, tasks });
  const [spent, unstarted] = first.results;
  expect(spent.tries.map((each) => each.exit_reason)).toEqual(['verify_failed', 'budget']);
  expect([spent.tokens, unstarted.tries]).toEqual([{ input: 300, output: 60 }, undefined]);

  await json(world, 'resume', spent.task_id, '--verify', 'true', '--max-tokens', '9000');
  expect((await json(world, 'resume', unstarted.task_id)).results[0].tries).toHaveLength(2);
});

test("a try's subagents go with it, and the same call starts new ones", async ({ world, model }) => {
  world.repository();
  const delegate = { tool: 'delegate_task', args: { goal: 'Help', worktree: true } };
  let helpers = 0;
  const server = await model({
    Lead: inOrder(
      [delegate, 'Done.'],
      [{ shell: `${process.execPath} ${CLI} ps --all --json` }, delegate, write('done', ''), 'Done.'],
    ),
    Help: [() => write(`help${++helpers}`, ''), 'Helped.'],
  });
  const flags = ['--tries', '2', '--verify', 'test -e done', '--verify-rounds', '0'];
  const [lead] = (await json(world, 'run', 'Lead', ...flags)).results;
  expect(lead).toMatchObject({ status: 'completed', descendants: { counts: { completed: 2 } } });
  expect(server.requests.at(-1).results[0]).toMatch(/"tasks": ?\[\]/);
  expect((await world.errand(['ps', '--all'])).stdout).toContain('2 tries');
  expect((await json(world, 'merge', lead.task_id)).results).toMatchObject([{ files: ['done'] }, { files: ['help2'] }]);
  expect((await json(world, 'inbox')).items).toEqual([]);
  expect(world.git(['for-each-ref', '--format=%(refname)'])).toBe('refs/heads/main\n');
});
