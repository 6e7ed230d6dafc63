// A rough reading of a shell command: enough to tell the parts that only print from those that may write.
import { basename } from 'node:path';
import { clipMiddle } from '../../core/text.ts';

export interface ShellCommand {
  /** The words of every part that may write a file. Empty if the command only prints. */
  writers: string[];
  /** The arguments of the parts that only print. Some of them are files. */
  inputs: string[];
  /** The files that get the output of a part that may write. */
  outputs: string[];
  /** The folders that the command changes to, in order. */
  folders: string[];
  /** Whether the exit code is that of a part that only prints, as in `make | tail`. */
  hidesStatus: boolean;
}

interface SimpleCommand {
  words: string[];
  redirectedTo: string[];
}

/** Programs that write no file unless their output is redirected. Any other program may. */
const ONLY_PRINTS = new RegExp(
  `^(${[
    'cat|tac|nl|head|tail|less|more|zcat|strings|[efz]?grep|rg|jq|cut|tr|uniq|wc|diff|ls|stat|pwd|cd|pushd|popd',
    String.raw`echo|printf|true|false|:|test|\[\[?|exit|sleep|for|fi|done|\}|dmesg|journalctl`,
    'sed(?!.* --?[a-z]*i)|sort(?!.* --?o)|g?awk(?!.*>)|curl(?!.* --?[a-z]*[oO])|find(?!.* -(delete|exec|fprint))',
    String.raw`git( -C \S+| --no-pager)* (log|show|diff|grep|blame|status)`,
    '(docker|podman|kubectl)( compose)? logs|gh (run|issue|pr) view',
  ].join('|')})( |$)`,
  's',
);

const TOKEN = /\d*[<>]&[\d-]+|[\d&]?>[>|]?|<+|\$\(|[;&|()`\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()`<>'"\\])+/gs;
const SEPARATOR = /^(\$\(|[;&|()`\n])$/;
const REDIRECTION = /^[\d&]?>[>|]?$/;
/** Keywords and variable assignments, which come before a program's name. */
const PREAMBLE = /^(if|then|elif|else|while|until|do|time|!|\{|\w+=.*)$/s;
const DEEPEST_SHELL = 3;
/** The middle of a longer command is a file's content, and would only be slow to read. */
const LONGEST_COMMAND = 20_000;

export function readCommand(text: string, home: string | undefined): ShellCommand {
  const expand = (word: string) => (home ? word.replace(/^~(?=\/|$)|\$HOME\b|\$\{HOME\}/g, () => home) : word);
  const command: ShellCommand = { writers: [], inputs: [], outputs: [], folders: [], hidesStatus: false };
  let runsProgram = false;
  for (const part of simpleCommands(clipMiddle(text, LONGEST_COMMAND), 0)) {
    const [program = '', ...args] = part.words.map(expand);
    const files = part.redirectedTo.map(expand);
    const onlyPrints = ONLY_PRINTS.test([basename(program), ...args].join(' '));
    if (program === 'cd' || program === 'pushd') command.folders.push(args.at(-1) ?? expand('~'));
    else if (onlyPrints) command.inputs.push(...args);
    else command.writers.push(program, ...args);
    runsProgram ||= !onlyPrints;
    command.writers.push(...files);
    if (runsProgram) command.outputs.push(...files, ...(program === 'tee' ? args : []));
    command.hidesStatus = onlyPrints || program === 'tee';
  }
  return command;
}

function simpleCommands(text: string, depth: number): SimpleCommand[] {
  let current: SimpleCommand = { words: [], redirectedTo: [] };
  const all = [current];
  let previous = '';
  for (const token of text.match(TOKEN) ?? []) {
    if (SEPARATOR.test(token)) {
      current = { words: [], redirectedTo: [] };
      all.push(current);
    } else if (REDIRECTION.test(previous)) {
      if (!token.startsWith('/dev/')) current.redirectedTo.push(unquote(token));
    } else if (!/^[\d&]?[<>]/.test(token) && (current.words.length > 0 || !PREAMBLE.test(token))) {
      current.words.push(unquote(token));
    }
    // A substitution inside double quotes runs a program that this reading does not see.
    if (token.startsWith('"') && /\$\(|`/.test(token)) all.unshift({ words: ['$()'], redirectedTo: [] });
    previous = token;
  }
  return all
    .filter(({ words, redirectedTo }) => words.length + redirectedTo.length > 0)
    .flatMap((part) => {
      // Codex reports each command as `/bin/bash -lc SCRIPT`.
      const [program = '', flags = '', script] = part.words;
      const isShell = /^(ba|da|z)?sh -\w*c$/.test(`${basename(program)} ${flags}`) && part.redirectedTo.length === 0;
      return isShell && script && depth < DEEPEST_SHELL ? simpleCommands(script, depth + 1) : [part];
    });
}

function unquote(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)/gs,
    (_, single?: string, double?: string, escaped?: string) =>
      single ?? double?.replace(/\\(["\\$`])/g, '$1') ?? escaped ?? '',
  );
}
