import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { gate } from '../support/gate.ts';
import { FARM, openLab, SHOP } from './lab/lab.ts';

let lab, caller, east, west;

beforeAll(async () => {
  lab = await openLab();
  const billing = { agents: { Main: { description: 'Knows the invoices' } }, files: { 'rates.txt': 'VAT is 19%\n' } };
  [caller, east, west] = await Promise.all([
    lab.caller(),
    lab.machine('east', { projects: { Shop: SHOP } }).then((machine) => machine.serve(...FARM, '--slots', '4')),
    lab
      .machine('west', { projects: { Shop: SHOP, Billing: billing } })
      .then((machine) => machine.serve(...FARM, '--project', 'Billing', '--slots', '4')),
  ]);
});
afterEach(({ task }) => lab.explain(task));
afterAll(() => lab?.close());

const thirty = (goal) => Array.from({ length: 30 }, (_, index) => ({ goal: `${goal} number ${index}.` }));
const numberIn = ({ prompt }) => Number(/number (\d+)\./.exec(prompt)[1]);

test('a batch of 30 spreads over both workers, each within its slots', async () => {
  const held = gate('');
  lab.script.Spread = async (request) => `${await held()}${numberIn(request)} by ${request.model}`;
  const batch = caller.batch({ tasks: thirty('Spread'), concurrency: 30 });
  await expect.poll(() => lab.requests('Spread').length).toBe(8);
  const isWaiting = ({ status, step }) => status === 'queued' && step === 'waiting for a worker of farm';
  await expect.poll(async () => (await caller.tasks()).filter(isWaiting).length).toBe(22);
  expect(lab.requests('Spread').filter(({ model }) => model === 'east')).toHaveLength(4);
  held.open();

  const { results } = await batch;
  const modelOf = { [east.name]: 'east', [west.name]: 'west' };
  expect(results.map(({ status, summary }) => [status, summary])).toEqual(
    results.map(({ worker }, index) => ['completed', `${index} by ${modelOf[worker]}`]),
  );
  expect(results).toHaveLength(30);
  expect(lab.requests('Spread')).toHaveLength(30);
  expect((await lab.temporal.workflow(results[0].task_id).describe()).status.name).toBe('COMPLETED');
});

test('an ask reaches a project that is on one worker only, and its conversation lasts', async () => {
  lab.script['What is the VAT?'] = [
    { tool: 'read_file', args: { path: 'rates.txt' } },
    ({ results }) => results[0],
    ({ lastPrompt }) => `I remember. ${lastPrompt}`,
  ];
  expect(await caller.one(['ask', 'billing/main', 'What is the VAT?'])).toMatchObject({
    status: 'completed',
    summary: expect.stringContaining('VAT is 19%'),
    worker: west.name,
  });
  expect((await caller.one(['ask', 'Billing/Main', 'And again?'])).summary).toMatch(/^I remember.*And again\?/s);
  expect((await caller.json(['agents'])).agents).toContainEqual(
    expect.objectContaining({ address: 'Billing/Main', description: 'Knows the invoices', state: 'idle' }),
  );
});

test('tasks that fill every slot can still ask another worker', async () => {
  const held = gate({ tool: 'ask_agent', args: { address: 'Billing/Main', message: 'Any news?', new: true } });
  // West's tasks keep their slots until one of east's has its answer.
  const answered = gate('');
  const finish = async ({ model, results }) => {
    if (model === 'east') answered.open();
    await answered();
    return results[0];
  };
  lab.script.Enquire = [held, finish];
  lab.script['Any news?'] = 'All paid.';
  const batch = caller.batch({ tasks: thirty('Enquire').slice(0, 8), concurrency: 8, max_depth: 2 });
  await expect.poll(() => lab.requests('Enquire').length).toBe(8);
  held.open();
  for (const { summary } of (await batch).results) expect(summary).toContain('All paid.');
});

test('when a machine dies in mid-task, every task still has exactly one outcome', async () => {
  caller.configure({ cluster: { lost_after: '12s' }, agents: { farm: { pool: 'farm' } } });
  const tasks = thirty('Survive');
  const gates = tasks.map(() => gate(''));
  lab.script.Survive = async (request) => `${await gates[numberIn(request)]()}${numberIn(request)} by ${request.model}`;
  const submit = async (part, access) =>
    (await caller.batch({ tasks: part, access, concurrency: 30 }, '--detach')).batch_id;
  const onWest = () =>
    lab.requests('Survive').flatMap((request) => (request.model === 'west' ? numberIn(request) : []));

  // Readers fill every slot, and then two of them on west make room for writers.
  const batches = [await submit(tasks.slice(0, 8), 'read')];
  await expect.poll(() => lab.requests('Survive').length).toBe(8);
  batches.push(await submit(tasks.slice(8), 'write'));
  for (const index of onWest().slice(0, 2)) gates[index].open();
  await expect.poll(() => onWest().length).toBe(6);
  const [finished, readers, writers] = [0, 2, 4].map((from) => onWest().slice(from, from + 2));

  await west.host.powerOff();
  for (const held of gates) held.open();
  const { results } = await caller.json(['wait', ...batches]);

  expect(results.map(({ exit_reason, summary }) => [exit_reason, summary])).toEqual(
    tasks.map((_, index) =>
      writers.includes(index)
        ? ['runner_lost', '']
        : ['completed', `${index} by ${finished.includes(index) ? 'west' : 'east'}`],
    ),
  );
  expect(lab.requests('Survive')).toHaveLength(30 + readers.length);
  for (const index of readers) expect(results[index].warnings.join()).toContain(`${west.name} was lost`);
  for (const index of writers) expect(results[index].error).toContain(west.name);
  for (const index of [...readers, ...writers]) {
    expect((await caller.logs(results[index].task_id)).filter(({ type }) => type === 'ended')).toHaveLength(1);
  }
});

test('an address that nobody serves is listed as such, and refused', async () => {
  await west.host.powerOff();
  const billing = async () => (await caller.json(['agents'])).agents.find(({ address }) => address === 'Billing/Main');
  await expect.poll(billing).toMatchObject({ state: 'failed', message: expect.stringContaining('Nobody serves') });
  expect((await caller.one(['ask', 'Billing/Main', 'Anyone?'])).error).toEqual({
    code: 'agent_unavailable',
    message: expect.stringContaining(`Out of touch: ${west.name}. Run \`errand worker --project Billing\``),
  });
});
