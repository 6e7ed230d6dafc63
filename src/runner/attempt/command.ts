import { once } from 'node:events';
import type { AgentEvent } from '../../core/events.ts';
import { newId } from '../../core/ids.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import type { Environment } from '../../core/settings.ts';
import { within } from './within.ts';

export interface CommandResult {
  passed: boolean;
  /** Both streams together, with the middle cut out of a long one. */
  output: string;
}

interface CommandContext {
  processes: TaskProcesses;
  /** Paths that it may write beyond the task's own. */
  writable?: string[];
  /** Added to the task's environment. */
  env?: Environment;
  /** Gets the command as a tool call. */
  emit(event: AgentEvent): void;
  redact(text: string): string;
}

const KEPT_HEAD = 4000;
const KEPT_TAIL = 12_000;
/** Room at each cut for a secret that straddles it, which must be seen whole to be hidden. */
const MARGIN = 4000;
const DRAIN_MS = 1000;

/** Runs one of errand's own shell commands, such as `verify`, with the task's rights. */
export async function runCommand(name: string, command: string, context: CommandContext): Promise<CommandResult> {
  const { processes, writable, env, emit, redact } = context;
  const id = newId();
  emit({ type: 'tool_start', id, name, input: { command }, effect: 'any' });
  const child = await processes.spawn({
    command: ['/bin/sh', '-c', command],
    role: 'tool',
    confine: true,
    writable,
    env,
  });
  const [exited, closed] = [once(child, 'exit'), once(child, 'close')];
  child.stdin.end();

  let [head, tail, length] = ['', '', 0];
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      if (head.length < KEPT_HEAD + MARGIN) head += text;
      tail = (tail + text).slice(-(KEPT_HEAD + KEPT_TAIL + MARGIN));
      length += text.length;
      emit({ type: 'tool_output', id, text });
    });
  }
  const [code, signal] = await exited;
  // A server that the command left running would hold its output open.
  await within(DRAIN_MS, closed);

  const printed =
    length === tail.length
      ? redact(tail)
      : `${redact(head).slice(0, KEPT_HEAD)}\n[… cut …]\n${redact(tail).slice(-KEPT_TAIL)}`;
  const passed = code === 0;
  const output = passed ? printed : `${printed.trimEnd()}\n[${signal ?? `exit code ${code}`}]`.trimStart();
  emit({ type: 'tool_end', id, output, failed: !passed });
  return { passed, output };
}
