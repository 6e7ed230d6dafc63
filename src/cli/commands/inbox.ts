import type { Command } from 'commander';
import { shortId } from '../../core/text.ts';
import { withDelegation } from '../connect.ts';
import { print } from '../output.ts';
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
  await print(inbox, (safe, screen) => inboxLines(safe, { showsPlaces: all, now: Date.now() }, screen));
}

async function runDismiss(ids: string[]): Promise<void> {
  const dismissed = await withDelegation((delegation) => delegation.dismiss(ids));
  await print(dismissed, ({ task_ids }) => [
    task_ids.length > 0
      ? `Dismissed ${task_ids.map(shortId).join(', ')}. Nothing was deleted.`
      : 'None of that is in the inbox.',
  ]);
}
