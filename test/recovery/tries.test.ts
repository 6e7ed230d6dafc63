import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { lines, query } from '../support/inspect.ts';
import { write } from '../support/steps.ts';
import { test } from '../support/test.ts';
import { allQuiet, detach, kill, killRunner, outcomes, runnerOf, scriptAgents } from './support.ts';

const worktreesOf = (world) => readdirSync(join(world.home, 'errand-worktrees'));
const branchesOf = (world) => world.git(['for-each-ref', '--format=%(refname)', 'refs/heads']).trim().split('\n');

/** Starts a task whose first try fails. Its runner then hangs in the git command with which it removes that try's branch. */
async function hangWhileDiscarding(world) {
  world.repository({ file: 'as it was' });
  const [hold, log] = [world.write('../hold', ''), join(world.root, 'log')];
  const git = world.git(['--exec-path']).trim();
  rmSync(join(world.bin, 'git'));
  const trap = `case "$*" in *"--no-deref --stdin"*) [ -e ${hold} ] && [ -e ${log} ] && echo held >> ${log} && sleep 100;; esac`;
  world.write(join(world.bin, 'git'), `#!/bin/sh\n${trap}\nexec ${git}/git "$@"\n`, 0o755);
  const script = `if [ -e ${log} ]; then cp file right; else touch wrong; echo tried > ${log}; fi; echo Done.`;
  scriptAgents(world, { script }, { sandbox: 'off' });
  const checks = { verify: 'test -e right', verify_rounds: 0, verify_baseline: false };
  const { tasks } = await detach(world, { goal: 'Work', agent: 'script', tries: 2, ...checks });
  await expect.poll(() => lines(world, log)).toEqual(['tried', 'held']);
  rmSync(hold);
  return tasks[0];
}

test('a runner that is killed between two tries is followed by one that makes the second', async ({ world }) => {
  const id = await hangWhileDiscarding(world);
  world.write('file', 'edited since');
  await killRunner(world, id);
  const [outcome] = await outcomes(world, id);
  expect(outcome).toMatchObject({
    files_modified: ['right'],
    tries: [{ exit_reason: 'verify_failed' }, { exit_reason: 'completed' }],
  });
  expect(world.read(join(outcome.worktree.path, 'right'))).toBe('as it was');
  expect(query(world, "SELECT 1 FROM events WHERE event ->> 'type' = 'ended'")).toHaveLength(1);
  await allQuiet(world);
});

test('gc removes what is left of a try whose runner is lost for good while it discards it', async ({ world }) => {
  const id = await hangWhileDiscarding(world);
  const { runner, keeper } = await runnerOf(world, id);
  await kill(keeper, runner);
  expect(await outcomes(world, id)).toMatchObject([{ exit_reason: 'runner_lost', files_modified: [] }]);
  await world.errand(['gc']);
  expect([worktreesOf(world), branchesOf(world)]).toEqual([[], ['refs/heads/main']]);
  await allQuiet(world);
});

test('no try follows one whose subagent a person has resumed, so their work is not lost', async ({ world, model }) => {
  world.repository();
  const held = gate('BLOCKED: too hard');
  await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Help', worktree: true } }, held],
    Help: [write('help', ''), 'Helped.', write('mine', ''), 'Done.'],
  });
  const running = world.errand(['run', 'Lead', '--tries', '2', '--verify', 'false', '--json']);
  await held.reached;
  const [{ id }] = query(world, 'SELECT id FROM tasks WHERE parent_id IS NOT NULL');
  const [resumed] = (await world.errand(['resume', id, 'Add mine', '--json'])).json.results;
  held.open();
  const [lead] = (await running).json.results;
  expect(lead).toMatchObject({ exit_reason: 'gave_up', tries: [{ exit_reason: 'gave_up' }] });
  expect(lead.warnings.join()).toContain('no further try');
  expect(world.exists(join(resumed.worktree.path, 'mine'))).toBe(true);
});
