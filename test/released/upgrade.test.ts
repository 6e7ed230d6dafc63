// Work that a released build stored must stay usable once the current build is installed in its place.
import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { searchHistory } from '../../src/store/task-lists.ts';
import { allQuiet, appears, kill, killRunner, runnerOf, until } from '../recovery/support.ts';
import { storeOf } from '../store/support.ts';
import { lines } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';
import { RELEASED_COMMITS, releaseFolder } from './releases.ts';

const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
/** Answers with everything that the model was sent, which shows what the conversation remembers. */
const recite = ({ body }) => JSON.stringify(body.messages.filter(({ role }) => role !== 'system'));
/** Signs a ledger, so that a repeat would show, and then runs until the test writes the file `go`. */
const LONG_COMMAND = { shell: `echo ran >> ledger; ${until('go')}` };

/** Installs a release in the world. `upgrade` replaces its files with the current build's, as npm would. */
function install(world, commit) {
  const folder = join(world.root, 'installed');
  const cli = join(folder, 'dist/cli.js');
  function copyFrom(source) {
    rmSync(folder, { recursive: true, force: true });
    for (const name of ['dist', 'package.json']) cpSync(join(source, name), join(folder, name), { recursive: true });
    symlinkSync(join(source, 'node_modules'), join(folder, 'node_modules'));
  }
  async function errand(...args) {
    const { json, stderr } = await world.errand([...args, '--json'], { cli });
    expect(json, stderr).toBeDefined();
    expect(json.error).toBeUndefined();
    return json;
  }
  copyFrom(releaseFolder(commit));
  return {
    cli,
    errand,
    result: async (...args) => (await errand(...args)).results[0],
    upgrade: () => copyFrom(ROOT),
  };
}

async function expectOneEnding(world, cli, taskId) {
  const { stdout } = await world.errand(['logs', taskId, '--json'], { cli });
  const entries = stdout.trim().split('\n');
  expect(entries.filter((line) => JSON.parse(line).type === 'ended')).toHaveLength(1);
  expect(lines(world, 'ledger')).toEqual(['ran']);
  await allQuiet(world);
}

describe.for(RELEASED_COMMITS)('after an upgrade from %s', (commit) => {
  test('unmerged worktrees are shown, resumed, merged and discarded', async ({ world, model }) => {
    await model({
      Price: [write('price.txt', '12\n'), 'Priced.'],
      Draft: [write('draft.txt', 'first\n'), 'Drafted.', { shell: 'echo second >> draft.txt' }, 'Extended.'],
      Scrap: [write('scrap.txt', 'scrap\n'), 'Scrapped.'],
    });
    world.repository({ 'price.txt': '10\n', 'mine.txt': 'committed\n' });
    world.write('mine.txt', 'uncommitted\n');
    const { errand, result, upgrade } = install(world, commit);
    const price = await result('delegate', 'Price', '--worktree', '--verify', 'grep 12 price.txt');
    const draft = await result('delegate', 'Draft', '--worktree');
    const scrap = await result('delegate', 'Scrap', '--worktree');
    expect(price).toMatchObject({ status: 'completed', files_modified: ['price.txt'], verify: { passed: true } });

    upgrade();
    expect(await result('show', price.task_id)).toMatchObject(price);
    expect(await result('diff', price.task_id)).toMatchObject({ diff: expect.stringContaining('-10\n+12') });
    expect(world.read('price.txt')).toBe('10\n');
    expect(await result('merge', price.task_id)).toMatchObject({ state: 'merged', files: ['price.txt'] });

    const extended = await result('resume', draft.task_id, 'Add a line');
    expect(extended).toMatchObject({ status: 'completed', worktree: draft.worktree });
    expect(await result('merge', extended.task_id)).toMatchObject({ state: 'merged', files: ['draft.txt'] });
    expect(await result('discard', scrap.task_id)).toMatchObject({ state: 'discarded' });

    expect(['price.txt', 'draft.txt', 'mine.txt'].map(world.read)).toEqual([
      '12\n',
      'first\nsecond\n',
      'uncommitted\n',
    ]);
    expect(['scrap.txt', ...[price, draft, scrap].map((task) => task.worktree.path)].filter(world.exists)).toEqual([]);
    expect((await errand('ps', '--all')).tasks).toHaveLength(4);
  });

  test('a question is shown, and its answer continues the conversation under the same check', async ({
    world,
    model,
  }) => {
    await model(['QUESTION: Red or blue?', write('colour.txt', 'blue\n'), recite]);
    const { result, upgrade } = install(world, commit);
    const blocked = await result('delegate', 'Paint the shed', '--verify', 'grep blue colour.txt');
    expect(blocked).toMatchObject({ status: 'blocked', exit_reason: 'needs_input' });

    upgrade();
    expect(await result('show', blocked.task_id)).toMatchObject(blocked);
    expect(await result('resume', blocked.task_id, 'Blue, please')).toMatchObject({
      status: 'completed',
      summary: expect.stringMatching(/Paint the shed.*Red or blue\?.*Blue, please/),
      verify: { command: 'grep blue colour.txt', passed: true },
    });
  });

  test("a project stays registered and trusted, and its agent's conversation goes on", async ({ world, model }) => {
    await model(['Noted.', recite]);
    const { errand, result, upgrade } = install(world, commit);
    const settings = { name: 'Shop', verify: 'true', agents: { Clerk: { driver: 'builtin' } } };
    world.write(join(world.root, 'shop/errand.yaml'), JSON.stringify(settings));
    await errand('project', 'add', '../shop');
    const { projects } = await errand('project', 'list');
    expect(projects).toMatchObject([{ name: 'Shop', trusted: ['verify'] }]);
    const told = await result('ask', 'Shop/Clerk', 'The shelf is number 41');

    upgrade();
    expect(await errand('project', 'list')).toMatchObject({ projects });
    expect((await errand('agents')).agents).toContainEqual(expect.objectContaining({ address: 'Shop/Clerk' }));
    expect(await result('show', told.task_id)).toMatchObject(told);
    expect(await result('ask', 'Shop/Clerk', 'Which shelf?')).toMatchObject({
      status: 'completed',
      summary: expect.stringMatching(/number 41.*Noted\..*Which shelf\?/),
      verify: { passed: true },
    });
  });

  test('a task under the old runner is listed, steered and waited for, and ends once', async ({ world, model }) => {
    await model({ Work: [LONG_COMMAND, recite], Greet: 'Hello.' });
    const { cli, errand, result, upgrade } = install(world, commit);
    const oldWaiter = world.start(['delegate', 'Work', '--json'], { cli });
    await appears(world, 'ledger');

    upgrade();
    const [{ task_id, status, runner_pid }] = (await errand('ps')).tasks;
    expect(status).toBe('running');
    expect(await result('delegate', 'Greet')).toMatchObject({ status: 'completed' });
    await errand('steer', task_id, 'Mention the weather');
    expect((await runnerOf(world, task_id)).runner.pid).toBe(runner_pid);
    world.write('go', '');

    const outcome = await result('wait', task_id);
    expect(outcome).toMatchObject({ status: 'completed', summary: expect.stringContaining('Mention the weather') });
    const { code, json } = await oldWaiter.done;
    expect(code).toBe(0);
    expect(outcome).toMatchObject(json.results[0]);
    await expectOneEnding(world, cli, task_id);
  });

  test('a question that the old runner stores afterwards is in the inbox and the search', async ({ world, model }) => {
    await model([LONG_COMMAND, 'I looked at the shed.\nQUESTION: Red or blue?']);
    const { errand, result, upgrade } = install(world, commit);
    const { task_id } = await result('delegate', 'Work', '--detach');
    await appears(world, 'ledger');

    upgrade();
    expect((await errand('inbox')).items).toEqual([]);
    world.write('go', '');
    await errand('wait', task_id);
    expect((await errand('inbox')).items).toMatchObject([{ task_id, kind: 'question', detail: 'Red or blue?' }]);
    const { db } = await storeOf(world);
    expect(searchHistory(db, { search: 'shed looked', limit: 10 })).toMatchObject([{ id: task_id }]);
  });

  test('a task under the old runner is stopped', async ({ world, model }) => {
    await model([LONG_COMMAND]);
    const { cli, errand, result, upgrade } = install(world, commit);
    const { task_id } = await result('delegate', 'Work', '--detach');
    await appears(world, 'ledger');

    upgrade();
    await errand('stop', task_id);
    expect(await result('wait', task_id)).toMatchObject({ status: 'interrupted', exit_reason: 'stopped' });
    await expectOneEnding(world, cli, task_id);
  });

  test('when the old runner is killed, its keeper starts the current one, which goes on', async ({ world, model }) => {
    await model([LONG_COMMAND, recite]);
    const { cli, result, upgrade } = install(world, commit);
    const { task_id } = await result('delegate', 'Work', '--verify', 'true', '--detach');
    await appears(world, 'ledger');

    upgrade();
    await killRunner(world, task_id);
    expect(await result('wait', task_id)).toMatchObject({
      status: 'completed',
      summary: expect.stringContaining('echo ran'),
      verify: { passed: true },
    });
    await expectOneEnding(world, cli, task_id);
  });

  test('when the old runner and its keeper are killed, the task is lost and then resumed', async ({ world, model }) => {
    await model([LONG_COMMAND, recite]);
    const { cli, result, upgrade } = install(world, commit);
    const { task_id } = await result('delegate', 'Work', '--detach');
    await appears(world, 'ledger');
    const { keeper, runner } = await runnerOf(world, task_id);
    await kill(keeper, runner);

    upgrade();
    expect(await result('wait', task_id)).toMatchObject({ status: 'interrupted', exit_reason: 'runner_lost' });
    expect(await result('resume', task_id, 'Carry on')).toMatchObject({
      status: 'completed',
      summary: expect.stringMatching(/echo ran.*Carry on/),
    });
    await expectOneEnding(world, cli, task_id);
  });
});
