import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Command, Option } from 'commander';
import { expect } from 'vitest';
import { addDenyCommand } from '../../../src/cli/commands/approvals.ts';
import { addAttachCommand } from '../../../src/cli/commands/attach.ts';
import { addSteerCommand, addStopCommand } from '../../../src/cli/commands/control.ts';
import { addShowCommand } from '../../../src/cli/commands/follow.ts';
import { addInboxCommand } from '../../../src/cli/commands/inbox.ts';
import { addLandCommand } from '../../../src/cli/commands/land.ts';
import { addProjectCommand } from '../../../src/cli/commands/projects.ts';
import { addAskCommand, addDelegateCommand, addResumeCommand } from '../../../src/cli/commands/start.ts';
import { complete } from '../../../src/cli/completion/complete.ts';
import { ownIdentity } from '../../../src/processes/identity.ts';
import { addApproval } from '../../../src/store/approvals.ts';
import { test } from '../../support/test.ts';
import { ROOT } from '../../support/world.ts';
import { ODD_NAME, openShop, short } from './support.ts';

const program = new Command('errand').option('--json').configureHelp({ showGlobalOptions: true });
for (const add of [
  ...[addDenyCommand, addAttachCommand, addSteerCommand, addStopCommand, addShowCommand, addInboxCommand],
  ...[addLandCommand, addProjectCommand, addAskCommand, addDelegateCommand, addResumeCommand],
]) {
  add(program);
}
program.command('paint').addOption(new Option('-c, --colour <name>').choices(['red', 'blue']));

async function offered(world, line) {
  const { kind, candidates } = await complete(program, line.split(' '), world);
  return kind === 'words' ? candidates.map(({ value }) => value) : kind;
}

test('commands, flags and their values come from the declarations', async ({ world }) => {
  await openShop(world);
  world.write(join(world.home, '.claude/agents/critic.md'), '---\nname: critic\ndescription: Reviews\n---\nReview.\n');
  const expected = {
    '': expect.arrayContaining(['delegate', 'paint', 'help']),
    '--json help ': expect.arrayContaining(['delegate']),
    'project ': ['add', 'list', 'remove', 'help'],
    'paint --': ['--colour', '--help', '--json'],
    'paint -c ': ['red', 'blue'],
    'paint --colour=': ['red', 'blue'],
    'paint --colour red ': [],
    'paint -- -': [],
    'nonsense ': [],
    'delegate -': expect.not.arrayContaining(['--goal']),
    'delegate --tasks ': 'files',
    'delegate --cwd=': 'folders',
    'delegate --id ': [],
    'delegate --agent ': expect.arrayContaining([ODD_NAME, 'builtin', 'claude', 'critic']),
    'project add here ': 'folders',
    'project remove ': ['Shop'],
    'ask --model x --new ': ['Shop/Main', `Shop/${ODD_NAME}`],
    'ask Shop/Main ': [],
  };
  for (const [line, values] of Object.entries(expected)) expect(await offered(world, line), line).toEqual(values);
});

test('each command is offered the ids that it can act on, newest first', async ({ world }) => {
  const { store, add, addBatch } = await openShop(world);
  const tasks = [
    await add({ record: { worktree: { path: world.cwd } } }),
    await add({ record: { worktree: { path: join(world.root, 'merged') } } }),
    await add({ reason: 'needs_input' }),
    ...(await addBatch([{ reason: null }, { reason: null }])),
  ];
  const approval = { approval_id: 'abcd1234abcd', cwd: '/', call: 'git push', asked_by: 'a rule', asked_at: 0 };
  await store.write(() => addApproval(store.db, tasks[3], ownIdentity(), { ...approval, expires_at: 9e12 }));
  const [unmerged, merged, asking, first, second] = tasks.map(({ id }) => short(id));
  const batch = short(tasks[3].batch_id);

  const expected = {
    'show ': [batch, second, first, asking, merged, unmerged],
    [`show ${tasks[0].id.slice(0, 9)}`]: [tasks[0].id],
    [`show ${batch}`]: [batch],
    'attach ': [second, first, asking, merged, unmerged],
    [`stop ${first} `]: [batch, second],
    [`steer ${first} `]: [],
    'resume ': [asking, merged, unmerged],
    'land --branch x ': [unmerged],
    'inbox --dismiss ': [asking, unmerged],
    [`inbox --dismiss ${asking} `]: [unmerged],
    'deny ': ['abcd1234'],
  };
  for (const [line, values] of Object.entries(expected)) expect(await offered(world, line), line).toEqual(values);
});

test('a store is never made or migrated, and broken files only give fewer candidates', async ({ world }) => {
  expect(await offered(world, 'show ')).toEqual([]);
  expect(world.exists(world.errandHome)).toBe(false);

  const old = gunzipSync(readFileSync(join(ROOT, 'test/store/fixtures/version-1.db.gz')));
  const file = world.write(join(world.errandHome, 'store.db'), old);
  expect(await offered(world, 'show ')).not.toEqual([]);
  expect(await offered(world, 'deny ')).toEqual([]);
  expect(readFileSync(file).equals(old)).toBe(true);

  writeFileSync(file, 'not a store');
  world.write(join(world.errandHome, 'config.yaml'), 'agents: [');
  for (const line of ['show ', 'ask ', 'delegate --agent ']) expect(await offered(world, line)).toEqual([]);
});
