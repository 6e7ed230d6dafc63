#!/usr/bin/env node
// The `errand` command starts here. COMMANDS leads from the name of each command to its code in commands/.

import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { recoverMergesOutsideTask } from '../compose/open-errand.ts';
import { ErrandError } from '../core/errors.ts';
import { addApproveCommand, addDenyCommand } from './commands/approvals.ts';
import { addAttachCommand } from './commands/attach.ts';
import { addCompletionCommand, COMPLETE, printCompletions } from './commands/completion.ts';
import { addSteerCommand, addStopCommand } from './commands/control.ts';
import { addDemoCommand } from './commands/demo.ts';
import { addLogsCommand, addPsCommand, addShowCommand, addWaitCommand } from './commands/follow.ts';
import { addInboxCommand } from './commands/inbox.ts';
import { addLandCommand } from './commands/land.ts';
import { addDoctorCommand, addGcCommand } from './commands/maintenance.ts';
import { addMcpCommand, addSetupCommand } from './commands/mcp.ts';
import { addAgentsCommand, addProjectCommand } from './commands/projects.ts';
import { addAskCommand, addDelegateCommand, addResumeCommand, addRunCommand } from './commands/start.ts';
import { addUiCommand } from './commands/ui.ts';
import { addUsageCommand } from './commands/usage.ts';
import { addWorkerCommand } from './commands/worker.ts';
import { addDiffCommand, addDiscardCommand, addMergeCommand } from './commands/worktrees.ts';
import { EXIT } from './exit.ts';
import { printJson, printNote, printRefusal, tolerateClosedStreams, wantsJson } from './output.ts';

/**
 * The commands, under their headings in the help. Every file in commands/ is loaded at every start, so a command that
 * needs a slow module imports the module inside its action.
 */
const COMMANDS: Record<string, Record<string, (program: Command) => void>> = {
  'Start work:': { delegate: addDelegateCommand, run: addRunCommand, ask: addAskCommand, resume: addResumeCommand },
  'Follow and control it:': {
    inbox: addInboxCommand,
    approve: addApproveCommand,
    deny: addDenyCommand,
    wait: addWaitCommand,
    show: addShowCommand,
    ps: addPsCommand,
    ui: addUiCommand,
    logs: addLogsCommand,
    steer: addSteerCommand,
    stop: addStopCommand,
    attach: addAttachCommand,
  },
  'Worktrees:': { diff: addDiffCommand, land: addLandCommand, merge: addMergeCommand, discard: addDiscardCommand },
  'Projects and hosts:': {
    project: addProjectCommand,
    agents: addAgentsCommand,
    setup: addSetupCommand,
    mcp: addMcpCommand,
    worker: addWorkerCommand,
  },
  'This machine:': {
    demo: addDemoCommand,
    doctor: addDoctorCommand,
    usage: addUsageCommand,
    gc: addGcCommand,
    completion: addCompletionCommand,
  },
};

tolerateClosedStreams();
process.on('uncaughtException', (error) => {
  printRefusal(error);
  process.exit(EXIT.failed);
});

runProgram(process.argv.slice(2)).catch((error: unknown) => {
  // EXIT.refused promises that nothing was started, so a command that has started a task sets another code first.
  process.exitCode ??= EXIT.refused;
  printRefusal(error);
});

async function runProgram(args: string[]): Promise<void> {
  if (args[0] === COMPLETE) return printCompletions(buildProgram(), args.slice(1));
  try {
    await buildProgram(args[0]).parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // Commander also throws once it has printed the help or the version that was asked for.
    if (error.exitCode !== 0) throw usageError(error);
  }
}

/**
 * Declaring all the commands takes longer than some of them take to run. So when the first argument names a command,
 * only that command is declared.
 */
function buildProgram(firstArgument = ''): Command {
  const namesCommand = Object.values(COMMANDS).some((commands) => Object.hasOwn(commands, firstArgument));
  const program = new Command('errand')
    .description(manifest.description)
    .option('--json', 'print one JSON document on stdout')
    .option('-V, --version', "print errand's version")
    .on('option:version', printVersion)
    .hook('preAction', () => recoverMergesOutsideTask(process.env, printNote))
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (help) => printTextOrJson('help', help), outputError: () => {} });
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const [name, addCommand] of Object.entries(commands)) {
      if (!namesCommand || name === firstArgument) addCommand(program);
    }
  }
  return program.helpCommand('help [command]', 'Show the help of a command');
}

function printVersion(): never {
  printTextOrJson('version', manifest.version);
  throw new CommanderError(0, 'commander.version', manifest.version);
}

function printTextOrJson(field: string, text: string): void {
  if (wantsJson) printJson({ [field]: text });
  else process.stdout.write(`${text.trimEnd()}\n`);
}

/** Rewrites an error of Commander's as one line: the cause, Commander's hint if there is one, and advice. */
function usageError({ code, message }: CommanderError): ErrandError {
  const cause = code === 'commander.help' ? 'a command is missing' : message.replace(/^error: /, '');
  const sentence = cause.replace(/\.?(?:\n\((.*)\))?$/, (_, hint?: string) => (hint ? `. ${hint}` : '.'));
  return new ErrandError('invalid_input', `${sentence} ${adviceOn(code, message)}`);
}

function adviceOn(code: string, message: string): string {
  if (code === 'commander.excessArguments') return 'Put quotes around a text that has spaces.';
  if (code === 'commander.unknownOption' && /'-[^']*\s/.test(message)) {
    return 'Put -- before a text that starts with a dash.';
  }
  return 'Add --help to see the usage.';
}
