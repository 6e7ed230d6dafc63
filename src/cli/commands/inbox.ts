import type { Command } from 'commander';
import { TELL_THE_USER, visibleLines } from '../../core/approval.ts';
import type { InboxItem } from '../../core/inbox.ts';
import { shortId } from '../../core/text.ts';
import { isInAgentsShell } from '../../processes/agent-shell.ts';
import { withDelegation } from '../connect.ts';
import { print, wantsJson } from '../output.ts';
import { inboxLines } from '../views/inbox.ts';

export function addInboxCommand(program: Command): void {
  program
    .command('inbox')
    .description('List what waits for you, each with the command that deals with it')
    .option('-a, --all', 'in every project, not only in this one')
    .option('--dismiss <id...>', 'take these tasks or batches off the list; nothing is deleted')
    .action(({ all = false, dismiss }: { all?: boolean; dismiss?: string[] }) =>
      dismiss ? runDismiss(dismiss) : runInbox(all),
    );
}

async function runInbox(all: boolean): Promise<void> {
  const inbox = await withDelegation((delegation) => delegation.inbox({ all }));
  const items = inbox.items.map((item) => (item.kind === 'approval' ? forThisReader(item) : item));
  await print({ ...inbox, items }, (safe, screen) => inboxLines(safe, { showsPlaces: all, now: Date.now() }, screen));
}

function forThisReader(item: InboxItem): InboxItem {
  return {
    ...item,
    // `print` drops escape sequences, and with them any part of a call that is written inside one.
    detail: wantsJson ? item.detail : visibleLines(item.detail).join('\n'),
    next: isInAgentsShell(process.env) ? TELL_THE_USER : item.next,
  };
}

async function runDismiss(ids: string[]): Promise<void> {
  const dismissed = await withDelegation((delegation) => delegation.dismiss(ids));
  await print(dismissed, ({ task_ids }) => [
    task_ids.length > 0
      ? `Dismissed ${task_ids.map(shortId).join(', ')}. Nothing was deleted.`
      : 'None of that is in the inbox.',
  ]);
}
