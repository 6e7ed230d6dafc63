import { listAt, parseObject, textAt, textsOf } from '../shared/fields.ts';

/** The words by which Codex itself takes a failure for a refusal by its sandbox. */
const REFUSAL =
  /operation not permitted|permission denied|read-only file system|seccomp|sandbox|landlock|failed to write file/i;
const FAILED = /^Process exited with code [1-9]\d*\n(?:.*\n)*?Output:\n/m;
const COMMAND_IN_SCRIPT = /\bcmd"?\s*:\s*("(?:\\.|[^"\\])*")/g;

export interface UnreportedCommand {
  id: string;
  command: string;
  output: string;
}

/**
 * Codex sends no notification for a command that fails at once with what looks like a refusal by its sandbox. Such a
 * command may still have changed files, so this finds it in the entries of Codex's transcript.
 */
export class UnreportedCommands {
  /** The calls that have no output yet, by their ids. */
  readonly #calls = new Map<string, unknown>();
  /** The commands that Codex did report while those calls were open. */
  #reported: { id: string; command: string; output: string }[] = [];

  /** Takes an entry's payload. Returns a command if the entry ends one that was not reported. */
  take(payload: unknown): UnreportedCommand | undefined {
    const id = textAt(payload, 'call_id');
    if (textAt(payload, 'item.type') === 'CommandExecution') {
      const command = String(listAt(payload, 'item.command').at(-1));
      const output = textAt(payload, 'item.aggregated_output');
      if (this.#calls.size > 0) this.#reported.push({ id: textAt(payload, 'item.id'), command, output });
    }
    if (['exec_command', 'exec'].includes(textAt(payload, 'name'))) this.#calls.set(id, payload);
    const call = this.#calls.get(id);
    if (!call || !textAt(payload, 'type').endsWith('_output')) return undefined;

    const found = textAt(call, 'name') === 'exec' ? this.#inScript(call, payload) : this.#inCall(call, payload);
    this.#calls.delete(id);
    if (this.#calls.size === 0) this.#reported = [];
    return found && REFUSAL.test(found.output) ? { id, ...found } : undefined;
  }

  #inCall(call: unknown, result: unknown) {
    const [, output] = textAt(result, 'output').split(FAILED);
    if (!output || this.#reported.some(({ id }) => id === textAt(call, 'call_id'))) return undefined;
    return { command: textAt(parseObject(textAt(call, 'arguments')), 'cmd'), output };
  }

  /** Some models run their commands from JavaScript, which prints either a command's whole result or only its output. */
  #inScript(call: unknown, result: unknown) {
    const commands = [...textAt(call, 'input').matchAll(COMMAND_IN_SCRIPT)]
      .map(([, quoted]) => textAt(parseObject(`{"cmd":${quoted}}`), 'cmd'))
      .filter((text) => text && !this.#reported.some(({ command }) => command === text));
    const outputs = textsOf(listAt(result, 'output'), 'text')
      .map((printed) => textAt(parseObject(printed), 'output') || printed)
      .filter((text) => REFUSAL.test(text) && !this.#reported.some(({ output }) => output === text));
    return commands.length > 0 ? { command: commands.join('\n'), output: outputs.join('\n') } : undefined;
  }
}
