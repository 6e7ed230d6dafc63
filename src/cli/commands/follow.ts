// The commands that follow tasks without changing them: wait, show, ps and logs.

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { DelegationApi } from '../../core/delegation.ts';
import type { LogEntry } from '../../core/events.ts';
import { isLive } from '../../core/outcome.ts';
import { safeJson } from '../../core/safe-text.ts';
import { withDelegation } from '../connect.ts';
import { EXIT, exitCodeOf, trapInterrupts } from '../exit.ts';
import { toCount, waitFlag } from '../flags.ts';
import { print, wantsJson } from '../output.ts';
import { printOutcomes } from '../print-outcomes.ts';
import { painterFor } from '../terminal.ts';
import { taskTable } from '../views/tasks.ts';
import { TranscriptFormatter } from '../views/transcript.ts';
import { openProgress, waitWithProgress } from '../wait.ts';

const LOGS_POLL_MS = 150;

export function addWaitCommand(program: Command): void {
  program
    .command('wait')
    .description('Wait for outcomes; Ctrl-C ends only the wait')
    .argument('<id...>', 'tasks or batches; a unique prefix is enough')
    .addOption(waitFlag())
    .action(runWait);
}

function runWait(ids: string[], flags: { wait?: number }): Promise<void> {
  const interrupted = trapInterrupts();
  return withDelegation(async (delegation) => {
    const progress = await openProgress();
    const outcome = await waitWithProgress(delegation, ids, { timeoutMs: flags.wait, interrupted, progress });
    process.exitCode = interrupted.aborted ? EXIT.interrupted : exitCodeOf(outcome);
    await printOutcomes(delegation, outcome);
  });
}

export function addShowCommand(program: Command): void {
  program
    .command('show')
    .description('Show outcomes as they stand')
    .argument('<id...>', 'tasks or batches; a unique prefix is enough')
    .action((ids: string[]) =>
      withDelegation(async (delegation) => {
        const outcome = await delegation.show(ids);
        process.exitCode = exitCodeOf(outcome);
        await printOutcomes(delegation, outcome);
      }),
    );
}

export function addPsCommand(program: Command): void {
  program
    .command('ps')
    .description('Show the tree of tasks, each with its last sign of life')
    .option('-a, --all', 'ended work too: the newest 200 tasks')
    .option('--limit <n>', 'the newest N tasks, ended or not', toCount)
    .action(runPs);
}

async function runPs(flags: { all?: boolean; limit?: number }): Promise<void> {
  const all = flags.all || flags.limit !== undefined;
  const tasks = await withDelegation((delegation) => delegation.list(all ? { all, limit: flags.limit } : {}));
  const nothing = all ? 'There are no tasks yet.' : 'Nothing is running. `errand ps --all` shows ended tasks.';
  await print({ tasks }, ({ tasks }, screen) => (tasks.length > 0 ? taskTable(tasks, screen) : [nothing]));
}

interface LogsFlags {
  follow?: boolean;
  descendants?: boolean;
  tail?: number;
}

export function addLogsCommand(program: Command): void {
  program
    .command('logs')
    .description("Show a task's transcript")
    .argument('<id>', 'a task, or a batch')
    .option('-f, --follow', 'go on until it ends; Ctrl-C stops nothing')
    .option('--descendants', 'with the transcripts of the tasks that it started')
    .option('--tail <n>', 'only the last N entries', toCount)
    .action((id: string, flags: LogsFlags) => withDelegation((delegation) => printLogs(delegation, [id], flags)));
}

async function printLogs(delegation: DelegationApi, ids: string[], flags: LogsFlags): Promise<void> {
  const interrupted = trapInterrupts();
  const tasks = await delegation.list({ ids });
  // The list has descendants too. The tasks that were asked for are those in the batch of the first task.
  const shown = flags.descendants ? tasks : tasks.filter(({ batch_id }) => batch_id === tasks[0]?.batch_id);
  const showIds = flags.descendants || shown.length > 1;
  const transcript = new TranscriptFormatter(painterFor(process.stdout), { showIds });
  const format = (entry: LogEntry) => (wantsJson ? `${safeJson(entry)}\n` : transcript.add(entry));

  for await (const page of readLogPages(delegation, ids, flags, interrupted)) {
    if (!process.stdout.write(page.map(format).join(''))) await once(process.stdout, 'drain');
  }
  process.stdout.write(transcript.end());
  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
}

async function* readLogPages(
  delegation: DelegationApi,
  ids: string[],
  { follow, descendants, tail }: LogsFlags,
  signal: AbortSignal,
) {
  let after: number | undefined;
  while (!signal.aborted) {
    // The status is read before the entries. In the other order, a task could write its last entries and end between
    // the two reads, and those entries would be missed.
    const mayGrow = follow && (await delegation.list({ ids })).some(({ status }) => isLive(status));
    const startsAtTail = after === undefined && tail !== undefined;
    const page = await delegation.logs(
      startsAtTail ? { ids, descendants, tail: true, limit: tail } : { ids, descendants, after },
    );
    after = page.at(-1)?.seq ?? after;
    if (page.length > 0) yield page;
    else if (mayGrow) await sleep(LOGS_POLL_MS);
    else return;
  }
}
