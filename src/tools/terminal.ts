import { stripVTControlCharacters } from 'node:util';
import { LONGEST_TIMER_MS } from '../core/clock.ts';
import { formatDuration } from '../core/text.ts';
import type { ToolCall, ToolResult } from '../core/tool.ts';
import { defineTool } from './define.ts';
import { recordDenial } from './denial.ts';
import { liveOutput } from './output.ts';
import { RefusalWatcher } from './refusals/watcher.ts';
import type { ToolResources } from './resources.ts';
import { redacted } from './secrets.ts';
import { ShellProcess } from './shell.ts';

const AFTER_RESTART_NOTE =
  'Background jobs were ended too. The folder and exported variables are as before this command.';

export const terminalTool = defineTool({
  name: 'terminal',
  description:
    'Run a shell command and get its output. It starts in your folder; cd and export last between calls. ' +
    'There is no keyboard input. Start a server in the background, with &. For a command that may hang, add "timeout" in seconds.',
  effect: 'any',
  repeatable: false,
  parameters: {
    command: { type: 'string', description: 'The command', required: true, aliases: ['cmd', 'script', 'code'] },
    timeout: {
      type: 'number',
      description: 'Seconds after which to end it',
      aliases: ['timeout_seconds'],
      unlisted: true,
    },
  },
  async run({ command, timeout = 0 }, session: TerminalSession, call) {
    if (command.includes('\0')) throw new Error('A command cannot contain a NUL character.');
    return session.run(command, timeout > 0 ? Math.min(timeout * 1000, LONGEST_TIMER_MS) : undefined, call);
  },
});

/** A task's terminal. Commands run one at a time in a shell that starts on first use, and again after a timeout. */
export class TerminalSession {
  readonly #resources: ToolResources;
  readonly #refusals: RefusalWatcher;
  #shell: ShellProcess | undefined;
  #lastCommand: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(resources: ToolResources) {
    this.#resources = resources;
    this.#refusals = new RefusalWatcher(resources.context);
  }

  run(command: string, timeoutMs: number | undefined, call: ToolCall): Promise<ToolResult> {
    const result = this.#lastCommand.then(() => this.#runNow(command, timeoutMs, call));
    this.#lastCommand = result.catch(() => {});
    return result;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#shell?.end();
  }

  async #runNow(command: string, timeoutMs: number | undefined, call: ToolCall): Promise<ToolResult> {
    const shell = await this.#liveShell(call.signal);
    const startedAt = Date.now();
    const output = this.#resources.newOutput();
    const show = liveOutput(call);
    let stopReason: string | undefined;
    const stop = (reason: string) => {
      stopReason ??= reason;
      shell.end().catch(() => {});
    };
    const onAbort = () => stop('Stopped');
    const timer = timeoutMs && setTimeout(stop, timeoutMs, `Timed out after ${formatDuration(timeoutMs)}`);
    call.signal.addEventListener('abort', onAbort);
    try {
      // Output that is shown is a sign of life. What background jobs print is none, so it goes only into the result.
      let isOwn = false;
      const pieces = shell.run(command, () => {
        isOwn = true;
      });
      for await (const text of redacted(pieces, this.#resources.redactor)) {
        if (isOwn) show(text);
        isOwn = false;
        await output.add(text);
      }
    } finally {
      clearTimeout(timer);
      call.signal.removeEventListener('abort', onAbort);
    }

    const printed = printable(await output.finish());
    const refusal = await this.#refusals.refusalOf({ command, output: printed, failed: shell.status !== 0, startedAt });
    const text = refusal ? `${printed}\n[${recordDenial(refusal, this.#resources.context)}]` : printed;
    if (!stopReason && shell.status === 0) return { text: text || '[No output. Exit code 0.]' };
    const shellEnded = stopReason !== undefined || shell.status === undefined;
    const note = shellEnded
      ? `[${stopReason ?? 'The shell died'}. ${AFTER_RESTART_NOTE}]`
      : `[Exit code ${shell.status}.]`;
    return { text: text ? `${text}\n${note}` : note, failed: true };
  }

  async #liveShell(signal: AbortSignal): Promise<ShellProcess> {
    signal.throwIfAborted();
    if (!this.#closed && !this.#shell?.isAlive) {
      await this.#shell?.end();
      this.#shell = await ShellProcess.start(this.#resources.context);
    }
    if (this.#shell && !this.#closed && !signal.aborted) return this.#shell;
    await this.#shell?.end();
    throw new Error('The terminal is closed.');
  }
}

/** Removes colours, which cost tokens, and control characters, which some providers reject. */
function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, '\n')
    .replace(/(?![\n\t])\p{Cc}/gu, '\ufffd')
    .trimEnd();
}
