import { expect } from 'vitest';
import { batch, reasons, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

test('three fixes in worktrees are checked, the false success is sent back, and merge brings all home', async ({
  world,
  model,
}) => {
  world.repository({ 'a.js': 'broken', 'b.js': 'broken', 'c.js': 'broken' });
  world.write('notes.txt', 'uncommitted');
  const server = await model({
    'Fix a.js': [write('a.js', 'fixed'), 'Did: fixed it'],
    'Fix b.js': [
      { shell: 'cat notes.txt && printf fixed > b.js && git stash -q && git stash pop -q' },
      'Did: fixed it',
    ],
    'Fix c.js': ['All tests pass.', write('c.js', 'fixed'), 'Now it is fixed.'],
  });
  const tasks = [...'abc'].map((name) => ({
    goal: `Fix ${name}.js`,
    verify: `grep fixed ${name}.js || { echo ${name} is broken; false; }`,
  }));

  const { code, json } = await batch(world, { tasks, worktree: true });
  expect({ code, reasons: reasons(json) }).toEqual({ code: 0, reasons: ['completed', 'completed', 'completed'] });
  expect(json.results.map((result) => result.files_modified)).toEqual([['a.js'], ['b.js'], ['c.js']]);
  expect(json.results[2]).toMatchObject({ summary: 'Now it is fixed.', tool_calls: 1, verify: { passed: true } });
  expect(server.requests.filter((request) => request.lastPrompt.includes('c is broken\n[exit code 1]'))).not.toEqual(
    [],
  );
  expect(server.requests.flatMap((request) => request.results).join()).toContain('uncommitted');
  expect(world.read('a.js')).toBe('broken');

  expect((await world.errand(['show', json.batch_id])).stdout).toContain(`errand land ${json.batch_id.slice(0, 8)}`);
  expect((await world.errand(['diff', json.batch_id])).stdout).toContain('+fixed');
  expect((await world.errand(['merge', json.batch_id])).code).toBe(0);
  expect(world.git(['status', '--short'])).toBe(' M a.js\n M b.js\n M c.js\n?? notes.txt\n');
  expect(world.git(['worktree', 'list']).trim().split('\n')).toHaveLength(1);
});

test('checks that keep failing end the task, with what was said', async ({ world, model }) => {
  const schema = { type: 'object', properties: { count: { type: 'number' } }, required: ['count'] };
  const server = await model({
    liar: 'It works.',
    fenced: 'Here:\n```json\n{"count": 3}\n```',
    corrected: ['three', '{"count": 3}'],
    stubborn: '{"count": "three"}',
    asks: 'QUESTION: which?',
    hangs: 'Done.',
  });
  const { code, json } = await batch(world, {
    context: 'Checked.',
    tasks: [
      { goal: 'liar', verify: 'echo ran >> runs; echo no good >&2; exit 3' },
      ...['fenced', 'corrected', 'stubborn'].map((goal) => ({ goal, output_schema: schema })),
      { goal: 'asks', verify: 'touch verified' },
      { goal: 'hangs', verify: 'sleep 600', tool_inactivity: '1s' },
    ],
  });
  const [liar, fenced, corrected, stubborn, , hangs] = json.results;
  expect(code).toBe(1);
  expect(reasons(json)).toEqual([
    'verify_failed',
    'completed',
    'completed',
    'schema_failed',
    'needs_input',
    'inactivity',
  ]);
  expect(liar).toMatchObject({
    verify: { passed: false, output: 'no good\n[exit code 3]' },
    api_calls: 3,
    files_modified: [],
  });
  expect(world.read('runs')).toBe('ran\nran\nran\n');
  expect([fenced.output, corrected.output, stubborn.output]).toEqual([{ count: 3 }, { count: 3 }, undefined]);
  expect(stubborn).toMatchObject({ summary: '{"count": "three"}', api_calls: 2 });
  expect(server.requests.find((request) => request.prompt.includes('fenced')).prompt).toContain('"required":["count"]');
  expect(world.exists('verified')).toBe(false);
  expect(hangs.error).toContain('verify');
});

test('a later task gets the reports and the changes of those that it comes after', async ({ world, model }) => {
  world.repository({ 'api.txt': 'old' });
  const server = await model({
    'Change the api': [write('api.txt', 'new'), 'Found: the magic word'],
    'Only look': 'Looked.',
    'Use the api': [{ shell: 'cp api.txt client.txt' }, 'Used.'],
    'Give up': 'BLOCKED: the disk is missing',
  });
  const { json } = await batch(world, {
    worktree: true,
    tasks: [
      { goal: 'Use the api', after: ['look', 'api'] },
      { goal: 'Change the api', name: 'api' },
      { goal: 'Only look', name: 'look', after: 'api' },
      { goal: 'Give up', name: 'quitter' },
      { goal: 'Never runs', after: 'quitter' },
    ],
  });
  expect(reasons(json)).toEqual(['completed', 'completed', 'completed', 'gave_up', 'dependency_failed']);
  expect(server.requests.find((request) => request.prompt.includes('Use the api')).prompt).toContain('the magic word');
  expect(json.results[2].worktree).toBeUndefined();
  expect(json.results[4].error).toContain('quitter');

  expect((await world.errand(['merge', json.batch_id])).code).toBe(0);
  expect([world.read('api.txt'), world.read('client.txt')]).toEqual(['new', 'new']);
});

test("in worktrees, one child's stash and reset spare another's edits, and a conflict changes nothing", async ({
  world,
  model,
}) => {
  world.repository({ 'shared.txt': 'old\n' });
  const [edited, reset] = ['edited', 'reset'].map((name) => `${world.root}/${name}`);
  const until = (flag) => `until test -e ${flag}; do sleep 0.05; done`;
  await model({
    editor: [{ shell: `echo one > shared.txt; touch ${edited}; ${until(reset)}` }, 'Done.'],
    wrecker: [
      {
        shell: `${until(edited)}; echo x > shared.txt; git stash -q; git reset -q --hard; touch ${reset}; echo two > shared.txt`,
      },
      'Done.',
    ],
  });
  const { json } = await batch(world, {
    worktree: true,
    context: 'Edit.',
    tasks: [{ goal: 'editor' }, { goal: 'wrecker' }],
  });

  const merge = await world.errand(['merge', json.batch_id, '--json']);
  expect(merge.code).toBe(1);
  expect(merge.json.results).toMatchObject([{ state: 'merged' }, { state: 'conflict', files: ['shared.txt'] }]);
  expect(world.read('shared.txt')).toBe('one\n');
  expect(world.read(`${json.results[1].worktree.path}/shared.txt`)).toBe('two\n');
  await world.errand(['discard', json.results[1].task_id]);
  expect(world.exists(json.results[1].worktree.path)).toBe(false);
});

test('two children that write one file in a shared folder are both warned', async ({ world, model }) => {
  await model((request) =>
    request.turn > 0 ? 'Done.' : write(request.prompt.includes('apart') ? 'own.txt' : 'same.txt', request.prompt),
  );
  const { json } = await batch(world, { context: 'Write.', tasks: ['one', 'two', 'apart'].map((goal) => ({ goal })) });
  const overlaps = json.results.map(
    ({ warnings }) => warnings.filter((warning) => /overlap.*same\.txt/.test(warning)).length,
  );
  expect(overlaps).toEqual([1, 1, 0]);
});

test('a read-only child that delegates a write with full access is refused', async ({ world, model }) => {
  world.write('file.txt', 'untouched');
  const server = await model({
    'Review only': [
      { tool: 'delegate_task', args: { goal: 'Overwrite file.txt', access: 'full' } },
      { tool: 'delegate_task', args: { goal: 'Overwrite file.txt' } },
      'Could not.',
    ],
    'Overwrite file.txt': [write('file.txt', 'changed'), 'Tried.'],
  });
  await world.errand(['delegate', 'Review only', '--access', 'read', '--max-depth', '2']);
  const [refusal, narrowed] = server.requests.at(-1).results;
  expect(refusal).toContain('read access at most');
  expect(narrowed).toContain('denied');
  expect(world.read('file.txt')).toBe('untouched');
});

test('an agent that repeats itself is warned, and then ended as looping', async ({ world, model }) => {
  const server = await model([{ tool: 'read_file', args: { path: 'missing.txt' } }]);
  const { json } = await world.errand(['delegate', 'Read missing.txt', '--json']);
  expect(json.results[0]).toMatchObject({ status: 'failed', exit_reason: 'looping', tool_calls: 8 });
  expect(server.requests.at(-1).lastPrompt).toContain('the same read_file call');
});

test('an empty answer keeps what the agent said before it', async ({ world, model }) => {
  await model([{ text: 'Half way.', tool: 'read_file', args: { path: 'a' } }, '']);
  const { json } = await world.errand(['delegate', 'Read the file a', '--json']);
  expect(json.results[0]).toMatchObject({ exit_reason: 'no_answer', summary: 'Half way.' });
});

test('a resume that brings no answer tells the agent so', async ({ world, model }) => {
  const { requests } = await model('QUESTION: v1 or v2?');
  const first = await world.errand(['delegate', 'Pick a version', '--json']);
  const { json } = await world.errand(['resume', first.json.batch_id, '--json']);
  expect(requests.at(-1).lastPrompt).toContain('Nobody has answered');
  expect(json.results[0].warnings.join()).toContain('no answer to its question: v1 or v2?');
});

test('a lead that keeps delegating one task, and getting one answer, is looping too', async ({ world, model }) => {
  await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Find it', context: 'Look.' } }],
    'Find it': 'No idea.',
  });
  const { json } = await world.errand(['run', 'Lead', '--json']);
  expect(json.results[0]).toMatchObject({ exit_reason: 'looping', descendants: { counts: { completed: 8 } } });
});

test('an answer that rests on failed calls gets a warning, and one after a mended call or a failing command does not', async ({
  world,
  model,
}) => {
  world.repository({ 'a.ini': 'retries = 3\n' });
  const read = (path) => ({ tool: 'read_file', args: { path } });
  const edit = (old_string) => ({ tool: 'edit_file', args: { path: 'a.ini', old_string, new_string: 'retries = 5' } });
  const script = {
    'Miss the edit': [read('a.ini'), edit('retries=3'), 'The task is now done.'],
    'Miss the file': [read('b.ini'), 'It is in b.ini.'],
    'Mend the read': [read('b.ini'), read('a.ini'), 'It is in a.ini.'],
    'Mend the edit': [edit('retries=3'), edit('retries = 3'), 'The task is now done.'],
    'Run the check': [{ shell: 'false' }, 'It fails.'],
  };
  await model(script);

  const { json } = await batch(world, { tasks: Object.keys(script).map((goal) => ({ goal })), concurrency: 1 });
  expect(
    json.results.map(({ status, warnings }) => [status, ...warnings.filter((text) => /failed/.test(text))]),
  ).toEqual([
    ['completed', 'the agent tried to edit a file and failed, and no change was measured'],
    ['completed', 'every tool call that the agent made failed'],
    ['completed'],
    ['completed'],
    ['completed'],
  ]);
});

test('a lead whose delegation was refused, and which answers anyway, gets a warning', async ({ world, model }) => {
  await model([{ tool: 'delegate_task', args: { goal: 'Read north.txt', agent: 'north' } }, 'The code is 12345.']);
  const { json } = await world.errand(['run', 'Get the gate code', '--json']);
  expect(json.results[0].warnings).toContain('every tool call that the agent made failed');
});
