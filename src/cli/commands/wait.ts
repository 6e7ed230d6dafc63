import type { Command } from 'commander';
import { withErrand } from '../connect.ts';
import { EXIT, exitCodeOf } from '../exit-codes.ts';
import { trapInterrupts } from '../interrupts.ts';
import { waitFlag } from '../work/flags.ts';
import { follow } from '../work/follow.ts';
import { openProgress } from '../work/progress.ts';
import { printOutcomes } from '../work/report.ts';

export function addWait(program: Command): void {
  program
    .command('wait')
    .description('Wait for outcomes; Ctrl-C ends only the wait')
    .argument('<id...>', 'tasks or batches; a unique prefix is enough')
    .addOption(waitFlag())
    .action(wait);
}

function wait(ids: string[], flags: { wait?: number }): Promise<void> {
  const interrupted = trapInterrupts();
  return withErrand(async (errand) => {
    const outcome = await follow(errand, ids, { timeoutMs: flags.wait, interrupted, progress: await openProgress() });
    process.exitCode = interrupted.aborted ? EXIT.interrupted : exitCodeOf(outcome);
    await printOutcomes(errand, outcome);
  });
}
