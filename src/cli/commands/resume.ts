import type { Command } from 'commander';
import { addWorkFlags, type WorkFlags } from '../work/flags.ts';
import { readPrompt } from '../work/inputs.ts';
import { startWork } from '../work/start.ts';

export function addResume(program: Command): void {
  const command = program
    .command('resume')
    .description("Continue an ended task's conversation, or all of a batch that did not complete")
    .argument('<id>', 'a task or a batch')
    .argument('[text]', 'an answer, or a further instruction')
    .action((id: string, message: string | undefined, flags: WorkFlags) =>
      startWork(flags, {
        read: async (settings) => ({ ...settings, id, message: await readPrompt(message) }),
        submit: (errand, request, options) => errand.resume(request, options),
      }),
    );
  addWorkFlags(command);
}
