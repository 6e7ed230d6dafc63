import { expect } from 'vitest';
import { InProcessLauncher } from '../../../src/compose/in-process-launcher.ts';
import { openErrand } from '../../../src/compose/open-errand.ts';
import { delegationTools, libraryTools } from '../../../src/tools/delegation/index.ts';
import { gate } from '../../support/gate.ts';
import { test } from '../../support/test.ts';

const idIn = (result) => JSON.parse(result).results[0].task_id;
const delegates = (args) => ({ tool: 'delegate_task', args });

test('only the tools on offer are made', () => {
  const names = (offer) => delegationTools({}, offer).map(({ name }) => name);
  expect(names({ delegate: true, ask: true })).toEqual(['delegate_task', 'control_task', 'ask_agent', 'list_agents']);
  expect(names({ delegate: true, ask: false })).toEqual(['delegate_task', 'control_task', 'list_agents']);
  expect(names({ delegate: false, ask: false })).toEqual([]);
});

/** `delegate_task` over a real store and a runner in this process. */
async function openTool(world) {
  const { env, cwd } = world;
  const handle = await openErrand({ env, inProcess: (store) => new InProcessLauncher(store, env, { tools: [] }) });
  const delegation = handle.delegationFor({ kind: 'user', cwd, functions: { tools: true, builtinTools: false } });
  const [tool] = libraryTools(delegation);
  const run = async (input, key, signal = new AbortController().signal) =>
    JSON.parse((await tool.run(input, { key, signal })).text);
  return { delegation, run, close: handle.close };
}

test('a call that is run again under its key starts nothing, and a long report can be read on', async ({
  world,
  model,
}) => {
  const { requests } = await model({ 'Be thorough': 'x'.repeat(60_000), 'Be endless': 'y'.repeat(150_000) });
  const { run, close } = await openTool(world);
  try {
    const call = { tasks: [{ goal: 'Be thorough' }] };
    const first = await run(call, 'one');
    expect(first.results[0].summary).toHaveLength(60_000);
    expect(await run(call, 'one')).toEqual(first);
    expect(requests).toHaveLength(1);

    let reply = await run({ goal: 'Be endless' }, 'two');
    let whole = '';
    while (reply.next) {
      reply = await run(reply.next.arguments, 'three');
      whole += reply.results[0].summary;
    }
    expect(whole).toBe('y'.repeat(150_000));
  } finally {
    await close();
  }
});

test('an abort stops what that call started, and nothing else', async ({ world, model }) => {
  const [dropped, kept] = [gate('Too late.'), gate('Kept.')];
  await model({ 'Be dropped': dropped, 'Be kept': kept });
  const { delegation, run, close } = await openTool(world);
  try {
    const abort = new AbortController();
    const calls = [run({ goal: 'Be dropped' }, 'one', abort.signal), run({ goal: 'Be kept' }, 'two')];
    await Promise.all([dropped.reached, kept.reached]);
    abort.abort(new Error('No longer needed'));
    await expect(calls[0]).rejects.toThrow('No longer needed');
    await expect
      .poll(() => delegation.list({ all: true, search: 'dropped' }))
      .toMatchObject([{ exit_reason: 'stopped' }]);
    kept.open();
    expect((await calls[1]).results[0].summary).toBe('Kept.');
  } finally {
    await close();
  }
});

test("a lead answers a blocked child, merges its worktree, and sees only the child's reports", async ({
  world,
  model,
}) => {
  world.repository({ 'README.md': 'Hello\n' });
  const { requests } = await model({
    'Lead the work': [
      delegates({ goal: 'Write the version file', worktree: true, toolsets: ['file'], background: true }),
      ({ results }) => delegates({ action: 'resume', subagent_id: idIn(results[0]), message: 'v2' }),
      ({ results }) => ({ tool: 'control_task', args: { action: 'merge', id: idIn(results[1]) } }),
      'All home.',
    ],
    'Write the version file': [
      'QUESTION: v1 or v2?',
      { tool: 'write_file', args: { path: 'version', content: 'an inner detail' } },
      'Written.',
    ],
  });
  expect((await world.errand(['run', 'Lead the work'])).code).toBe(0);
  const { results } = requests.at(-1);
  expect(results.map((result) => JSON.parse(result).counts)).toEqual([{ blocked: 1 }, { completed: 1 }, { merged: 1 }]);
  expect(results.join()).not.toContain('an inner detail');
  expect(world.read('version')).toBe('an inner detail');
});
