import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Delegation } from '../../core/delegation.ts';
import type { LogEntry } from '../../core/events.ts';
import { isLive } from '../../core/outcome.ts';
import { withErrand } from '../connect.ts';
import { EXIT } from '../exit-codes.ts';
import { trapInterrupts } from '../interrupts.ts';
import { wantsJson } from '../output.ts';
import { painterFor } from '../terminal/paint.ts';
import { safeJson } from '../terminal/safe-text.ts';
import { Transcript } from '../views/transcript.ts';
import { toCount } from '../work/flags.ts';

interface Flags {
  follow?: boolean;
  descendants?: boolean;
  tail?: number;
}

const POLL_MS = 150;

export function addLogs(program: Command): void {
  program
    .command('logs')
    .description("Show a task's transcript")
    .argument('<id>', 'a task, or a batch')
    .option('-f, --follow', 'go on until it ends; Ctrl-C stops nothing')
    .option('--descendants', 'with the transcripts of the tasks that it started')
    .option('--tail <n>', 'only the last N entries', toCount)
    .action((id: string, flags: Flags) => withErrand((errand) => logs(errand, [id], flags)));
}

async function logs(errand: Delegation, ids: string[], flags: Flags): Promise<void> {
  const interrupted = trapInterrupts();
  const tasks = await errand.list({ ids });
  const shown = flags.descendants ? tasks : tasks.filter(({ batch_id }) => batch_id === tasks[0]?.batch_id);
  const transcript = new Transcript(painterFor(process.stdout), { showIds: flags.descendants || shown.length > 1 });
  const format = (entry: LogEntry) => (wantsJson ? `${safeJson(entry)}\n` : transcript.add(entry));

  for await (const page of pages(errand, ids, flags, interrupted)) {
    if (!process.stdout.write(page.map(format).join(''))) await once(process.stdout, 'drain');
  }
  process.stdout.write(transcript.end());
  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
}

async function* pages(errand: Delegation, ids: string[], { follow, descendants, tail }: Flags, signal: AbortSignal) {
  let after: number | undefined;
  while (!signal.aborted) {
    // Asked before the entries are read, so that those of a task's last moment are never missed.
    const more = follow && (await errand.list({ ids })).some(({ status }) => isLive(status));
    const last = after === undefined && tail !== undefined;
    const page = await errand.logs(last ? { ids, descendants, tail: true, limit: tail } : { ids, descendants, after });
    after = page.at(-1)?.seq ?? after;
    if (page.length > 0) yield page;
    else if (more) await sleep(POLL_MS);
    else return;
  }
}
