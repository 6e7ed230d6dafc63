import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { night, worker } from '../support/landing.ts';
import { test } from '../support/test.ts';

const LINES = '1\n2\n3\n4\n5\n6\n7\n8\n9\n';
const COMMIT = 'git add -A && git commit -qm';

test('a branch that is rebased, squashed or deleted gets each piece once, with its check', async ({ world, model }) => {
  const { git, run, land, subjects } = night(world, { text: LINES });
  await model(
    worker({
      Write: [`echo w > first && ${COMMIT} Part && touch rest`, 'sed -i s/9/write/ text', `sed -i '/^[<|=>9]/d' text`],
      Rename: 'mv first second && sed -i s/9/rename/ text',
      Break: 'touch broken',
    }),
  );
  const { ids } = await run([
    { goal: 'Write', name: 'w', verify: '! test -f broken' },
    { goal: 'Rename', after: 'w' },
    'Break',
  ]);
  await land(ids[1], '--branch', 'n');
  git('commit', '--allow-empty', '-m', 'Newer');
  git('rebase', 'main', 'n');
  git('switch', '-c', 'squashed', 'main');
  git('merge', '--squash', 'n');
  git('commit', '--no-edit');
  git('switch', 'main');
  expect((await land(ids[2], '--branch', 'n')).states).toEqual(['check_failed']);
  for (const branch of ['n', 'squashed'])
    expect((await land(ids[1], '--branch', branch)).states).toEqual(['unchanged', 'unchanged']);

  await world.errand(['resume', ids[0], 'More']);
  expect((await land(ids[0], '--branch', 'n', '--resolve')).results).toMatchObject([
    { state: 'landed', files: ['text'] },
  ]);
  git('branch', '-D', 'n');
  expect((await land(ids[1], '--branch', 'again')).states[0]).toBe('conflict');
  expect((await world.errand(['diff', ids[0], '--json'])).json.results[0].files).toContain('rest');
  expect(subjects('squashed')).toHaveLength(1);
});

test('nothing lands without what it builds on, and a check passes on the branch as it is', async ({ world, model }) => {
  const { git, run, land } = night(world, { text: LINES, 'check.sh': 'true\n' });
  await model(
    worker({
      Eight: `sed -i s/8/eight/ text && echo '! test -f todo' >> check.sh`,
      Both: 'sed -i -e s/2/two/ -e s/8/both/ text',
      Review: 'true',
      After: 'touch after',
      Merged: 'touch merged',
      Uses: 'cp merged uses',
      Todo: 'touch todo',
    }),
  );
  world.write('text', LINES.replace('1', 'mine'));
  const { id, ids } = await run([
    { goal: 'Eight', verify: 'sh check.sh' },
    { goal: 'Both', name: 'both' },
    { goal: 'Review', name: 'review', after: 'both' },
    { goal: 'After', after: 'review' },
    { goal: 'Merged', name: 'merged' },
    { goal: 'Uses', after: 'merged' },
    'Todo',
  ]);
  await world.errand(['merge', ids[4]]);
  const { states, results, branch } = await land(id);
  expect(states).toEqual(['landed', 'conflict', 'unchanged', 'skipped', 'landed', 'landed', 'check_failed']);
  expect(results[1]).toMatchObject({
    message: expect.stringContaining('uncommitted edits'),
    next: expect.stringMatching(/^errand merge/),
  });
  expect(results[3]).toMatchObject({
    message: 'It builds on both, which has not landed.',
    next: expect.stringContaining(branch),
  });
  expect(git('log', '-p', branch)).not.toContain('mine');
});

test.for(['--assume-unchanged', '--skip-worktree'])(
  'a file that one check changes and hides with %s is as committed for the next',
  async (flag, { world, model }) => {
    const { run, land } = night(world, { text: LINES });
    await model(worker({ First: 'touch first', Second: 'touch second' }));
    // Only the landing has both the file `newer` and a piece.
    const hide = `if test -f newer; then git update-index ${flag} text && echo left > text; fi`;
    const { id } = await run([
      { goal: 'First', verify: `! grep left text && ${hide}` },
      { goal: 'Second', verify: '! grep left text' },
    ]);
    world.write('newer', '');
    world.git(['add', 'newer']);
    world.git(['commit', '-m', 'Newer']);
    expect((await land(id)).states).toEqual(['landed', 'landed']);
  },
);

test("a lead that has merged a subagent lands the subagent's commits, under its check", async ({ world, model }) => {
  const { land, subjects } = night(world, {});
  const merge = ({ results }) => ({
    tool: 'delegate_task',
    args: JSON.parse(results[0]).results[0].next.arguments,
  });
  await model({
    Lead: [
      { tool: 'delegate_task', args: { goal: 'Child', worktree: true, verify: 'test -f one' } },
      merge,
      { shell: 'touch lead' },
      'Done.',
    ],
    Child: [{ shell: `touch one && ${COMMIT} One` }, 'Done.'],
  });
  const { json } = await world.errand(['run', 'Lead', '--worktree', '--json']);
  const { branch, results } = await land(json.results[0].task_id);
  expect([subjects(branch), results[0].message]).toEqual([['One', 'Lead'], 'Passed on the branch: `test -f one`.']);
});

test('resolving a conflict with a folder, and with what the set-up wrote', async ({ world, model }) => {
  const { git, run, land } = night(world, { lock: LINES });
  await model(
    worker({
      Folder: 'mkdir thing && touch thing/inner',
      File: ['touch thing', 'true'],
      Lock: ['sed -i s/6/six/ lock', `grep -q '^<<<' lock && git show HEAD:lock | sed s/6/six/ > lock`],
    }),
  );
  const { id } = await run(['Folder', 'File', { goal: 'Lock', worktree_setup: 'sed -i s/5/five/ lock' }]);
  const { states, branch } = await land(id, '--resolve');
  expect([states, git('ls-tree', '--name-only', branch)]).toEqual([['landed', 'conflict', 'landed'], 'lock\nthing']);
  expect(git('show', `${branch}:lock`)).toBe(LINES.replace('6', 'six').trim());
});

test("a sparse checkout, a submodule and a colleague's commit", async ({ world, model }) => {
  const library = world.repository({ version: '1' }, `${world.root}/library`);
  const { git, run, land } = night(world, { 'a/file': '', 'b/file': '' });
  git('-c', 'protocol.file.allow=always', 'submodule', 'add', library, 'a/library');
  git('commit', '-m', 'Add the library');
  git('switch', '-c', 'theirs');
  world.write('a/theirs', '');
  git('add', '-A');
  git('commit', '-m', 'Theirs');
  git('switch', 'main');
  git('sparse-checkout', 'set', 'a');
  await model(
    worker({
      Outside: 'mkdir c && touch c/new',
      Rebase: `touch a/mine && ${COMMIT} Mine && git rebase -q theirs`,
      Bump: `git -C a/library commit -q --allow-empty -m Private && ${COMMIT} Bump`,
    }),
  );
  const { id } = await run([{ goal: 'Outside', verify: 'test -f c/new' }, 'Rebase', 'Bump']);
  const { states, results, branch } = await land(id);
  expect([states, results[2].message]).toEqual([
    ['landed', 'landed', 'failed'],
    expect.stringContaining('your copy lacks'),
  ]);
  expect(git('log', '-2', '--format=%an: %s', branch)).toBe('The Owner: Mine\ntest: Theirs');
});

test('a branch that is in use in another checkout, or is being rebased there, stays as it is', async ({
  world,
  model,
}) => {
  const { git, run, land, subjects } = night(world, { text: LINES });
  await model(worker({ First: 'touch first', Second: 'touch second' }));
  const { ids } = await run(['First', 'Second']);
  await land(ids[0], '--branch', 'n');
  const other = `${world.root}/other`;
  git('worktree', 'add', other, 'n');
  expect((await land(ids[1], '--branch', 'n')).error.message).toContain(`is checked out in ${other}`);

  git('-C', other, '-c', 'sequence.editor=echo break >>', 'rebase', '--interactive', 'main');
  expect((await land(ids[1], '--branch', 'n')).error.message).toContain('is being rebased');
  expect(subjects('n')).toEqual(['First']);

  git('-C', other, 'rebase', '--continue');
  git('-C', other, 'switch', '--detach');
  const { json } = await world.errand(['land', ids[1], '--branch', 'n', '--json'], { cwd: other });
  expect(json.results).toMatchObject([{ state: 'landed' }]);
  expect(subjects('n')).toEqual(['First', 'Second']);
});

test('two landings on one branch take turns, and land a piece that both name once', async ({ world, model }) => {
  const { run, land, subjects } = night(world, { text: LINES });
  await model(worker({ First: 'touch first', Second: 'touch second', Shared: 'touch shared' }));
  const { ids } = await run(['First', 'Second', 'Shared']);
  const flags = ['--branch', 'n', '--verify', 'sleep 0.5'];
  const landings = await Promise.all([land(ids[0], ids[2], ...flags), land(ids[1], ids[2], ...flags)]);
  expect(landings.map(({ states }) => states.join()).sort()).toEqual(['landed,landed', 'landed,unchanged']);
  expect(subjects('n').sort()).toEqual(['First', 'Second', 'Shared']);
});

test('a landing that is killed while an agent resolves is repeated, waits for the agent, and lands its work', async ({
  world,
  model,
}) => {
  const { git, run } = night(world, { text: '' });
  const resolving = gate(`sed -i '/^[<|=>]/d' text`);
  await model(worker({ First: 'echo 1 >> text', Second: ['echo 2 >> text', resolving] }));
  const { id } = await run(['First', 'Second']);
  const start = () => world.start(['land', id, '--branch', 'n', '--resolve']);
  const killed = start();
  await resolving.reached;
  // This one is killed as it waits for the branch, and so leaves its claim to the lock.
  const waiting = start();
  await expect.poll(() => waiting.output.stderr).toContain('waiting for another landing');
  for (const { child, done } of [waiting, killed]) await Promise.all([child.kill('SIGKILL'), done]);

  const again = start();
  await expect.poll(() => again.output.stderr).toContain('resolving');
  resolving.open();
  expect(await again.done).toMatchObject({ code: 0 });
  expect(git('show', 'n:text')).toBe('1\n2');
  expect(readdirSync(`${world.cwd}/.git`).filter((name) => name.startsWith('errand-'))).toEqual([]);
});

test("a kill of a landing's process group does not cut short a git that holds a lock of the user's", async ({
  world,
  model,
}) => {
  const { run } = night(world, { text: '' });
  await model(worker({ First: 'touch first' }));
  const { id } = await run(['First']);
  // This git kills the group of the command that started it, when it is asked to delete refs.
  const script = `case "$*" in update-ref*--stdin) refs=$(cat); kill -9 -$PPID; echo "$refs" | ${world.bin}/git "$@"; touch ${world.root}/finished;;
    *) exec ${world.bin}/git "$@";; esac`;
  world.write('../killing/git', `#!/bin/sh\n${script}\n`, 0o755);
  const env = { PATH: `${world.root}/killing:${world.bin}` };
  expect(await world.errand(['land', id], { env, detached: true })).toMatchObject({ signal: 'SIGKILL' });
  await expect.poll(() => world.exists('../finished')).toBe(true);
});
