// Runs one of errand's own shell commands for a task, such as a check, and keeps a bounded part of its output.

import { once } from 'node:events';
import type { CommandResult } from '../core/attempt/state.ts';
import { LONGEST_TIMER_MS } from '../core/clock.ts';
import type { SpawnRequest, TaskProcesses } from '../core/processes.ts';
import type { Redactor } from '../core/secrets.ts';
import { formatDuration } from '../core/text.ts';
import { BUSY_SHARE_OF_CORE } from '../core/watchdog.ts';

interface ShellRequest extends Pick<SpawnRequest, 'writable' | 'env'> {
  command: string;
  redactor: Redactor;
  onOutput(text: string): void;
}

const KEPT_HEAD = 4000;
const KEPT_TAIL = 12_000;
/** Extra text that is kept beside each cut until secrets are hidden, since a secret is only recognised whole. */
const MARGIN = 4000;
/** How long output may still come after a command has exited. */
const DRAIN_MS = 1000;

/** Runs a command with the task's rights. */
export async function runShell(processes: TaskProcesses, request: ShellRequest): Promise<CommandResult> {
  const { command, writable, env, redactor, onOutput } = request;
  const shell = ['/bin/sh', '-c', command];
  const child = await processes.spawn({ command: shell, role: 'tool', confine: true, writable, env });
  const exited = once(child, 'exit');
  const closed = once(child, 'close');
  child.stdin.end();

  let head = '';
  let tail = '';
  let length = 0;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      if (head.length < KEPT_HEAD + MARGIN) head += text;
      tail = (tail + text).slice(-(KEPT_HEAD + KEPT_TAIL + MARGIN));
      length += text.length;
      onOutput(text);
    });
  }
  const [code, signal] = await exited;
  // A server that the command left running would hold its output open for ever.
  await waitAtMost(DRAIN_MS, closed);

  const printed =
    length === tail.length
      ? redactor.text(tail)
      : `${redactor.text(head).slice(0, KEPT_HEAD)}\n[… cut …]\n${redactor.text(tail).slice(-KEPT_TAIL)}`;
  const passed = code === 0;
  return { passed, output: passed ? printed : withLastLine(printed, signal ?? `exit code ${code}`) };
}

export function withLastLine(output: string, remark: string): string {
  return `${output.trimEnd()}\n[${remark}]`.trimStart();
}

/** Waits until `promise` is fulfilled or rejected, or until `ms` have passed. */
export function waitAtMost(ms: number, promise: Promise<unknown> | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const stopWaiting = () => {
      clearTimeout(timer);
      resolve();
    };
    Promise.resolve(promise).then(stopWaiting, stopWaiting);
  });
}

/**
 * Runs a command that no watchdog looks after, and then ends all of `processes`. The command fails once it has neither
 * printed nor used the CPU for `silenceMs`, or has run for `ceilingMs`. An abort ends it, and rejects.
 */
export async function runBounded(
  processes: TaskProcesses,
  request: Omit<ShellRequest, 'onOutput'>,
  { silenceMs, ceilingMs, signal }: { silenceMs: number; ceilingMs: number; signal: AbortSignal },
): Promise<CommandResult> {
  signal.throwIfAborted();
  let cause: string | undefined;
  let cpuMs = 0;
  const end = (why?: string) => {
    cause ??= why;
    void processes.endAll().catch(() => {});
  };
  const onSilence = async () => {
    const before = cpuMs;
    cpuMs = await processes.toolCpuMs().catch(() => before);
    if (cpuMs - before > silenceMs * BUSY_SHARE_OF_CORE) silence.refresh();
    else end(`errand ended it after ${formatDuration(silenceMs)} of silence`);
  };
  const onAbort = () => end();
  const silence = setTimeout(onSilence, Math.min(silenceMs, LONGEST_TIMER_MS)).unref();
  const onCeiling = () => end(`errand ended it after ${formatDuration(ceilingMs)}`);
  const ceiling = setTimeout(onCeiling, Math.min(ceilingMs, LONGEST_TIMER_MS));
  signal.addEventListener('abort', onAbort);
  try {
    const result = await runShell(processes, { ...request, onOutput: () => void silence.refresh() });
    signal.throwIfAborted();
    return cause ? { passed: false, output: withLastLine(result.output, cause) } : result;
  } finally {
    clearTimeout(silence);
    clearTimeout(ceiling);
    signal.removeEventListener('abort', onAbort);
    await processes.endAll();
  }
}
