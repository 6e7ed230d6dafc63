import type { Command } from 'commander';
import { shortId } from '../../core/text.ts';
import { withErrand } from '../connect.ts';
import { print } from '../output.ts';

export function addSteer(program: Command): void {
  program
    .command('steer')
    .description('Redirect a task while it works')
    .argument('<id>', 'a task, or a batch')
    .argument('<text>', 'what to tell the agent')
    .action(async (id: string, text: string) => {
      const steered = await withErrand((errand) => errand.steer(id, text));
      await print(steered, ({ task_ids }) => [
        `Sent to ${task_ids.map(shortId).join(', ')}. If it comes too late, the outcome will say so.`,
      ]);
    });
}
