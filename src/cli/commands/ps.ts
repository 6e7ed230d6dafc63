import type { Command } from 'commander';
import { withErrand } from '../connect.ts';
import { print } from '../output.ts';
import { taskTable } from '../views/tasks.ts';
import { toCount } from '../work/flags.ts';

export function addPs(program: Command): void {
  program
    .command('ps')
    .description('Show the tree of tasks, each with its last sign of life')
    .option('-a, --all', 'ended work too: the newest 200 tasks')
    .option('--limit <n>', 'the newest N tasks, ended or not', toCount)
    .action(ps);
}

async function ps(flags: { all?: boolean; limit?: number }): Promise<void> {
  const all = flags.all || flags.limit !== undefined;
  const tasks = await withErrand((errand) => errand.list(all ? { all, limit: flags.limit } : {}));
  const nothing = all ? 'There are no tasks yet.' : 'Nothing is running. `errand ps --all` shows ended tasks.';
  await print({ tasks }, ({ tasks }, screen) => (tasks.length > 0 ? taskTable(tasks, screen) : [nothing]));
}
