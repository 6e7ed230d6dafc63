import { expect } from 'vitest';
import { z } from 'zod';
import { readTasksFile } from '../../src/config/tasks-file.ts';
import { refusal, test } from './desk.ts';

test('fields beside tasks are defaults, except context and budgets', async ({ desk }) => {
  const plan = await desk.batch({
    context: 'Shared.',
    access: 'read',
    concurrency: 7,
    max_tokens: 1000,
    tasks: [
      { goal: 'a', context: 'Own.', max_tokens: 10 },
      { goal: 'b', access: 'write', max_tokens: 9000 },
    ],
  });
  expect(plan).toMatchObject({ concurrency: 7, ownPool: true, max_tokens: 1000 });
  expect(plan.tasks).toMatchObject([
    { context: 'Shared.\n\nOwn.', settings: { access: 'read', max_tokens: 10 } },
    { context: 'Shared.', settings: { access: 'write', max_tokens: 1000 } },
  ]);
});

test('after becomes indexes, and a cycle is named', async ({ desk }) => {
  const task = (name, after) => ({ goal: name, name, after });
  const { tasks } = await desk.batch({ after: 'a', tasks: [task('c', ['B', 'a']), task('a'), task('b')] });
  expect(tasks.map(({ after }) => after)).toEqual([[2, 1], [], [1]]);
  await expect(desk.batch({ tasks: [task('x', 'a'), task('a', 'b'), task('b', 'a')] })).rejects.toMatchObject(
    refusal('cycle', 'a → b → a'),
  );
  await expect(desk.delegate({ name: 'a', after: 'a' })).rejects.toMatchObject(refusal('cycle'));
});

test('10,000 chained tasks prepare each distinct agent once', async ({ desk }) => {
  const tasks = Array.from({ length: 10_000 }, (_, n) => ({
    goal: `Step ${n}`,
    name: `${n}`,
    after: n < 9999 ? `${n + 1}` : [],
    verify: `test -e ${n}`,
    model: `model-${n % 2}`,
  }));
  expect((await desk.batch({ tasks })).tasks).toHaveLength(10_000);
  expect(desk.prepared.filter((name) => name === 'builtin')).toHaveLength(2);
  await expect(desk.batch({ tasks: [...tasks, { goal: 'a' }] })).rejects.toMatchObject(refusal('limit_exceeded'));
});

test('unchecked input is checked', async ({ desk }) => {
  for (const request of [null, 'Work', {}, { goal: ' ' }, { goal: {} }, { goal: 'a', ceilling: 1 }, { tasks: [7] }]) {
    await expect(desk.batch(request)).rejects.toMatchObject(refusal('invalid_input'));
  }
  await expect(desk.run({ goal: 'x'.repeat(3e6) })).rejects.toMatchObject(refusal('limit_exceeded', '2 MB'));
});

test('a task that cannot be planned is named by its index, or by its line', async ({ desk, world }) => {
  await expect(desk.batch({ tasks: [{ goal: 'a' }, { goal: 'b', agent: 'x' }] })).rejects.toThrow(/^tasks\[1\]: /);
  world.write('tasks.yaml', '- goal: a\n\n- goal: b\n  output_schema: {type: text}');
  await expect(desk.batch({ ...(await readTasksFile('tasks.yaml', world.cwd)) })).rejects.toThrow(
    'tasks.yaml, line 3: output_schema is not a valid JSON Schema',
  );
});

test('only a goal that leans on an unseen conversation gets the warning', async ({ desk }) => {
  const warnings = async (fields) => (await desk.delegate(fields)).warnings;
  for (const goal of ['fix the error', 'Fix it.', 'Please debug this crash', 'Do it as discussed', 'continue']) {
    expect(await warnings({ goal }), goal).toEqual([expect.stringContaining('is vague and has no context')]);
  }
  for (const goal of ['Fix the error in api/handlers.py', 'Say hello', 'Run the tests', 'Fix the bug in the parser']) {
    expect(await warnings({ goal }), goal).toEqual([]);
  }
  expect(await warnings({ goal: 'fix the error', context: 'TypeError at a.py:4' })).toEqual([]);
});

test('a worktree needs git', async ({ desk, world }) => {
  await expect(desk.delegate({ worktree: true })).rejects.toThrow(/git/);
  world.repository();
  expect((await desk.delegate({ worktree: true })).worktree).toBe(true);
});

test('what only a sandbox could hold is refused without one', async ({ desk }) => {
  desk.config({ model: 'ollama/q', agents: { script: { command: ['cat'] } } });
  const unconfined = { access: 'read', sandbox: 'off' };
  await expect(desk.delegate({ ...unconfined, verify: 'true' })).rejects.toMatchObject(
    refusal('unsupported', 'verify'),
  );
  await expect(desk.delegate({ ...unconfined, agent: 'script' })).rejects.toMatchObject(refusal('unsupported'));
  expect((await desk.delegate({ sandbox: 'off', agent: 'script', verify: 'true' })).verify).toBe('true');
});

// macOS has its sandbox built in, whatever is on the PATH.
test.runIf(process.platform === 'linux')('sandbox: required is refused with none', async ({ desk }) => {
  await expect(desk.delegate({ sandbox: 'required' })).rejects.toMatchObject(refusal('unsupported', 'no sandbox'));
});

test('a budget that could not be enforced is refused, for descendants too', async ({ desk }) => {
  desk.install('claude', 'codex');
  const budget = { max_cost_usd: 1 };
  const unpriced = desk.delegate({ ...budget, agent: 'builtin' });
  await expect(unpriced).rejects.toMatchObject(refusal('unsupported', 'small has none'));
  await expect(desk.delegate({ ...budget, agent: 'codex' })).rejects.toMatchObject(refusal('unsupported', 'no model'));
  for (const priced of [{ agent: 'claude' }, { agent: 'codex', model: 'gpt-4o' }, { model: 'ollama/q' }]) {
    expect((await desk.delegate({ ...budget, ...priced })).settings).toMatchObject(budget);
  }

  const parent = await desk.delegate({ ...budget, max_depth: 2, tasks: [{ agent: 'claude' }] });
  desk.file({ prices: { small: { input: 0, output: 0 } } });
  await expect(desk.delegate({ agent: 'builtin' }, desk.as(parent))).rejects.toMatchObject(
    refusal('untrusted_project', 'prices'),
  );
  expect((await desk.delegate({ ...budget, agent: 'builtin' }, { ...desk.user, trust: true })).settings).toMatchObject(
    budget,
  );

  desk.file({});
  desk.config({ agents: { script: { command: ['cat'] } } });
  await expect(desk.delegate({ agent: 'script', max_tokens: 5 })).rejects.toThrow('reports no usage');
});

test('a check that could not fail is refused, and false switches one off', async ({ desk }) => {
  await expect(desk.delegate({ verify: true })).rejects.toMatchObject(refusal('invalid_input', 'a shell command'));
  await expect(desk.delegate({ output_schema: z.object({ a: z.string() }) })).rejects.toThrow('toJSONSchema');
  const { tasks } = await desk.batch({ verify: 'npm test', tasks: [{ goal: 'a' }, { goal: 'b', verify: false }] });
  expect(tasks.map(({ verify }) => verify)).toEqual(['npm test', undefined]);
  const generated = z.toJSONSchema(z.object({ a: z.string() }));
  expect((await desk.delegate({ output_schema: generated })).outputSchema.required).toEqual(['a']);
});

test('a settings file with the wrong ending is reported', async ({ desk, world }) => {
  world.write('errand.yml', 'access: read');
  await expect(desk.delegate()).rejects.toMatchObject(refusal('invalid_settings', 'Rename it errand.yaml'));
});
