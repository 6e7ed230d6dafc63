import type { Command } from 'commander';
import { withErrand } from '../connect.ts';
import { print } from '../output.ts';
import { workstateLines } from '../views/workstates.ts';

export function addAgents(program: Command): void {
  program
    .command('agents')
    .description('List every address, with its workstate')
    .action(async () => print({ agents: await withErrand((errand) => errand.agents()) }, workstateLines));
}
