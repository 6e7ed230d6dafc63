import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Delegation } from '../../core/delegation.ts';
import { ErrandError } from '../../core/errors.ts';
import { isLive } from '../../core/outcome.ts';
import { shortId } from '../../core/text.ts';
import type { TaskSummary } from '../../core/views.ts';
import { withErrand } from '../connect.ts';
import { EXIT } from '../exit-codes.ts';
import { print } from '../output.ts';
import { titleOf, verdict } from '../views/words.ts';
import { STOP_WAIT_MS } from '../work/follow.ts';

const POLL_MS = 25;

export function addStop(program: Command): void {
  program
    .command('stop')
    .description('End tasks, with their descendants')
    .argument('[id...]', 'tasks or batches')
    .option('--all', 'every task')
    .action(stop);
}

function stop(ids: string[], { all = false }: { all?: boolean }): Promise<void> {
  if (all === ids.length > 0) throw new ErrandError('invalid_input', 'Give either the ids to stop or --all.');
  return withErrand(async (errand) => {
    const { task_ids } = await errand.stop(all ? 'all' : ids);
    const tasks = task_ids.length > 0 ? await untilEnded(errand, task_ids) : [];
    if (tasks.some(({ status }) => isLive(status))) process.exitCode = EXIT.stillGoing;
    await print({ task_ids, tasks }, ({ tasks }) =>
      tasks.length > 0 ? tasks.map(describe) : ['Nothing was running.'],
    );
  });
}

/** Not `wait`, which would fetch outcomes that whoever started the tasks has yet to hear of. */
async function untilEnded(errand: Delegation, ids: string[]): Promise<TaskSummary[]> {
  const deadline = performance.now() + STOP_WAIT_MS;
  while (true) {
    const tasks = await errand.list({ ids });
    if (performance.now() > deadline || !tasks.some(({ status }) => isLive(status))) return tasks;
    await sleep(POLL_MS);
  }
}

function describe(task: TaskSummary): string {
  return `${shortId(task.task_id)} ${isLive(task.status) ? 'still stopping' : verdict(task)}: ${titleOf(task)}`;
}
