import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { KEYS, WIRES } from '../drivers/builtin/harness.ts';
import { test } from '../support/test.ts';

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
const goals = (count) => Array.from({ length: count }, (_, index) => ({ goal: `Job ${index}` }));
const batchOf = (batch) => [['delegate', '--tasks', '-', '--json'], { input: JSON.stringify(batch) }];
const keysIn = (requests) => [...new Set(JSON.stringify(requests).match(/dummy-\w+/g))];

describe.each(WIRES)('over $dialect', ({ dialect, model: name, keyVariable }) => {
  /** Starts the scripted model as this provider, on a machine that has every provider's key. */
  async function provider({ world, model }, script) {
    const server = await model(script);
    Object.assign(world.env, KEYS, { ERRAND_MODEL: name, ERRAND_BASE_URL: server.url });
    return server;
  }

  test('five tasks run three at a time, and are reported in input order', async ({ world, model }) => {
    const waiting = [];
    const atOnce = [];
    const answer = ({ prompt }) =>
      new Promise((resolve) => atOnce.push(waiting.push(() => resolve(`Done: ${/Job \d/.exec(prompt)}`))));
    await provider({ world, model }, answer);
    const { done } = world.start(...batchOf({ tasks: goals(5) }));
    for (const left of [3, 3, 3, 2, 1]) {
      await expect.poll(() => waiting.length).toBeGreaterThanOrEqual(left);
      waiting.pop()();
    }
    const { code, json } = await done;
    expect(code).toBe(0);
    expect(json.results.map(({ summary }) => summary)).toEqual(goals(5).map(({ goal }) => `Done: ${goal}`));
    expect(Math.max(...atOnce)).toBe(3);
  });

  test('each task of a mixed batch gets its own truthful outcome', async ({ world, model }) => {
    const elsewhere = await model(['From elsewhere']);
    const project = world.repository({ 'api/handlers.py': 'broken' }, join(world.home, 'myproject'));
    world.write('sub/notes.txt', 'in the subfolder');
    const cases = {
      Succeed: {
        script: [write('a.txt', 'x'), 'Did: wrote a.txt'],
        outcome: {
          status: 'completed',
          files_modified: ['a.txt'],
          api_calls: 2,
          tool_calls: 1,
          tokens: { input: 200, output: 40 },
        },
      },
      Fail: {
        script: [{ status: 400, error: 'No such parameter' }],
        outcome: { exit_reason: 'provider_error', error: expect.stringContaining('No such parameter') },
      },
      Hang: { task: { inactivity: '1s' }, script: [{ hang: 'ping' }], outcome: { exit_reason: 'inactivity' } },
      'Break off': { script: [{ text: 'Half', cut: 'clean' }], outcome: { exit_reason: 'provider_error' } },
      'Say nothing': { script: [''], outcome: { exit_reason: 'no_answer' } },
      'Never finish': {
        task: { max_iterations: 2 },
        script: ({ tools }) => (tools.length > 0 ? { tool: 'read_file', args: { path: 'sub' } } : 'Got halfway'),
        outcome: { exit_reason: 'max_iterations', summary: 'Got halfway' },
      },
      Boast: {
        script: ['I edited a.ts and ran the tests.'],
        outcome: {
          files_modified: [],
          tool_calls: 0,
          warnings: expect.arrayContaining([expect.stringContaining('does not match')]),
        },
      },
      'Read nearby': {
        task: { cwd: 'sub' },
        script: [{ tool: 'read_file', args: { path: 'notes.txt' } }, ({ results }) => results[0]],
        outcome: { summary: expect.stringContaining('in the subfolder') },
      },
      'Go elsewhere': {
        task: { model: 'other', base_url: elsewhere.url, api_key_env: 'OTHER_KEY' },
        outcome: { summary: 'From elsewhere', model: 'other' },
      },
      Overrun: {
        task: { ceiling: '5s' },
        script: [
          { text: 'Wrote it.', ...write('out.md', 'x') },
          { think: Array(2000).fill('hm'), everyMs: 50 },
        ],
        outcome: { exit_reason: 'ceiling_active', summary: 'Wrote it.', files_modified: ['out.md'] },
      },
      'Fix the TypeError in api/handlers.py': {
        task: { context: `The project is in ${project}` },
        script: [write('api/handlers.py', 'fixed'), 'Fixed'],
        outcome: { status: 'completed', files_modified: ['api/handlers.py'] },
      },
      'Print the variables': {
        script: [{ shell: `echo "keys: [$GITHUB_TOKEN$${keyVariable}]"` }, ({ results }) => results[0]],
        outcome: { summary: expect.stringContaining('keys: []') },
      },
    };
    const entries = Object.entries(cases);
    const server = await provider(
      { world, model },
      Object.fromEntries(entries.map(([goal, { script }]) => [goal, script])),
    );
    Object.assign(world.env, { OTHER_KEY: 'dummy-OTHER_KEY', GITHUB_TOKEN: 'dummy-GITHUB_TOKEN' });

    const tasks = entries.map(([goal, { task }]) => ({ goal, ...task }));
    const { code, json } = await world.errand(...batchOf({ tasks, concurrency: tasks.length }));

    expect(json.results).toMatchObject(entries.map(([, { outcome }]) => outcome));
    expect(code).toBe(1);
    expect(world.read(join(project, 'api/handlers.py'))).toBe('fixed');
    expect(new Set(server.requests.map((request) => request.dialect))).toEqual(new Set([dialect]));
    expect(keysIn(server.requests)).toEqual([KEYS[keyVariable]]);
    expect(keysIn(elsewhere.requests)).toEqual(['dummy-OTHER_KEY']);
  });

  test('a question blocks, and a resume with the answer completes', async ({ world, model }) => {
    const server = await provider({ world, model }, [
      { think: 'Hmm', ...write('a.txt', 'x') },
      'QUESTION: v1 or v2?',
      'Used v2',
    ]);
    const asked = await world.errand(['delegate', 'Upgrade the client', '--json']);
    expect(asked).toMatchObject({ code: 1, json: { results: [{ status: 'blocked', exit_reason: 'needs_input' }] } });

    const resumed = await world.errand(['resume', asked.json.results[0].task_id, 'v2', '--json']);
    expect(resumed).toMatchObject({ code: 0, json: { results: [{ summary: 'Used v2', tool_calls: 0 }] } });
    expect(server.requests[2]).toMatchObject({
      prompt: 'Upgrade the client',
      lastPrompt: 'v2',
      results: server.requests[1].results,
    });
  });

  test('a lead may send tasks as a string or one object, and is shown the shape for broken JSON', async ({
    world,
    model,
  }) => {
    const sloppy = [JSON.stringify([{ goal: 'Job 0' }]), { goal: 'Job 1' }, '[{"goal": "Job 2"'];
    const calls = sloppy.map((tasks) => ({ tool: 'delegate_task', args: { tasks } }));
    const child = [
      { text: 'Thinking aloud', tool: 'read_file', args: { path: '.' } },
      ({ prompt }) => `Report on ${prompt}`,
    ];
    const server = await provider({ world, model }, { Lead: [{ calls }, 'Combined'], Job: child });

    const { code, json } = await world.errand(['run', 'Lead the work', '--json']);
    expect(json.results).toMatchObject([{ summary: 'Combined', descendants: { counts: { completed: 2 } } }]);
    expect(code).toBe(0);
    const { results } = server.requests.at(-1);
    expect(results).toEqual(
      [/Report on Job 0/, /Report on Job 1/, /\[\{"goal":/].map((text) => expect.stringMatching(text)),
    );
    expect(results.join()).not.toContain('Thinking aloud');
  });

  test('Ctrl-C stops the three that run, and the two in the queue never start', async ({ world, model }) => {
    const { requests } = await provider({ world, model }, [{ hang: 'body' }]);
    const { child, done } = world.start(...batchOf({ tasks: goals(5) }));
    await expect.poll(() => requests).toHaveLength(3);
    child.kill('SIGINT');

    const { code, json } = await done;
    expect(code).toBe(130);
    expect(json.results.map(({ exit_reason }) => exit_reason)).toEqual(Array(5).fill('stopped'));
    await expect.poll(() => requests.map(({ closed }) => closed)).toEqual([true, true, true]);
  });
});

test('what cannot start is refused before any model hears of it', async ({ world, model }) => {
  const { requests } = await model(['Unused']);
  const project = world.repository({}, join(world.home, 'myproject'));
  world.repository();
  const refusals = [
    [{ cwd: 'no/such/folder' }, /no\/such\/folder/],
    [{ agent: 'nobody' }, /no agent named "nobody".*leave `agent` out/],
    [{ model: 'anthropic/claude-sonnet-4-5' }, /ANTHROPIC_API_KEY is not set/],
    [{ context: `The project is in ${project}` }, /cwd/],
  ];
  for (const [fields, message] of refusals) {
    const { code, json } = await world.errand(...batchOf({ tasks: [{ goal: 'Job 0' }, { goal: 'Job 1', ...fields }] }));
    expect({ code, message: json.error?.message }).toEqual({ code: 2, message: expect.stringMatching(message) });
  }
  expect(requests).toEqual([]);
});
