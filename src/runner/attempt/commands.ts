// The shell commands that errand itself runs for a task: `worktree_setup` and `verify`.
import { once } from 'node:events';
import type { CommandResult } from '../../core/attempt/state.ts';
import type { AgentEvent } from '../../core/events.ts';
import { newId } from '../../core/ids.ts';
import type { SpawnRequest } from '../../core/processes.ts';
import type { Worktree } from '../../core/worktree.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { setupVariables } from '../../workspace/worktree/environment.ts';
import type { AttemptContext } from './context.ts';
import type { AttemptResources } from './resources.ts';
import { loadWorktrees } from './worktree.ts';

interface Command extends Pick<SpawnRequest, 'writable' | 'env'> {
  name: 'worktree_setup' | 'verify';
  command: string;
}

const KEPT_HEAD = 4000;
const KEPT_TAIL = 12_000;
/** Extra text that is kept beside each cut until secrets are hidden, since a secret is only recognised whole. */
const MARGIN = 4000;
/** How long output may still come after a command has exited. */
const DRAIN_MS = 1000;

/** Gives the command's result, and an updated `Worktree` that is to be recorded if the command passed. */
export async function runSetup(
  context: AttemptContext,
  resources: AttemptResources,
  { command, worktree, isNew }: { command: string; worktree: Worktree; isNew: boolean },
): Promise<{ result: CommandResult; worktree: Worktree }> {
  const { env } = context.services;
  context.recorder.currentStep.set('starting', `worktree_setup: ${command}`);
  const result = await runCommand(context, resources, {
    name: 'worktree_setup',
    command,
    writable: [worktree.path, supportFolderOf(worktree.path)],
    env: resources.worktree && setupVariables(resources.worktree, env),
  });
  // What the command wrote to a new worktree is part of the task's starting point, and not of its changes.
  const prepared = result.passed && isNew ? await (await loadWorktrees()).commitSetup(worktree, env) : worktree;
  return { result, worktree: { ...prepared, setup: command } };
}

/** In a worktree, a check that passed by importing code from the user's checkout counts as failed. */
export async function runVerify(
  context: AttemptContext,
  resources: AttemptResources,
  command: string,
): Promise<CommandResult> {
  context.recorder.currentStep.set('verifying', command);
  const imports = resources.worktree && (await (await loadWorktrees()).watchImports(resources.worktree, command));
  const result = await runCommand(context, resources, { name: 'verify', command, env: imports?.env });
  const objection = result.passed && (await imports?.objection());
  return objection ? { passed: false, output: withLastLine(result.output, objection) } : result;
}

/**
 * Runs a command with the task's rights. The watchdog and the transcript see it as a tool call, but it counts neither
 * among the agent's tool calls nor among its changes.
 */
async function runCommand(
  context: AttemptContext,
  resources: AttemptResources,
  request: Command,
): Promise<CommandResult> {
  const { services, monitor, recorder } = context;
  const { name, command, writable, env } = request;
  const emit = (event: AgentEvent) => {
    monitor.watchdog.observe(event, monitor.now());
    recorder.transcribe(event);
  };
  const id = newId();
  monitor.watchdog.begin(`the start of ${name}`, monitor.now());
  emit({ type: 'tool_start', id, name, input: { command }, effect: 'any' });
  const shell = ['/bin/sh', '-c', command];
  const child = await resources.processes.spawn({ command: shell, role: 'tool', confine: true, writable, env });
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
      emit({ type: 'tool_output', id, text });
    });
  }
  const [code, signal] = await exited;
  // A server that the command left running would hold its output open for ever.
  await waitAtMost(DRAIN_MS, closed);

  const { redactor } = services.store.db;
  const printed =
    length === tail.length
      ? redactor.text(tail)
      : `${redactor.text(head).slice(0, KEPT_HEAD)}\n[… cut …]\n${redactor.text(tail).slice(-KEPT_TAIL)}`;
  const passed = code === 0;
  const output = passed ? printed : withLastLine(printed, signal ?? `exit code ${code}`);
  emit({ type: 'tool_end', id, output, failed: !passed });
  return { passed, output };
}

function withLastLine(output: string, remark: string): string {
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
