import type { Command } from 'commander';
import { ErrandError } from '../../core/errors.ts';
import { isLive, type Outcome } from '../../core/outcome.ts';
import { shortId } from '../../core/text.ts';
import { withErrand } from '../connect.ts';
import { EXIT } from '../exit-codes.ts';
import { print } from '../output.ts';
import { verdict } from '../views/words.ts';
import { STOP_WAIT_MS } from '../work/follow.ts';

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
    const { results } =
      task_ids.length > 0 ? await errand.wait(task_ids, { timeoutMs: STOP_WAIT_MS }) : { results: [] };
    if (results.some(({ status }) => isLive(status))) process.exitCode = EXIT.stillGoing;
    await print({ task_ids, results }, ({ results }) =>
      results.length > 0 ? results.map(describe) : ['Nothing was running.'],
    );
  });
}

function describe(outcome: Outcome): string {
  return `${shortId(outcome.task_id)} ${isLive(outcome.status) ? 'is still stopping' : verdict(outcome)}`;
}
