// The commands that act on live tasks: steer and stop.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { DelegationApi } from '../../core/delegation.ts';
import { ErrandError } from '../../core/errors.ts';
import { isLive } from '../../core/outcome.ts';
import { shortId } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import { withDelegation } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { print } from '../output.ts';
import { statusText, titleOf } from '../views/format.ts';
import { STOP_WAIT_MS } from '../wait.ts';

const STOP_POLL_MS = 25;

export function addSteerCommand(program: Command): void {
  program
    .command('steer')
    .description('Redirect a task while it works')
    .argument('<id>', 'a task, or a batch')
    .argument('<text>', 'what to tell the agent')
    .action(async (id: string, text: string) => {
      const steered = await withDelegation((delegation) => delegation.steer(id, text));
      await print(steered, ({ task_ids }) => [
        `Sent to ${task_ids.map(shortId).join(', ')}. If it comes too late, the outcome will say so.`,
      ]);
    });
}

export function addStopCommand(program: Command): void {
  program
    .command('stop')
    .description('End tasks, with their descendants')
    .argument('[id...]', 'tasks or batches')
    .option('--all', 'every task')
    .action(runStop);
}

function runStop(ids: string[], { all = false }: { all?: boolean }): Promise<void> {
  const hasIds = ids.length > 0;
  if (all === hasIds) throw new ErrandError('invalid_input', 'Give either the ids to stop or --all.');
  return withDelegation(async (delegation) => {
    const { task_ids } = await delegation.stop(all ? 'all' : ids);
    const tasks = task_ids.length > 0 ? await pollUntilEnded(delegation, task_ids) : [];
    if (tasks.some(({ status }) => isLive(status))) process.exitCode = EXIT.stillGoing;
    await print({ task_ids, tasks }, ({ tasks }) =>
      tasks.length > 0 ? tasks.map(stoppedLine) : ['Nothing was running.'],
    );
  });
}

/**
 * Polls instead of calling `DelegationApi.wait`, which would mark the outcomes as fetched before the caller that started
 * the tasks has seen them.
 */
export async function pollUntilEnded(delegation: DelegationApi, ids: string[]): Promise<TaskSummary[]> {
  const deadline = performance.now() + STOP_WAIT_MS;
  while (true) {
    const tasks = await delegation.list({ ids });
    if (performance.now() > deadline || !tasks.some(({ status }) => isLive(status))) return tasks;
    await sleep(STOP_POLL_MS);
  }
}

function stoppedLine(task: TaskSummary): string {
  return `${shortId(task.task_id)} ${isLive(task.status) ? 'still stopping' : statusText(task)}: ${titleOf(task)}`;
}
