import { stripVTControlCharacters } from 'node:util';
import { REFUSED_GIT_WRITE } from '../core/refused-git.ts';
import { formatDuration, oneLine } from '../core/text.ts';
import type { ToolCall, ToolResult } from '../core/tool.ts';
import { defineTool, MAX_TIMER_MS } from './define.ts';
import { AccessDeniedError, recordDenial } from './denial.ts';
import { liveOutput } from './output.ts';
import type { ToolResources } from './resources.ts';
import { redacted } from './secrets.ts';
import { ShellProcess } from './shell.ts';

const AFTER_RESTART_NOTE =
  'Background jobs were ended too. The folder and exported variables are as before this command.';

/**
 * The sandbox reports a refused write only to the command, so errand looks for the error in the command's output, as
 * shells, Node, Python and Rust print it.
 */
const SANDBOX_ERROR = process.platform === 'darwin' ? 'operation not permitted' : 'read-only file system';
const REFUSED_WRITE = new RegExp(String.raw`^.{0,300}(: |\] )${SANDBOX_ERROR}($|[,:] | \(os error).*`, 'im');

export const terminalTool = defineTool({
  name: 'terminal',
  description:
    'Run a shell command and get its output. It starts in your folder; cd and export last between calls. ' +
    'There is no keyboard input. Start a server in the background, with &.',
  effect: 'any',
  repeatable: false,
  parameters: {
    command: { type: 'string', description: 'The command', required: true, aliases: ['cmd', 'script', 'code'] },
    timeout: { type: 'number', description: 'Seconds after which to end it', aliases: ['timeout_seconds'] },
  },
  async run({ command, timeout = 0 }, session: TerminalSession, call) {
    if (command.includes('\0')) throw new Error('A command cannot contain a NUL character.');
    return session.run(command, timeout > 0 ? Math.min(timeout * 1000, MAX_TIMER_MS) : undefined, call);
  },
});

/** A task's terminal. Commands run one at a time in a shell that starts on first use, and again after a timeout. */
export class TerminalSession {
  readonly #resources: ToolResources;
  #shell: ShellProcess | undefined;
  #lastCommand: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(resources: ToolResources) {
    this.#resources = resources;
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
      for await (const text of redacted(shell.run(command), this.#resources.redactor)) {
        show(text);
        await output.add(text);
      }
    } finally {
      clearTimeout(timer);
      call.signal.removeEventListener('abort', onAbort);
    }

    const printed = printable(await output.finish());
    const refusal = await recordRefusedWrite(printed, this.#resources);
    const text = refusal ? `${printed}\n[${refusal}]` : printed;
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

/**
 * If a command's output shows that the sandbox refused a write, records a denial and returns the text for the model.
 */
async function recordRefusedWrite(output: string, resources: ToolResources): Promise<string | undefined> {
  const { processes, spec } = resources.context;
  const [line] = REFUSED_WRITE.exec(output) ?? REFUSED_GIT_WRITE.exec(output) ?? [];
  if (!line || !(await processes.canConfine())) return undefined;
  const setting = spec.settings.access === 'read' ? 'access: write, or full outside its folder' : 'access: full';
  return recordDenial(
    new AccessDeniedError(`The sandbox refused a command's write (${oneLine(line, 200)})`, setting),
    resources.context,
  );
}
