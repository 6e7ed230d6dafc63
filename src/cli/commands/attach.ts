// The command that hands a task's conversation to the person at the terminal.

import type { Command } from 'commander';
import type { ErrandHandle } from '../../compose/open-errand.ts';
import type { DelegationApi } from '../../core/delegation.ts';
import { ErrandError, messageOf } from '../../core/errors.ts';
import { isLive } from '../../core/outcome.ts';
import { oneLine, shellWord, shortId } from '../../core/text.ts';
import type { TaskDetail } from '../../core/views.ts';
import { currentFolder, refuseInsideTask, withDelegation } from '../connect.ts';
import { EXIT } from '../exit.ts';
import { print, printNote, wantsJson } from '../output.ts';
import { pollUntilEnded } from './control.ts';

interface AttachOptions {
  print?: boolean;
  stop?: boolean;
}

export function addAttachCommand(program: Command): void {
  program
    .command('attach')
    .description("Take over a task's conversation in its agent's own interface")
    .argument('<id>', 'a task')
    .option('--print', 'print the command and its folder; start nothing and lock nothing')
    .option('--stop', 'stop the task first if it is still running, without asking')
    .action(runAttach);
}

function runAttach(id: string, options: AttachOptions): Promise<void> {
  refuseInsideTask('take over a conversation');
  return withDelegation(async (delegation, handle) => {
    // Every refusal comes before the stop, so that no task is stopped in vain.
    const detail = await delegation.detail(id);
    const { refusal } = detail.attach;
    if (refusal) throw new ErrandError(refusal.code, refusal.message);
    if (!options.print) requireTerminal(detail);
    await stopLiveTasks(delegation, detail, options);
    await (options.print ? printCommand(delegation, id) : openInterface(delegation, handle, id));
  });
}

/** Under `--json`, stdout may be a pipe that waits for the result. The program then draws on stderr. */
function screenStream() {
  return wantsJson && !process.stdout.isTTY ? process.stderr : process.stdout;
}

function hasTerminal(): boolean {
  return process.stdin.isTTY && screenStream().isTTY;
}

function requireTerminal({ task_id }: TaskDetail): void {
  if (hasTerminal()) return;
  const advice = `Run it in one, or get the program's own command with: errand attach ${shortId(task_id)} --print`;
  throw new ErrandError('unsupported', `errand attach needs a terminal. ${advice}`);
}

/** A task ends only after its program has exited, so the conversation is free once this resolves. */
async function stopLiveTasks(delegation: DelegationApi, { piece }: TaskDetail, options: AttachOptions): Promise<void> {
  const live = piece.filter(({ status }) => isLive(status));
  const [first] = live;
  if (!first) return;
  const state = `Task ${shortId(first.task_id)} is still ${first.status}.`;
  const mayAsk = process.stdin.isTTY && process.stderr.isTTY;
  if (!options.stop && !(mayAsk && (await confirm(`${state} Stop it and take over?`)))) {
    throw new ErrandError('wrong_state', `${state} Wait for it to end, or add --stop.`);
  }
  const ids = live.map(({ task_id }) => task_id);
  await delegation.stop(ids);
  printNote(`Stopping task ${shortId(first.task_id)}…`);
  if ((await pollUntilEnded(delegation, ids)).some(({ status }) => isLive(status))) {
    process.exitCode = EXIT.stillGoing;
    throw new ErrandError('wrong_state', `Task ${shortId(first.task_id)} is still stopping. Try again in a moment.`);
  }
}

async function confirm(question: string): Promise<boolean> {
  const { createInterface } = await import('node:readline');
  // The terminal's own line editing is enough, and it leaves the terminal's modes as the program expects them.
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stderr.write(`${question} [y/N] `);
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}

async function printCommand(delegation: DelegationApi, id: string): Promise<void> {
  const printed = await delegation.attachCommand(id);
  await print(printed, ({ command, cwd }) => [`cd ${shellWord(cwd)} && ${command}`]);
  if (wantsJson) return;
  for (const warning of printed.warnings) printNote(warning);
  printNote('Nothing was started or locked. Quit the program before you resume, merge or land this task.');
}

async function openInterface(delegation: DelegationApi, handle: ErrandHandle, id: string): Promise<void> {
  const { runInForeground } = await import('../../processes/foreground.ts');
  const interrupted = new AbortController();
  const interrupt = () => interrupted.abort(new ErrandError('wrong_state', 'Interrupted. Nothing was opened.'));
  process.once('SIGINT', interrupt);
  const caller = { kind: 'user', cwd: currentFolder() } as const;
  const taken = await handle.takeOver(caller, id, { signal: interrupted.signal, report: stepPrinter() });
  const { taskId, agentName, cwd, launch, warnings } = taken;
  for (const warning of warnings) printNote(warning);
  printNote(`Opening task ${shortId(taskId)} in ${agentName}, in ${cwd}. Quit ${agentName} to hand it back.`);

  const exitCode = await runInForeground({
    command: launch.command,
    cwd,
    env: { ...process.env, ...launch.env },
    stdout: screenStream().fd,
    onStart: (program) => void taken.shareWith(program).catch(() => {}),
  }).catch(async (error) => {
    await taken.release();
    throw new ErrandError('agent_unavailable', `${agentName} could not be started: ${messageOf(error)}`);
  });
  process.exitCode = exitCode;
  const files_changed = await taken.changedFiles();
  await taken.release();
  const { evidence, outdated_evidence, next } = (await delegation.detail(taskId)).outcome;
  const result = { task_id: taskId, exit_code: exitCode, cwd, files_changed, evidence, outdated_evidence, next };
  await print(result, ({ files_changed }) => [
    describeChanges(files_changed),
    ...(outdated_evidence ? ["The task's check no longer counts."] : []),
    ...(next ? [`Next: ${next}`] : []),
  ]);
}

/** Prints each step once. A copy repeats its step many times a second, followed by a count of files. */
function stepPrinter(): (step: string) => void {
  let last: string | undefined;
  return (step) => {
    if (last && step.startsWith(`${last}: `)) return;
    last = step;
    printNote(step);
  };
}

function describeChanges(files: string[] | null): string {
  if (!files) return 'errand could not tell which files you changed.';
  return files.length > 0 ? `You changed ${oneLine(files.join(', '), 400)}.` : 'You changed no files.';
}
