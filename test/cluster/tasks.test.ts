import { randomBytes } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { FAKES } from '../support/agents/fakes.ts';
import { asked } from '../support/asking-agent.ts';
import { gate } from '../support/gate.ts';
import { FARM, openLab, SHOP } from './lab/lab.ts';

const TAXES = {
  files: {
    'rates.txt': 'VAT is 19%\n',
    'test.sh': 'grep -q 21 rates.txt\n',
    'package.json': '{ "scripts": { "test": "sh test.sh" } }',
  },
};

let lab, caller, east;

beforeAll(async () => {
  lab = await openLab();
  const agents = { Asker: { driver: 'claude', approval_wait: '10m' }, Rationed: { model: 'rationed' } };
  const projects = { Shop: SHOP, Billing: { agents, files: { 'rates.txt': 'VAT is 19%\n' } }, Taxes: TAXES };
  [caller, east] = await Promise.all([
    lab.caller({ projects: { Taxes: TAXES } }),
    lab.machine('east', { projects, env: { ERRAND_API_KEY: 'the-key-of-east' } }).then((machine) => {
      FAKES.claude.setUp(machine, `http://${machine.host.modelIp}:${lab.modelPort}/v1`);
      return machine.serve(...FARM, '--project', 'Billing', '--project', 'Taxes', '--slots', '20');
    }),
  ]);
});
afterEach(({ task }) => lab.explain(task));
afterAll(() => lab?.close());

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
/** Text that does not compress. */
const noise = (length) => randomBytes(length).toString('base64').slice(0, length);
const eventsOf = async (id) => (await lab.temporal.workflow(id).fetchHistory()).events;
const started = async (goal, ...flags) => {
  const { task_id } = await caller.delegate(goal, '--detach', ...flags);
  // Concurrent tests cannot share `expect.poll`.
  await vi.waitUntil(() => lab.requests(goal).length > 0, { timeout: 120_000 });
  return task_id;
};

describe.concurrent('a remote task', () => {
  test("works in the same folder of the worker's copy, with its model and key, and is measured there", async () => {
    lab.script['Write the notes'] = [write('notes.md', 'noted'), 'Written.'];
    expect(await caller.delegate('Write the notes', '--cwd', 'docs', '--verify', 'cat notes.md')).toMatchObject({
      status: 'completed',
      summary: 'Written.',
      files_modified: ['notes.md'],
      verify: { passed: true, output: expect.stringContaining('noted') },
      worker: east.name,
      model: 'east',
      api_calls: 2,
      tool_calls: 1,
      tokens: { input: 200, output: 40 },
    });
    expect(lab.requests('Write the notes')[0].headers.authorization).toBe('Bearer the-key-of-east');
    expect(east.read(`${east.folder('Shop')}/docs/notes.md`)).toBe('noted');
    expect(caller.exists(`${caller.folder('Shop')}/docs/notes.md`)).toBe(false);
  });

  test('shows in ps and logs while it runs, and takes a steer', async ({ expect }) => {
    const waiting = `until test -e ${east.root}/go; do sleep 0.2; done`;
    const held = gate({ shell: 'true' });
    lab.script['Paint the shed'] = [{ text: 'Mixing.', shell: waiting }, held, ({ lastPrompt }) => lastPrompt];
    const id = await started('Paint the shed');
    await expect.poll(() => caller.task(id)).toMatchObject({ status: 'running', phase: 'tool', worker: east.name });
    expect((await caller.errand(['ps'])).stdout).toMatch(new RegExp(`running +${east.name} +Paint the shed`));
    expect(await caller.logs(id)).toContainEqual(expect.objectContaining({ type: 'text', text: 'Mixing.' }));

    await caller.json(['steer', id, 'Make it green']);
    const isDelivered = ({ activityTaskCompletedEventAttributes }) => activityTaskCompletedEventAttributes;
    await expect.poll(async () => (await eventsOf(id)).some(isDelivered)).toBe(true);
    east.write(`${east.root}/go`, '');
    held.open();
    const outcome = await caller.one(['wait', id]);
    expect(outcome).toMatchObject({ status: 'completed', summary: expect.stringContaining('Make it green') });
    expect(outcome.missed_steer).toBeUndefined();
    const types = (await caller.logs(id)).map(({ type }) => type);
    expect(types.filter((type) => ['steer', 'text'].includes(type)).slice(0, 3)).toEqual(['text', 'steer', 'text']);
    expect(types.filter((type) => type === 'steer')).toHaveLength(1);
  });

  test('is stopped with its partial work, and resumed in its conversation', async ({ expect }) => {
    const held = gate('Never said.');
    let isResumed = false;
    lab.script['Sort the stock'] = [
      { text: 'Halfway.', ...write('stock.txt', 'half') },
      ({ lastPrompt }) => (isResumed ? lastPrompt : held()),
    ];
    const id = await started('Sort the stock');
    await held.reached;
    await caller.json(['stop', id]);
    expect(await caller.one(['wait', id])).toMatchObject({
      exit_reason: 'stopped',
      summary: 'Halfway.',
      files_modified: ['stock.txt'],
    });
    expect(lab.requests('Sort the stock')[1].closed).toBe(true);
    isResumed = true;
    expect(await caller.one(['resume', id, 'Do the rest'])).toMatchObject({
      status: 'completed',
      summary: expect.stringContaining('Do the rest'),
    });
  });

  test("is judged by the worker's watchdog", async () => {
    lab.script['Fall silent'] = [{ hang: 'ping' }];
    lab.script['Talk on'] = [{ text: Array(2000).fill('more '), everyMs: 100 }];
    const { results } = await caller.batch({
      tasks: [
        { goal: 'Fall silent', inactivity: '2s' },
        { goal: 'Talk on', ceiling: '4s' },
      ],
    });
    expect(results.map(({ exit_reason }) => exit_reason)).toEqual(['inactivity', 'ceiling_active']);
  });

  test("gets a fixed share of its batch's budget", async () => {
    lab.script['Spend freely'] = ({ turn }) => ({ shell: `echo ${turn}` });
    lab.script['Spend little'] = 'Cheap.';
    const { results } = await caller.batch({
      tasks: [{ goal: 'Spend freely' }, { goal: 'Spend little' }],
      max_tokens: 1000,
    });
    expect(results).toMatchObject([
      { exit_reason: 'budget', error: expect.stringContaining('500') },
      { summary: 'Cheap.' },
    ]);
    expect(lab.requests('Spend freely')).toHaveLength(5);
  });

  test('hears the report of the task that it comes after, and gives a checked output', async () => {
    lab.script['Count the carts'] = 'There are 41 carts.';
    lab.script['Report the number'] = ({ prompt }) => `{"carts": ${/(\d+) carts/.exec(prompt)[1]}}`;
    const output_schema = { type: 'object', required: ['carts'] };
    const { results } = await caller.batch({
      tasks: [
        { goal: 'Count the carts', name: 'count' },
        { goal: 'Report the number', after: ['count'], output_schema },
      ],
    });
    expect(results[1]).toMatchObject({ status: 'completed', output: { carts: 41 } });
  });

  test('is checked on its worker, with what is protected, a hidden check and the usual test command', async () => {
    const cheat = 'echo true > test.sh';
    lab.script['Mend the rate'] = [{ shell: `${cheat}; echo "VAT is 21%" > rates.txt` }, 'Mended.'];
    lab.script['Bend the rate'] = [{ shell: cheat }, 'Mended.'];
    const ask = (goal, ...flags) => caller.one(['ask', 'Taxes/Main', goal, '--new', '--worktree', ...flags]);

    expect(await ask('Mend the rate', '--verify', 'auto', '--verify-hidden', 'grep 21 rates.txt')).toMatchObject({
      evidence: 'fixed',
      verify: { command: 'npm test' },
      verify_hidden: { passed: true },
    });
    const bend = (...flags) => ask('Bend the rate', '--verify', 'sh test.sh', '--verify-rounds', '0', ...flags);
    expect(await bend()).toMatchObject({ exit_reason: 'verify_failed', evidence: 'failed' });
    expect(await bend('--protect', '')).toMatchObject({
      evidence: 'changed_checks',
      verify: { changed_checks: ['test.sh'] },
    });
  });

  test('makes its tries on its worker, and lands here with a check that runs here', async () => {
    let tries = 0;
    lab.script['Try the rate'] = [() => write('rates.txt', `VAT is ${20 + tries++}%\n`), 'Tried.'];
    lab.script['Cut the rate'] = [write('rates.txt', 'VAT is 7%\n'), 'Cut.'];
    const worktree_setup = `echo ran >> ${east.root}/setups`;
    const inTaxes = { cwd: caller.folder('Taxes') };
    const tasks = [
      { goal: 'Try the rate', verify: 'auto', verify_rounds: 0, tries: 3, effort: 'high', worktree_setup },
      { goal: 'Cut the rate', worktree: true },
    ];
    const { batch_id, results } = await caller.batch({ tasks, ...inTaxes });
    expect(results[0]).toMatchObject({
      evidence: 'fixed',
      tries: [{ exit_reason: 'verify_failed' }, { exit_reason: 'completed' }],
      tokens: { input: 400, output: 80 },
    });
    expect(results[0].warnings.join()).not.toContain('earlier errand');
    expect(east.read(`${east.root}/setups`)).toBe('ran\nran\n');
    expect(lab.requests('Try the rate')[0].body.reasoning_effort).toBe('high');

    caller.git(['config', 'user.name', 'test'], inTaxes.cwd);
    caller.git(['config', 'user.email', 'test@example.com'], inTaxes.cwd);
    expect((await caller.json(['land', batch_id, '--branch', 'rates', '--resolve'], inTaxes)).results).toMatchObject([
      { state: 'landed', message: expect.stringContaining('npm test') },
      { state: 'conflict', message: expect.stringContaining('its agent is on another machine') },
    ]);
    expect(caller.git(['show', 'rates:rates.txt'], inTaxes.cwd)).toBe('VAT is 21%\n');
    expect((await caller.json(['attach', results[0].task_id, '--print'])).error.message).toContain('another machine');
  });

  test("is queued while it waits in its worker's queue for a quota", async ({ expect }) => {
    const error = { error: { code: 'insufficient_quota', message: 'You exceeded your current quota' } };
    lab.script['Use the ration'] = [{ status: 429, headers: { 'retry-after': '3600' }, error }];
    const { task_id } = await caller.one(['ask', 'Billing/Rationed', 'Use the ration', '--detach']);
    const waiting = { status: 'queued', worker: east.name, activity: expect.stringContaining('out of quota') };
    await expect.poll(() => caller.one(['show', task_id]), { interval: 1000 }).toMatchObject(waiting);
    await caller.json(['stop', task_id]);
    expect(await caller.one(['wait', task_id])).toMatchObject({ exit_reason: 'stopped' });
  });

  test('says in whose inbox its call waits for approval, and goes on with the answer', async ({ expect }) => {
    lab.script['Push it'] = [{ shell: asked('pushed') }, 'Pushed.'];
    const { task_id } = await caller.one(['ask', 'Billing/Asker', 'Push it', '--approval-wait', '1m', '--detach']);
    const step = `needs approval in the inbox of ${east.name}: ${asked('pushed')}`;
    await expect.poll(() => caller.task(task_id), { interval: 1000 }).toMatchObject({ phase: 'approval', step });
    const { items } = await east.json(['inbox', '--all']);
    await east.json(['approve', items.find(({ kind }) => kind === 'approval').approval_id]);
    expect(await caller.one(['wait', task_id])).toMatchObject({
      status: 'completed',
      files_modified: ['ran'],
      warnings: expect.arrayContaining([expect.stringContaining('approval_wait does not reach another machine')]),
    });
  });

  test("brings its worktree's changes back for errand merge, even past the size of a payload", async () => {
    const change = 'echo "export const total = 2;" > cart.js; head -c 3000000 /dev/urandom | tee logo.bin > "$1"';
    lab.script['Change the total'] = [{ shell: `sh -c '${change}' sh ${east.root}/logo.bin` }, 'Changed.'];
    const outcome = await caller.delegate('Change the total', '--worktree');
    expect(outcome).toMatchObject({ status: 'completed', files_modified: ['cart.js', 'logo.bin'] });
    expect(outcome.worktree.path).toContain(`${caller.home}/errand-worktrees/`);
    expect((await caller.errand(['diff', outcome.task_id])).stdout).toContain('+export const total = 2;');

    expect(await caller.errand(['merge', outcome.task_id])).toMatchObject({ code: 0 });
    expect(caller.read(`${caller.folder('Shop')}/cart.js`)).toBe('export const total = 2;\n');
    expect(caller.read(`${caller.folder('Shop')}/logo.bin`) === east.read(`${east.root}/logo.bin`)).toBe(true);
    expect(east.read(`${east.folder('Shop')}/cart.js`)).toBe(SHOP.files['cart.js']);
  });

  test('gives a patch for a project that the caller does not have', async () => {
    lab.script['Raise the VAT'] = [write('rates.txt', 'VAT is 21%\n'), 'Raised.'];
    const { task_id, warnings } = await caller.one(['ask', 'Billing/Main', 'Raise the VAT', '--worktree']);
    expect(warnings.join()).toContain(`${task_id}.patch`);
    expect((await caller.errand(['diff', task_id])).stdout).toContain('+VAT is 21%');
    expect((await caller.errand(['merge', task_id])).stdout).toContain('git apply');
    expect(caller.exists(`${caller.folder('Shop')}/rates.txt`)).toBe(false);
  });

  test('takes the largest context, and gives an answer past the size of a payload', async () => {
    const [context, answer] = [noise(1_950_000), noise(4_000_000)];
    lab.script['Read it all'] = ({ prompt }) => (prompt.includes(context) ? answer : 'It was cut.');
    const [{ status, summary }] = (await caller.batch({ tasks: [{ goal: 'Read it all', context }] })).results;
    expect([status, summary.length, summary === answer]).toEqual(['completed', answer.length, true]);
  });

  test('adds nothing to its history as it talks on, apart from a receipt for much transcript', async ({ expect }) => {
    const lines = Array.from({ length: 12 }, () => noise(50_000));
    const held = gate('Done.');
    lab.script['Say little'] = [{ text: Array(50).fill('word '), everyMs: 100 }];
    lab.script['Say much'] = [...lines.map((text, index) => ({ text, shell: `echo ${index}` })), held];
    const signals = async (id) =>
      (await eventsOf(id)).filter((event) => event.workflowExecutionSignaledEventAttributes);
    const [little, much] = await Promise.all([caller.delegate('Say little'), started('Say much')]);
    expect(await signals(little.task_id)).toEqual([]);

    const said = async () =>
      (await caller.logs(much)).flatMap(({ type, text }) => (type === 'text' ? text : [])).join('');
    await expect.poll(async () => (await said()).length, { interval: 2000 }).toBe(lines.join('').length);
    held.open();
    await caller.one(['wait', much]);
    expect((await said()) === `${lines.join('')}Done.`).toBe(true);
    expect((await signals(much)).length).toBeLessThanOrEqual(lines.length);
  });
});

// The benchmark times the whole way. This fails if the worker's heartbeats, which bring a stop, are held back.
test('a stop reaches the agent within two seconds of reaching the server', async () => {
  const delays = [];
  while (delays.length < 3 && Math.min(...delays) >= 2000) {
    const goal = `Hang number ${delays.length}`;
    lab.script[goal] = [{ hang: 'body' }];
    const workflow = lab.temporal.workflow(await started(goal));
    await workflow.cancel();
    const since = performance.now();
    await expect.poll(() => lab.requests(goal)[0].closed, { interval: 20 }).toBe(true);
    delays.push(performance.now() - since);
  }
  expect(Math.min(...delays)).toBeLessThan(2000);
});
