// Works out what may come next on a command line, from the commands as they are declared.

import type { Argument, Command, Option } from 'commander';
import { type Candidate, type CandidateKind, findCandidates, type Place } from '../../compose/candidates.ts';

export interface Completion {
  /** The shell itself lists files and folders. */
  kind: 'words' | 'files' | 'folders';
  /** The `--flag=` with which the last word starts, or else empty. */
  flag: string;
  candidates: Candidate[];
}

type Source = CandidateKind | 'files' | 'folders';

/**
 * Where the values of a flag or an argument come from, unless it has choices. A key is a flag or the name that the help
 * gives a value. One that starts with a command holds only there, and comes first.
 */
const SOURCES: Record<string, Source> = {
  file: 'files',
  files: 'files',
  globs: 'files',
  schema: 'files',
  dir: 'folders',
  folders: 'folders',
  address: 'addresses',
  'approval-id': 'approvals',
  id: 'any work',
  '--agent': 'agents',
  '--subagent': 'agents',
  '--project': 'projects',
  'remove name': 'projects',
  'steer id': 'live work',
  'stop id': 'live work',
  'wait id': 'awaited work',
  'resume id': 'ended work',
  'attach id': 'single tasks',
  'inbox id': 'waiting work',
  'diff id': 'worktrees',
  'merge id': 'worktrees',
  'discard id': 'worktrees',
  'land ids': 'worktrees',
};

/** How far a command line has got. */
interface Position {
  command: Command;
  /** The arguments that the command has been given. */
  operands: string[];
  /** The flag that the next word is a value of. */
  option?: Option;
  /** A flag such as `--dismiss`, which has had a value and takes more until the next flag. */
  variadic?: Option;
  /** After `--`, no word is a flag. */
  flagsEnded?: boolean;
}

/** `words` follow `errand`, and the last is being typed. The candidates need not start with it: the shell matches them. */
export async function complete(program: Command, words: string[], place: Place): Promise<Completion> {
  const earlier = words.slice(0, -1);
  const current = words.at(-1) ?? '';
  const { command, operands, option, variadic, flagsEnded } = earlier.reduce(advance, {
    command: program,
    operands: [],
  });

  async function valuesOf(target: Option | Argument | undefined, typed: string, flag = ''): Promise<Completion> {
    if (target?.argChoices) return { kind: 'words', flag, candidates: target.argChoices.map((value) => ({ value })) };
    const source = target && sourceOf(command, target);
    if (source === 'files' || source === 'folders') return { kind: source, flag, candidates: [] };
    // A broken settings file or store is for the next command to report. Tab only offers less.
    const found = source ? await findCandidates(source, typed, place).catch(() => []) : [];
    const given = target?.variadic ? earlier : [];
    return { kind: 'words', flag, candidates: found.filter(({ value }) => !given.includes(value)) };
  }

  if (option) return valuesOf(option, current);
  if (current.startsWith('-') && !flagsEnded) {
    const [, name, typed = ''] = /^(--[^=]+)=(.*)/s.exec(current) ?? [];
    if (name) return valuesOf(optionNamed(command, name), typed, `${name}=`);
    return { kind: 'words', flag: '', candidates: flagsOf(command) };
  }
  if (variadic) return valuesOf(variadic, current);
  if (command.commands.length > 0) {
    const isAtName = operands.length === 0 || operands.join() === 'help';
    return { kind: 'words', flag: '', candidates: isAtName ? subcommandsOf(command) : [] };
  }
  const last = command.registeredArguments.at(-1);
  return valuesOf(command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined), current);
}

function advance({ option, ...position }: Position, word: string): Position {
  const { command, operands, variadic, flagsEnded } = position;
  if (option) return { ...position, variadic: option.variadic ? option : undefined };
  if (!flagsEnded && word === '--') return { command, operands, flagsEnded: true };
  if (!flagsEnded && /^-./.test(word)) {
    const named = optionNamed(command, word);
    return { command, operands, option: named?.required ? named : undefined };
  }
  if (variadic) return position;
  const subcommand = operands.length === 0 && command.commands.find((each) => each.name() === word);
  return subcommand ? { ...position, command: subcommand } : { ...position, operands: [...operands, word] };
}

function optionNamed(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short }) => flag === long || flag === short);
}

function sourceOf(command: Command, target: Option | Argument): Source | undefined {
  const names = 'flags' in target ? [target.long, /[<[]([\w-]+)/.exec(target.flags)?.[1]] : [target.name()];
  const keys = [...names.map((name) => `${command.name()} ${name}`), ...names];
  return keys.map((key) => SOURCES[key ?? '']).find(Boolean);
}

function flagsOf(command: Command): Candidate[] {
  const help = command.createHelp();
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  return options.flatMap(({ long, description }) => (long ? { value: long, description } : []));
}

function subcommandsOf(command: Command): Candidate[] {
  const help = command.createHelp();
  return help.visibleCommands(command).map((each) => ({
    value: each.name(),
    description: help.subcommandDescription(each),
  }));
}
