import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { removeScratch, socketOf } from '../../src/processes/scratch.ts';
import { finished, test } from './support.ts';

const UNCONFINED = { settings: { sandbox: 'off' } };

test.for([
  ['its variables', (ask) => ask],
  ['its ancestry', (ask) => `exec 23>&-; env -i ${ask}; true`],
  ['the note of the process that it replaced', (ask) => `exec 23>&-; exec env -i ${ask}`],
  ['its session, when it is an orphan', (ask) => `exec 23>&-; exec env -i /bin/sh -c '${ask} &'`],
  ['its ancestry, when its variables name no live task', (ask) => `ERRAND_TASK_ID=../x ERRAND_SOCKET= ${ask}`],
])('a process finds its task by %s', async ([, script], { task, program }) => {
  const { id, run } = task(UNCONFINED);
  const { stdout } = await run('', { command: ['bash', '-c', script(`${process.execPath} ${program} enclosing`)] });
  expect(JSON.parse(stdout)).toEqual({ taskId: id, socket: socketOf(id) });
});

test("neither a task's neighbour nor an ended task's leftover is in that task", async ({ task, world, program }) => {
  const { id, start } = task(UNCONFINED);
  const leftover = await start(`read go; node ${program} enclosing`);
  expect(execFileSync('node', [program, 'enclosing'], { env: world.env, encoding: 'utf8' })).not.toContain(id);

  await removeScratch(id);
  leftover.stdin.end();
  const { stdout, code } = await finished(leftover);
  expect(code).toBe(0);
  expect(stdout).not.toContain(id);
});
