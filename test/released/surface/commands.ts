// Reads the commands, with their arguments and flags, from `--help`.
import { add, type Surface } from './compare.ts';

/** Flags that work although no help lists them. */
const HIDDEN_FLAGS = ['--goal', '--after', '--max-concurrent-children', '--max-spawn-depth'];
const COMMANDS_WITH_HIDDEN_FLAGS = ['delegate', 'run', 'ask', 'resume', 'mcp'];

export async function readCommands(errand): Promise<Surface> {
  const surface: Surface = {};
  async function addCommand(words: string[]) {
    const { stdout } = await errand([...words, '--help']);
    for (const subcommand of addHelp(surface, words, stdout)) await addCommand([...words, subcommand]);
  }
  await addCommand([]);

  for (const command of COMMANDS_WITH_HIDDEN_FLAGS) {
    for (const flag of HIDDEN_FLAGS) {
      const { stderr } = await errand([command, flag]);
      if (stderr.includes('argument missing')) add(surface, `errand ${command} ${flag}`, 'takes string');
    }
  }
  return surface;
}

/** Adds what one command's help says, and returns the names of its subcommands. */
export function addHelp(surface: Surface, words: string[], help: string): string[] {
  const command = ['errand', ...words].join(' ');
  // A long description wraps onto lines that are indented further than any entry.
  const [usage, ...sections] = help.replaceAll(/\n {3,}/g, ' ').split('\n\n');
  const entriesUnder = (isWanted: (heading: string) => boolean) =>
    sections.filter(isWanted).flatMap((section) => section.match(/(?<=^ {2})\S.*/gm) ?? []);

  add(surface, command);
  const placeholders = usage.match(/[<[](?!options]|command])[^ ]+/g) ?? [];
  const argumentEntries = entriesUnder((section) => section.startsWith('Arguments:'));
  for (const [index, placeholder] of placeholders.entries()) {
    const name = `argument ${index + 1}`;
    add(surface, `${command} ${name}`, ...choicesIn(argumentEntries[index] ?? ''));
    if (placeholder.includes('...')) add(surface, `${command} ${name}`, 'may be repeated');
    if (placeholder.startsWith('<')) add(surface, command, `needs ${name}`);
  }

  const subcommands: string[] = [];
  for (const entry of entriesUnder((section) => !section.startsWith('Arguments:'))) {
    const [, short, long, value] = /^(?:(-\w), )?(--[\w-]+)( [<[])?/.exec(entry) ?? [];
    const [word] = entry.split(' ');
    if (long) {
      const traits = value ? choicesIn(entry) : ['takes no value'];
      add(surface, `${command} ${long}`, ...traits, ...(short ? [`also ${short}`] : []));
    } else if (word === 'help') {
      add(surface, `${command} help`);
    } else {
      subcommands.push(word);
    }
  }
  // A description may have indented lines of its own.
  return subcommands.filter((word) => /^[a-z]/.test(word));
}

function choicesIn(entry: string): string[] {
  const [, choices] = /\(choices: ((?:"[^"]+"(?:, )?)+)/.exec(entry) ?? [];
  return choices?.match(/"[^"]+"/g).map((choice) => `takes ${choice}`) ?? ['takes string'];
}
