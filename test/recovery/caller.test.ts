import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { statuses } from '../support/inspect.ts';
import { connect } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';
import { allQuiet, outcomes } from './support.ts';

/** Finds the work as someone would who never saw its id. */
async function expectOutcomeLater(world, answer) {
  const { json } = await world.errand(['ps', '--json']);
  answer.open();
  await allQuiet(world);
  expect(statuses(world)).toEqual(['completed']);
  expect(await outcomes(world, json.tasks[0].task_id)).toMatchObject([{ summary: 'Done.', api_calls: 1 }]);
}

test.for(['SIGKILL', 'SIGHUP'])(
  "the work goes on when %s ends the caller's whole process group",
  async (signal, { world, model }) => {
    const answer = gate('Done.');
    await model([answer]);
    const caller = spawn(process.execPath, [CLI, 'delegate', 'Work'], { ...world, detached: true });
    await answer.reached;
    process.kill(-caller.pid, signal);
    expect(await once(caller, 'close')).toEqual([null, signal]);
    await expectOutcomeLater(world, answer);
  },
);

test.for(['exits', 'is killed'])('the work goes on when an MCP host %s in mid-call', async (end, { world, model }) => {
  const answer = gate('Done.');
  await model([answer]);
  const { client, call, pid } = await connect(world);
  const calling = call('delegate_task', { goal: 'Work' }).catch(() => {});
  await answer.reached;
  if (end === 'exits') await client.close();
  else process.kill(pid, 'SIGKILL');
  await calling;
  await expectOutcomeLater(world, answer);
});
