// The shell commands that errand itself runs for a task: `worktree_setup` and its checks.
import type { CommandResult } from '../../core/attempt/state.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent } from '../../core/events.ts';
import { newId } from '../../core/ids.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import type { Worktree } from '../../core/worktree.ts';
import { runShell, withLastLine } from '../../processes/run-shell.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { setupVariables } from '../../workspace/worktree/environment.ts';
import type { WorktreeRecord } from '../../workspace/worktree/records.ts';
import type { AttemptContext } from './context.ts';
import type { AttemptResources } from './resources.ts';
import { loadWorktrees } from './worktree.ts';

export type CheckName = 'verify' | 'verify_hidden';

interface CheckRequest {
  name: CheckName;
  command: string;
  /** The command as the transcript shows it, if that differs. */
  shown?: string;
  processes: TaskProcesses;
  /** The worktree in which the check runs. */
  worktree?: WorktreeRecord;
}

/** Gives the command's result, and an updated `Worktree` that is to be recorded if the command passed. */
export async function runSetup(
  context: AttemptContext,
  resources: AttemptResources,
  { command, worktree, isNew }: { command: string; worktree: Worktree; isNew: boolean },
): Promise<{ result: CommandResult; worktree: Worktree }> {
  const { env, store } = context.services;
  context.recorder.currentStep.set('starting', `worktree_setup: ${command}`);
  const result = await showingAsToolCall(context, 'worktree_setup', command, (onOutput) =>
    runShell(resources.processes, {
      command,
      writable: [worktree.path, supportFolderOf(worktree.path)],
      env: resources.worktree && setupVariables(resources.worktree, env),
      redactor: store.db.redactor,
      onOutput,
    }),
  );
  // What the command wrote to a new worktree is part of the task's starting point, and not of its changes.
  const prepared = result.passed && isNew ? await (await loadWorktrees()).commitSetup(worktree, env) : worktree;
  return { result, worktree: { ...prepared, setup: command } };
}

/** In a worktree, a check that passed by importing code from the user's checkout counts as failed. */
export async function runCheck(context: AttemptContext, request: CheckRequest): Promise<CommandResult> {
  const { name, command, shown = command, processes, worktree } = request;
  const { redactor } = context.services.store.db;
  const imports = worktree && (await (await loadWorktrees()).watchImports(worktree, command));
  const result = await showingAsToolCall(context, name, shown, (onOutput) =>
    runShell(processes, { command, env: imports?.env, redactor, onOutput }),
  );
  const objection = result.passed && (await imports?.objection());
  return objection ? { passed: false, output: withLastLine(result.output, objection) } : result;
}

/**
 * Shows a command to the watchdog and the transcript as a tool call. It counts neither among the agent's tool calls nor
 * among its changes. Of the hidden check, they get neither the command nor its output.
 */
export async function showingAsToolCall(
  { monitor, recorder }: AttemptContext,
  name: CheckName | 'verify_original' | 'worktree_setup',
  command: string,
  run: (onOutput: (text: string) => void) => Promise<CommandResult>,
): Promise<CommandResult> {
  const isHidden = name === 'verify_hidden';
  const id = newId();
  const emit = (event: AgentEvent) => {
    monitor.watchdog.observe(event, monitor.now());
    if (!isHidden || event.type !== 'tool_output') recorder.transcribe(event);
  };
  monitor.watchdog.begin(`the start of ${name}`, monitor.now());
  emit({ type: 'tool_start', id, name, input: isHidden ? {} : { command }, effect: 'any' });
  try {
    const result = await run((text) => emit({ type: 'tool_output', id, text }));
    emit({ type: 'tool_end', id, output: isHidden ? '' : result.output, failed: !result.passed });
    return result;
  } catch (error) {
    emit({ type: 'tool_end', id, output: messageOf(error), failed: true });
    throw error;
  }
}
