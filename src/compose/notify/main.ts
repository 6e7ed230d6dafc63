import { existsSync } from 'node:fs';
import { notificationOf } from '../../broker/notices.ts';
import { omit } from '../../config/objects.ts';
import { messageOf } from '../../core/errors.ts';
import { AGENT_SHELL_VARIABLES } from '../../processes/agent-shell.ts';
import { restoreKeptVariables } from '../../processes/keeper.ts';
import { waitAtMost } from '../../processes/run-shell.ts';
import { hasDueNotice, type Notice, takeDueNotice } from '../../store/notices.ts';
import { openStore, type Store } from '../../store/store.ts';
import { recordDelivery } from './last-failure.ts';
import { send } from './send.ts';

// The program of a notifier, which `NotifierLauncher` starts as `notifier.js HOME [RUNNER_ID]`. It sends the notices
// that are due, and exits.

/** Commands run one after another, so that they arrive in order. But a slow one holds up the next only for this long. */
const TURN_MS = 1000;

const [home = '', runnerId] = process.argv.slice(2);
restoreKeptVariables();

void main().then(() => process.exit(0));

async function main(): Promise<void> {
  // Opening the store would make a deleted home again.
  if (!existsSync(home)) return;
  const store = await openStore(home, process.env);
  const deliveries = new Set<Promise<void>>();
  for (;;) {
    if (hasDueNotice(store.db, runnerId)) {
      const notice = await store.write(() => takeDueNotice(store.db, runnerId), { retryForever: true });
      if (!notice) continue;
      const notification = notificationOf(store, process.env, notice);
      const delivery = deliver(store, notice, notification).finally(() => deliveries.delete(delivery));
      deliveries.add(delivery);
      // The turn begins with the command. `deliver` reports a failure to make the notification.
      await notification.catch(() => {});
      await waitAtMost(TURN_MS, delivery);
    } else if (deliveries.size > 0) {
      await waitAtMost(TURN_MS, Promise.all(deliveries));
    } else {
      return store.close();
    }
  }
}

async function deliver(store: Store, notice: Notice, pending: ReturnType<typeof notificationOf>): Promise<void> {
  try {
    const notification = await pending;
    if (!notification) return;
    // An agent's session may have started the runner, but the command is the user's own, and may answer an approval.
    await send(notice.command, notification, omit(process.env, AGENT_SHELL_VARIABLES));
    recordDelivery(home, undefined);
  } catch (error) {
    recordDelivery(home, store.db.text(messageOf(error)) ?? '');
  }
}
