import type { Command } from 'commander';
import { addContextFlags, addWorkFlags, type ContextFlags, type WorkFlags } from '../work/flags.ts';
import { readContext, readPrompt } from '../work/inputs.ts';
import { startWork } from '../work/start.ts';

export function addRun(program: Command): void {
  const command = program
    .command('run')
    .description('Start a lead agent that may delegate and ask, then combines the results')
    .argument('<prompt>', 'what the lead must get done')
    .option('--name <name>', 'a short name for the task')
    .action((goal: string, { context, context_file, ...flags }: WorkFlags & ContextFlags) =>
      startWork(flags, {
        read: async (settings) => ({
          ...settings,
          goal: await readPrompt(goal),
          context: await readContext(context, context_file),
        }),
        submit: (errand, request, options) => errand.run(request, options),
      }),
    );
  addWorkFlags(addContextFlags(command));
}
