import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { expect, onTestFinished, vi } from 'vitest';
import { identify, signalProcess } from '../../src/processes/identity.ts';
import { processTable, psTable } from '../../src/processes/process-table.ts';
import { removeScratch } from '../../src/processes/scratch.ts';
import { recordedSessions } from '../../src/processes/sessions.ts';
import { endProcesses, ProcessScan, sweep } from '../../src/processes/sweep.ts';
import { finished, inNewSession, sleeper, test } from './support.ts';

const UNCONFINED = { settings: { sandbox: 'off' } };
/** Closes the tag, so that a case tests the other clues. */
const UNTAGGED = 'exec 23>&-;';
const bash = (script) => ({ command: ['bash', '-c', script] });

test.for([
  ['in the background', (sleep) => `${sleep} &`],
  ['orphaned in a new session', (sleep) => `${UNTAGGED} ${inNewSession(sleep)}`],
  ['orphaned with no environment', (sleep) => `${UNTAGGED} env -i /bin/${sleep} &`],
  [
    'in a new session with no environment',
    (sleep) => `${UNTAGGED} ${inNewSession(sleep, { env: '{}' }).replace('.unref()', '')}`,
  ],
])('ends a process that is %s', async ([, script], { task }) => {
  const sleep = sleeper();
  const { id, start, processes } = task(UNCONFINED);
  await start('', bash(script(sleep)));
  await sleep.started();
  await processes.endAll();
  expect(sleep.pids()).toEqual([]);
  expect(recordedSessions(({ taskId }) => taskId === id)).toEqual([]);
});

// Only Linux tells what files a process has open.
test.runIf(process.platform === 'linux')('ends an orphan in a new session with no environment', async ({ task }) => {
  const sleep = sleeper();
  const { run, processes } = task(UNCONFINED);
  await run(inNewSession(sleep, { env: '{}' }));
  await sleep.started();
  await processes.endAll();
  expect(sleep.pids()).toEqual([]);
});

test.runIf(process.platform === 'linux')("ends an agent's orphan that has shed all else", async ({ task }) => {
  const [sleep, neighbours] = [sleeper(), sleeper()];
  const [first, second] = [task(UNCONFINED), task(UNCONFINED)];
  const shedding = (command) => ({ ...bash(`${UNTAGGED} ${inNewSession(command, { env: '{}' })}`), role: 'agent' });
  await Promise.all([first.run('', shedding(sleep)), second.run('', shedding(neighbours))]);
  await Promise.all([sleep.started(), neighbours.started()]);
  await first.processes.endAll();
  expect([sleep.pids().length, neighbours.pids().length]).toEqual([0, 1]);
});

test('SIGTERM comes first, also for a stopped process', async ({ task }) => {
  const { start, processes } = task(UNCONFINED);
  const child = await start(`trap 'exit 7' TERM; echo ready; read never`);
  await once(child.stdout, 'data');
  signalProcess(identify(child.pid), 'SIGSTOP');
  const [[code]] = await Promise.all([once(child, 'exit'), processes.end(child)]);
  expect(code).toBe(7);
});

test('SIGKILL follows, for what ignores SIGTERM, respawns, or loses its last tie on the way', async ({ task }) => {
  const [respawned, untied] = [sleeper(), sleeper()];
  const { start, processes } = task(UNCONFINED);
  await start(`trap '' TERM; while :; do ${respawned}; done`);
  const child = JSON.stringify(['-c', `trap "" TERM; exec /bin/${untied}`]);
  await start('', bash(`${UNTAGGED} node -e 'child_process.spawn("/bin/sh", ${child}, { detached: true, env: {} })'`));
  await Promise.all([respawned.started(), untied.started()]);
  await processes.endAll();
  expect([...respawned.pids(), ...untied.pids()]).toEqual([]);
});

test("ending a task ends its descendants' processes, and not its parent's or siblings'", async ({ task }) => {
  const parent = task(UNCONFINED);
  const [ended, sibling] = [1, 2].map(() => task({ ...UNCONFINED, ancestors: [parent.id] }));
  const child = task({ ...UNCONFINED, ancestors: [parent.id, ended.id] });
  const sleeps = [];
  for (const { start } of [parent, ended, sibling, child]) {
    sleeps.push(sleeper());
    await start(`${sleeps.at(-1)} &`);
    await sleeps.at(-1).started();
  }
  await ended.processes.endAll();
  expect(sleeps.map((sleep) => sleep.pids().length)).toEqual([1, 0, 1, 0]);
});

test("ending one child takes what it started, and leaves the task's others", async ({ task }) => {
  const [ended, kept] = [sleeper(), sleeper()];
  const { start, processes } = task(UNCONFINED);
  const child = await start(inNewSession(ended));
  await finished(child);
  await start(`${kept}`);
  await Promise.all([ended.started(), kept.started()]);
  await processes.end(child);
  expect([ended.pids().length, kept.pids().length]).toEqual([0, 1]);
});

test('sweeps that run at once share their scans', async ({ task }) => {
  const tasks = Array.from({ length: 30 }, () => task(UNCONFINED));
  await Promise.all(tasks.map(({ run }) => run('true')));
  const list = vi.spyOn(processTable, 'list');
  onTestFinished(() => list.mockRestore());
  await Promise.all(tasks.map(({ processes }) => processes.endAll()));
  expect(list).toHaveBeenCalledTimes(2);
});

test('a stranger that has got a recorded pid or session id is left alone', async ({ world }) => {
  const sleep = sleeper();
  const leader = spawn('sh', ['-c', `${sleep} & read end`], { env: world.env, detached: true });
  await sleep.started();
  const member = identify(sleep.pids()[0]);
  onTestFinished(() => signalProcess(member, 'SIGKILL'));
  const real = identify(leader.pid);
  const earlier = { ...real, startTime: '1' };
  const sweepSession = (ownedUntil) => sweep({ marks: [], sessions: [{ ...earlier, taskId: 'x', ownedUntil }] }, {});

  await endProcesses({ taskIds: [randomUUID()], recorded: [earlier, { ...real, bootId: 'an earlier boot' }] });
  await sweepSession(Date.now());
  expect(identify(leader.pid)).toEqual(real);

  leader.stdin.end();
  await once(leader, 'exit');
  await endProcesses({ taskIds: [], recorded: [earlier] });
  await sweepSession(Date.now() - 600_000);
  expect(sleep.pids()).toEqual([member.pid]);

  await sweepSession(Date.now() + 2000);
  expect(sleep.pids()).toEqual([]);
});

test('what a killed runner left is ended from another process', async ({ world, program }) => {
  const sleep = sleeper();
  const taskId = randomUUID();
  onTestFinished(() => removeScratch(taskId));
  const script = `${UNTAGGED} (env -i /bin/${sleep} &); ${inNewSession(sleep)}; read closed`;
  const runner = spawn('node', [program, 'runner', taskId, script], { env: world.env, cwd: world.cwd });
  const recorded = JSON.parse(await once(runner.stdout, 'data'));
  await sleep.started(2);
  runner.kill('SIGKILL');
  await expect.poll(() => identify(recorded.pid)).toBeUndefined();

  await endProcesses({ taskIds: [taskId], recorded: [recorded] });
  expect(sleep.pids()).toEqual([]);
  expect(recordedSessions((session) => session.taskId === taskId)).toEqual([]);
});

test('a scan through ps finds processes by mark and by descent', async ({ task }) => {
  const sleep = sleeper();
  const { id, start } = task(UNCONFINED);
  const child = await start(`${inNewSession(sleep)}; env -i /bin/${sleep}; true`);
  await sleep.started(2);
  const found = new ProcessScan(psTable).find({ marks: [id], sessions: [] });
  expect(new Set(found.map(({ pid }) => pid))).toEqual(new Set([child.pid, ...sleep.pids()]));
});
