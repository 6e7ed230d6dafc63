import { type Command, Option } from 'commander';
import { ErrandError } from '../../core/errors.ts';
import type { DelegateRequest } from '../../core/requests.ts';
import { currentFolder } from '../connect.ts';
import { addContextFlags, addWorkFlags, type ContextFlags, toList, type WorkFlags } from '../work/flags.ts';
import { readContext, readPrompt, requireUnread } from '../work/inputs.ts';
import { startWork } from '../work/start.ts';

interface Flags extends WorkFlags, ContextFlags {
  goal?: string;
  tasks?: string;
}

export function addDelegate(program: Command): void {
  const command = program
    .command('delegate')
    .description('Hand one task, or a batch, to subagents')
    .argument('[goal]', 'what the subagent must do; - is stdin')
    .option('--tasks <file>', 'a batch, as JSON, JSON Lines or YAML; - is stdin')
    .option('--name <name>', 'a short name for the task')
    .addOption(new Option('--goal <text>').hideHelp())
    .addOption(new Option('--after <names>').argParser(toList).hideHelp())
    .action(delegate);
  addWorkFlags(addContextFlags(command));
}

function delegate(argument: string | undefined, { goal, tasks, context, context_file, ...flags }: Flags) {
  if ([argument, goal, tasks].filter((given) => given?.trim()).length !== 1) {
    throw new ErrandError(
      'invalid_input',
      'Give either a goal or --tasks FILE, as in: errand delegate "Fix the failing test"',
    );
  }
  return startWork<DelegateRequest>(flags, {
    async read(settings) {
      const shared = { ...settings, context: await readContext(context, context_file) };
      return tasks ? readBatch(tasks, shared) : { ...shared, goal: await readPrompt(argument || goal) };
    },
    submit: (errand, request, options) => errand.delegate(request, options),
  });
}

/** Flags replace the file's own defaults, but for the context, which comes before the file's. */
async function readBatch(file: string, flags: DelegateRequest): Promise<DelegateRequest> {
  requireUnread(file);
  const { readTasksFile } = await import('../../config/tasks-file.ts');
  const batch = await readTasksFile(file, currentFolder());
  return { ...batch, ...flags, context: [flags.context, batch.context].filter(Boolean).join('\n\n') || undefined };
}
