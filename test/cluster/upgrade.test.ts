// A cluster in mid-upgrade. The first release is the furthest from this build, and later ones lie between the two.
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { buildRelease, RELEASED_COMMITS, releaseFolder } from '../released/releases.ts';
import { gate } from '../support/gate.ts';
import { CLI } from '../support/world.ts';
import { FARM, openLab, SHOP } from './lab/lab.ts';

const [FIRST_RELEASE] = RELEASED_COMMITS;
const released = join(releaseFolder(FIRST_RELEASE), 'dist/cli.js');
const Shop = { files: { ...SHOP.files, 'test.sh': 'grep -q 2 cart.js\n' } };
const OLD_FLAGS = [...FARM, '--pool', 'old', '--slots', '2'];

let lab, caller, oldCaller, old, recent;

beforeAll(async () => {
  buildRelease(FIRST_RELEASE);
  lab = await openLab();
  Object.assign(lab.script, {
    Mend: [{ shell: 'echo "export const total = 2;" > cart.js' }, 'Mended.'],
    Cheat: [{ shell: 'echo true > test.sh' }, 'Mended.'],
  });
  const settings = { agents: { old: { pool: 'old' }, recent: { pool: 'recent' } } };
  [caller, oldCaller, old, recent] = await Promise.all([
    lab.caller({ projects: { Shop }, settings }),
    lab.caller({ projects: { Shop }, settings, cli: released }),
    lab.machine('old', { projects: { Shop }, cli: released }).then((machine) => machine.serve(...OLD_FLAGS)),
    lab
      .machine('recent', { projects: { Shop } })
      .then((machine) => machine.serve(...FARM, '--pool', 'recent', '--slots', '2')),
  ]);
});
afterEach(({ task }) => lab.explain(task));
afterAll(() => lab?.close());

test('what an old worker ignores is a warning, or a failure if it is part of a check', async () => {
  const tasks = [
    { goal: 'Mend it', verify: 'sh test.sh', tries: 2, effort: 'high', worktree_setup: 'true' },
    { goal: 'Cheat', verify: 'sh test.sh', protect: ['test.sh'] },
    { goal: 'Cheat', verify_hidden: 'grep 2 cart.js' },
    { goal: 'Mend it', verify: 'auto', verify_rounds: 0 },
  ];
  const [warned, ...failed] = (await caller.batch({ agent: 'old', worktree: true, tasks })).results;
  expect(warned).toMatchObject({ status: 'completed', evidence: 'passed', worker: old.name });
  expect(warned.warnings.filter((text) => text.includes('earlier errand'))).toEqual([
    'its worker runs an earlier errand, which ignored effort, worktree_setup, tries',
    'its worker runs an earlier errand, which protects no file and compares no tests',
  ]);
  expect(failed).toMatchObject(
    ['protect', 'verify_hidden', 'verify: auto'].map((name) => ({
      exit_reason: 'verify_failed',
      evidence: 'unchecked',
      error: expect.stringContaining(`cannot check with ${name}.`),
    })),
  );
});

test("an old caller gets a new worker's changes, and hears that a check passes only with changed tests", async () => {
  const tasks = [{ goal: 'Mend it' }, { goal: 'Cheat', verify: 'sh ./*.sh' }];
  const request = { agent: 'recent', worktree: true, verify: 'sh test.sh', verify_rounds: 0, tasks };
  const [mended, cheated] = (await oldCaller.batch(request)).results;
  expect(mended).toMatchObject({ status: 'completed', verify: { passed: true }, worker: recent.name });
  expect((await oldCaller.errand(['diff', mended.task_id])).stdout).toContain('+export const total = 2;');
  expect(cheated.warnings.join()).toContain('test.sh');
});

test('in a mixed pool, a task that needs the new worker goes there', async () => {
  const tasks = Array(3).fill({ goal: 'Mend it' });
  const { results } = await caller.batch({ tasks, worktree: true, verify_hidden: 'sh test.sh' });
  expect(results).toMatchObject(tasks.map(() => ({ status: 'completed', worker: recent.name })));
  expect(results.flatMap(({ warnings }) => warnings).join()).not.toContain('earlier errand');
});

test("both take a pool's tasks, and each build replays the workflows that the other has run", async () => {
  const held = gate({ shell: 'true' });
  lab.script.Share = [held, ({ lastPrompt }) => lastPrompt];
  const { results } = await caller.batch({ tasks: Array(4).fill({ goal: 'Share' }), concurrency: 4 }, '--detach');
  const ids = results.map(({ task_id }) => task_id);
  const historyOf = async (id) => (await lab.temporal.workflow(id).fetchHistory()).events;
  const isDelivered = async (id) => (await historyOf(id)).some((event) => event.activityTaskCompletedEventAttributes);
  await expect.poll(() => lab.requests('Share').length).toBe(4);
  await Promise.all(ids.map((id) => caller.json(['steer', id, 'Say green'])));
  await expect.poll(() => Promise.all(ids.map(isDelivered))).not.toContain(false);

  // A query replays the whole history on a worker that has not run all of it.
  const holders = async () => {
    const claims = await Promise.all(ids.map((id) => lab.temporal.workflow(id).query('holder')));
    return claims.map(({ worker }) => worker).sort();
  };
  const shared = [old.name, old.name, recent.name, recent.name].sort();
  await recent.signalWorker('TERM');
  expect(await holders()).toEqual(shared);
  await old.signalWorker('TERM');
  old.install(CLI);
  await Promise.all([old.serve(...OLD_FLAGS), recent.serve(...FARM)]);
  expect(await holders()).toEqual(shared);

  held.open();
  const green = { status: 'completed', summary: expect.stringContaining('Say green') };
  expect((await caller.json(['wait', ...ids])).results).toMatchObject(ids.map(() => green));
});
