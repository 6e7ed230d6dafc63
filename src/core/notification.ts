import type { InboxItem } from './inbox.ts';
import type { Status } from './outcome.ts';

/** What a `notify` command reads on stdin: a new inbox item, or the end of a batch that nobody was waiting for. */
export type Notification = InboxItem | { kind: 'done'; batch_id: string; counts: Partial<Record<Status, number>> };

/** The value of `notify` that uses the desktop's own notifications instead of a shell command. */
export const DESKTOP = 'desktop';
