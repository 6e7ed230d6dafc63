import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { settleMerges } from '../compose/enter.ts';
import { ErrandError } from '../core/errors.ts';
import { addAgents } from './commands/agents.ts';
import { addAsk } from './commands/ask.ts';
import { addDelegate } from './commands/delegate.ts';
import { addDemo } from './commands/demo.ts';
import { addDoctor } from './commands/doctor.ts';
import { addGc } from './commands/gc.ts';
import { addLogs } from './commands/logs.ts';
import { addMcp } from './commands/mcp.ts';
import { addProject } from './commands/project.ts';
import { addPs } from './commands/ps.ts';
import { addResume } from './commands/resume.ts';
import { addRun } from './commands/run.ts';
import { addSetup } from './commands/setup.ts';
import { addShow } from './commands/show.ts';
import { addSteer } from './commands/steer.ts';
import { addStop } from './commands/stop.ts';
import { addUi } from './commands/ui.ts';
import { addWait } from './commands/wait.ts';
import { addWorker } from './commands/worker.ts';
import { addDiff, addDiscard, addMerge } from './commands/worktrees.ts';
import { note, printJson, wantsJson } from './output.ts';

/** Every command's file is loaded at every start, so whatever is slow to import is imported inside its action. */
const COMMANDS: Record<string, Record<string, (program: Command) => void>> = {
  'Start work:': { delegate: addDelegate, run: addRun, ask: addAsk, resume: addResume },
  'Follow and control it:': {
    wait: addWait,
    show: addShow,
    ps: addPs,
    ui: addUi,
    logs: addLogs,
    steer: addSteer,
    stop: addStop,
  },
  'Worktrees:': { diff: addDiff, merge: addMerge, discard: addDiscard },
  'Projects and hosts:': { project: addProject, agents: addAgents, setup: addSetup, mcp: addMcp, worker: addWorker },
  'This machine:': { demo: addDemo, doctor: addDoctor, gc: addGc },
};

export async function runProgram(args: string[]): Promise<void> {
  try {
    await buildProgram(args[0]).parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // Commander also throws once it has printed the help or the version that was asked for.
    if (error.exitCode !== 0) throw usageError(error);
  }
}

/** Declaring every command takes longer than some take to run, so one that is named first is declared alone. */
function buildProgram(first = ''): Command {
  const isNamed = Object.values(COMMANDS).some((commands) => Object.hasOwn(commands, first));
  const program = new Command('errand')
    .description(manifest.description)
    .option('--json', 'print one JSON document on stdout')
    .option('-V, --version', "print errand's version")
    .on('option:version', printVersion)
    .hook('preAction', () => settleMerges(process.env, note))
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (help) => printAs('help', help), outputError: () => {} });
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const [name, add] of Object.entries(commands)) if (!isNamed || name === first) add(program);
  }
  return program.helpCommand('help [command]', 'Show the help of a command');
}

function printVersion(): never {
  printAs('version', manifest.version);
  throw new CommanderError(0, 'commander.version', manifest.version);
}

function printAs(field: string, text: string): void {
  if (wantsJson) printJson({ [field]: text });
  else process.stdout.write(`${text.trimEnd()}\n`);
}

function usageError({ code, message }: CommanderError): ErrandError {
  const cause = code === 'commander.help' ? 'a command is missing' : message.replace(/^error: /, '');
  const sentence = cause.replace(/\.?(?:\n\((.*)\))?$/, (_, hint?: string) => (hint ? `. ${hint}` : '.'));
  return new ErrandError('invalid_input', `${sentence} ${adviceOn(code, message)}`);
}

function adviceOn(code: string, message: string): string {
  if (code === 'commander.excessArguments') return 'Put quotes around a text that has spaces.';
  if (code === 'commander.unknownOption' && /'-[^']*\s/.test(message))
    return 'Put -- before a text that starts with a dash.';
  return 'Add --help to see the usage.';
}
