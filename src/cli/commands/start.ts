// The commands that start tasks: delegate, run, ask and resume.

import { type Command, Option } from 'commander';
import { ErrandError } from '../../core/errors.ts';
import type { DelegateRequest } from '../../core/requests.ts';
import { currentFolder } from '../connect.ts';
import { addContextFlags, addSubmitFlags, type ContextFlags, type SubmitFlags, toList } from '../flags.ts';
import { readContext, readPrompt, refuseSecondStdinRead, submitAndReport } from '../submit.ts';

interface DelegateFlags extends SubmitFlags, ContextFlags {
  goal?: string;
  tasks?: string;
}

export function addDelegateCommand(program: Command): void {
  const command = program
    .command('delegate')
    .description('Hand one task, or a batch, to subagents')
    .argument('[goal]', 'what the subagent must do; - is stdin')
    .option('--tasks <file>', 'a batch, as JSON, JSON Lines or YAML; - is stdin')
    .option('--name <name>', 'a short name for the task')
    .addOption(new Option('--goal <text>').hideHelp())
    .addOption(new Option('--after <names>').argParser(toList).hideHelp())
    .action(runDelegate);
  addSubmitFlags(addContextFlags(command));
}

function runDelegate(argument: string | undefined, { goal, tasks, context, context_file, ...flags }: DelegateFlags) {
  if ([argument, goal, tasks].filter((given) => given?.trim()).length !== 1) {
    throw new ErrandError(
      'invalid_input',
      'Give either a goal or --tasks FILE, as in: errand delegate "Fix the failing test"',
    );
  }
  return submitAndReport<DelegateRequest>(flags, {
    async read(settings) {
      const shared = { ...settings, context: await readContext(context, context_file) };
      return tasks ? readBatchRequest(tasks, shared) : { ...shared, goal: await readPrompt(argument || goal) };
    },
    submit: (delegation, request, options) => delegation.delegate(request, options),
  });
}

/**
 * Reads the file of `--tasks`. A flag replaces the file's default for the same setting. The exception is the context:
 * the flag's text is put before the file's.
 */
async function readBatchRequest(file: string, flags: DelegateRequest): Promise<DelegateRequest> {
  refuseSecondStdinRead(file);
  const { readTasksFile } = await import('../../config/tasks-file.ts');
  const batch = await readTasksFile(file, currentFolder());
  const context = [flags.context, batch.context].filter(Boolean).join('\n\n');
  return { ...batch, ...flags, context: context || undefined };
}

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description('Start a lead agent that may delegate and ask, then combines the results')
    .argument('<prompt>', 'what the lead must get done')
    .option('--name <name>', 'a short name for the task')
    .action((goal: string, { context, context_file, ...flags }: SubmitFlags & ContextFlags) =>
      submitAndReport(flags, {
        read: async (settings) => ({
          ...settings,
          goal: await readPrompt(goal),
          context: await readContext(context, context_file),
        }),
        submit: (delegation, request, options) => delegation.run(request, options),
      }),
    );
  addSubmitFlags(addContextFlags(command));
}

export function addAskCommand(program: Command): void {
  const command = program
    .command('ask')
    .description('Ask a named agent, in its own folder and its lasting conversation')
    .argument('<address>', 'Project/Agent; a bare project means its Main')
    .argument('<message>', 'the question or request')
    .option('--new', 'start the conversation over')
    .action((address: string, message: string, { context, context_file, ...flags }: SubmitFlags & ContextFlags) =>
      submitAndReport(flags, {
        read: async (settings) => ({
          ...settings,
          address,
          message: await readPrompt(message),
          context: await readContext(context, context_file),
        }),
        submit: (delegation, request, options) => delegation.ask(request, options),
      }),
    );
  addSubmitFlags(addContextFlags(command));
}

export function addResumeCommand(program: Command): void {
  const command = program
    .command('resume')
    .description("Continue an ended task's conversation, or all of a batch that did not complete")
    .argument('<id>', 'a task or a batch')
    .argument('[text]', 'an answer, or a further instruction')
    .action((id: string, message: string | undefined, flags: SubmitFlags) =>
      submitAndReport(flags, {
        read: async (settings) => ({ ...settings, id, message: await readPrompt(message) }),
        submit: (delegation, request, options) => delegation.resume(request, options),
      }),
    );
  addSubmitFlags(command);
}
