import { stripVTControlCharacters } from 'node:util';
import { formatDuration } from '../../core/text.ts';
import type { ToolCall, ToolResult } from '../../core/tool.ts';
import { liveOutput } from '../output/live.ts';
import { redacted } from '../output/redaction.ts';
import type { Workbench } from '../workbench.ts';
import { refusedWrite } from './refused-write.ts';
import { Shell } from './shell.ts';

const KEPT = 'Background jobs were ended too. The folder and exported variables are as before this command.';

/** A task's terminal. Its shell starts on first use and again after a timeout, and commands take turns in it. */
export class TerminalSession {
  readonly #bench: Workbench;
  #shell: Shell | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(bench: Workbench) {
    this.#bench = bench;
  }

  run(command: string, timeoutMs: number | undefined, call: ToolCall): Promise<ToolResult> {
    const result = this.#last.then(() => this.#runNow(command, timeoutMs, call));
    this.#last = result.catch(() => {});
    return result;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#shell?.end();
  }

  async #runNow(command: string, timeoutMs: number | undefined, call: ToolCall): Promise<ToolResult> {
    const shell = await this.#liveShell(call.signal);
    const output = this.#bench.newOutput();
    const show = liveOutput(call);
    let stopped: string | undefined;
    const stop = (reason: string) => {
      stopped ??= reason;
      shell.end().catch(() => {});
    };
    const onAbort = () => stop('Stopped');
    const timer = timeoutMs && setTimeout(stop, timeoutMs, `Timed out after ${formatDuration(timeoutMs)}`);
    call.signal.addEventListener('abort', onAbort);
    try {
      for await (const text of redacted(shell.run(command), this.#bench.redactor)) {
        show(text);
        await output.add(text);
      }
    } finally {
      clearTimeout(timer);
      call.signal.removeEventListener('abort', onAbort);
    }

    const printed = printable(await output.finish());
    const refusal = await refusedWrite(printed, this.#bench);
    const text = refusal ? `${printed}\n[${refusal}]` : printed;
    if (!stopped && shell.status === 0) return { text: text || '[No output. Exit code 0.]' };
    const isOver = stopped !== undefined || shell.status === undefined;
    const note = isOver ? `[${stopped ?? 'The shell died'}. ${KEPT}]` : `[Exit code ${shell.status}.]`;
    return { text: text ? `${text}\n${note}` : note, failed: true };
  }

  async #liveShell(signal: AbortSignal): Promise<Shell> {
    signal.throwIfAborted();
    if (!this.#closed && !this.#shell?.isAlive) {
      await this.#shell?.end();
      this.#shell = await Shell.start(this.#bench.context);
    }
    if (this.#shell && !this.#closed && !signal.aborted) return this.#shell;
    await this.#shell?.end();
    throw new Error('The terminal is closed.');
  }
}

/** Colours cost tokens, and some providers reject control characters. */
function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, '\n')
    .replace(/(?![\n\t])\p{Cc}/gu, '\ufffd')
    .trimEnd();
}
