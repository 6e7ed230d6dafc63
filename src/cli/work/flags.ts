import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ACCESS_LEVELS } from '../../core/access.ts';
import { parseDuration } from '../../core/duration.ts';
import type { CallOptions } from '../../core/requests.ts';

/** What every command that starts work takes. The settings are named as in a request, so they pass straight on. */
export interface WorkFlags extends Omit<CallOptions, 'output_schema'> {
  output_schema?: string;
  detach?: boolean;
  /** In milliseconds. */
  wait?: number;
  trust?: boolean;
  id?: string;
}

export interface ContextFlags {
  context?: string;
  context_file?: string;
}

/** A flag whose value is kept under a request's field: `--max-tokens` under `max_tokens`. */
class Flag extends Option {
  #field = this.name().replaceAll('-', '_');

  override attributeName(): string {
    return this.#field;
  }

  aliasOf(field: keyof CallOptions): this {
    this.#field = field;
    return this.hideHelp();
  }
}

export function addWorkFlags(command: Command, { except = [] }: { except?: string[] } = {}): Command {
  for (const [heading, flags] of Object.entries(workFlags())) {
    for (const flag of flags) if (!except.includes(flag.name())) command.addOption(flag.helpGroup(heading));
  }
  return command;
}

export function addContextFlags(command: Command): Command {
  return command
    .addOption(new Flag('--context <text>', 'what the agent needs to know; it knows nothing else'))
    .addOption(new Flag('--context-file <file>', 'the same, from a file; - is stdin').conflicts('context'));
}

export function waitFlag(): Option {
  return new Option('--wait <duration>', 'give up waiting after this long; the work goes on').argParser(
    toMilliseconds('--wait'),
  );
}

export function toMilliseconds(flag: string): (value: string) => number {
  return (value) => parseDuration(value, flag);
}

function toNumber(value: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(value)) throw new InvalidArgumentError('Expected a number.');
  return Number(value);
}

export function toCount(value: string): number {
  if (!/^0*[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(value);
}

function workFlags(): Record<string, Option[]> {
  const numeric = (flags: string, description?: string) => new Flag(flags, description).argParser(toNumber);
  return {
    'This command:': [
      new Flag('--detach', 'return at once, with the ids').conflicts('wait'),
      waitFlag(),
      new Flag('--id <key>', 'a second call with this key starts nothing, and gets the same tasks'),
      new Flag('--trust', "accept the project file's sensitive keys, this once"),
    ],
    'Who works:': [
      new Flag('--agent <name>', 'builtin, claude, codex, gemini, opencode, hermes, or one from the settings'),
      new Flag('--subagent <name>', 'the agent that does what this one delegates'),
      new Flag('--model <name>', 'such as anthropic/…, openai/…, google/…, openrouter/… or ollama/…'),
      new Flag('--base-url <url>', "the model's server"),
      new Flag('--api-key-env <name>', "the variable that holds the model's key"),
    ],
    'Where, and with what rights:': [
      new Flag('--cwd <dir>', 'the folder to work in'),
      new Flag('--access <level>', 'what it may do').choices(ACCESS_LEVELS),
      new Flag('--sandbox <mode>', 'whether its shell is confined').choices(['auto', 'required', 'off']),
      new Flag('--env-allow <names>', 'secret-looking variables that it may see, with commas between').argParser(
        toList,
      ),
    ],
    'Worktree:': [
      new Flag('--worktree', 'work in a git worktree of its own'),
      new Flag('--worktree-dependencies <folders>', 'ignored folders to copy: auto, none, or a list').argParser(toList),
      new Flag('--worktree-include <files>', 'ignored files to copy, such as .env').argParser(toList),
      new Flag('--worktree-setup <command>', 'runs in the new worktree, before the agent'),
      new Flag('--worktree-root <dir>', 'where worktrees are made').argParser(toFullPath),
    ],
    'Checks:': [
      new Flag('--verify <command>', 'errand runs this after the answer; a failure goes back to the agent'),
      numeric('--verify-rounds <n>', 'how often a failure goes back'),
      new Flag('--output-schema <schema>', 'a JSON Schema for the answer, inline or as a file'),
    ],
    'Limits:': [
      numeric('--concurrency <n>', 'tasks at once; the rest queue'),
      new Flag('--inactivity <duration>', 'the silence that ends a task'),
      new Flag('--tool-inactivity <duration>', 'the same, while a tool call is open'),
      new Flag('--ceiling <duration>', 'the longest that a task may run, however active'),
      new Flag('--startup <duration>', 'the longest that an agent may take to start'),
      numeric('--max-iterations <n>', 'model turns of the builtin agent'),
      numeric('--max-tokens <n>', 'tokens, descendants included'),
      numeric('--max-cost-usd <amount>', 'US dollars, descendants included'),
      numeric('--max-depth <n>', 'levels of subagents'),
      numeric('--max-hops <n>', 'asks in a chain'),
      numeric('--max-tree-tasks <n>', 'tasks that agents may start under one root'),
      numeric('--max-concurrent-children <n>').aliasOf('concurrency'),
      numeric('--max-spawn-depth <n>').aliasOf('max_depth'),
      new Flag('--max-processes <n>').hideHelp().argParser(refuseMachineSetting),
    ],
  };
}

export function toList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').flatMap((item) => item.trim() || [])];
}

function toFullPath(value: string): string {
  return value.startsWith('~') ? value : resolve(value);
}

function refuseMachineSetting(): never {
  throw new InvalidArgumentError("It holds for the whole machine: set max_processes in config.yaml, in errand's home.");
}
