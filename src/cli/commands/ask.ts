import type { Command } from 'commander';
import { addContextFlags, addWorkFlags, type ContextFlags, type WorkFlags } from '../work/flags.ts';
import { readContext, readPrompt } from '../work/inputs.ts';
import { startWork } from '../work/start.ts';

export function addAsk(program: Command): void {
  const command = program
    .command('ask')
    .description('Ask a named agent, in its own folder and its lasting conversation')
    .argument('<address>', 'Project/Agent; a bare project means its Main')
    .argument('<message>', 'the question or request')
    .option('--new', 'start the conversation over')
    .action((address: string, message: string, { context, context_file, ...flags }: WorkFlags & ContextFlags) =>
      startWork(flags, {
        read: async (settings) => ({
          ...settings,
          address,
          message: await readPrompt(message),
          context: await readContext(context, context_file),
        }),
        submit: (errand, request, options) => errand.ask(request, options),
      }),
    );
  addWorkFlags(addContextFlags(command));
}
