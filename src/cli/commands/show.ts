import type { Command } from 'commander';
import { withErrand } from '../connect.ts';
import { exitCodeOf } from '../exit-codes.ts';
import { printOutcomes } from '../work/report.ts';

export function addShow(program: Command): void {
  program
    .command('show')
    .description('Show outcomes as they stand')
    .argument('<id...>', 'tasks or batches; a unique prefix is enough')
    .action((ids: string[]) =>
      withErrand(async (errand) => {
        const outcome = await errand.show(ids);
        process.exitCode = exitCodeOf(outcome);
        await printOutcomes(errand, outcome);
      }),
    );
}
