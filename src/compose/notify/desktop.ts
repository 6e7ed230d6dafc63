import type { Notification } from '../../core/notification.ts';
import { safeText } from '../../core/safe-text.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine, shortId } from '../../core/text.ts';
import { findDesktopNotifier, NO_DESKTOP_NOTIFIER } from '../../processes/desktop-notifier.ts';

const TITLES: Record<Notification['kind'], string> = {
  approval: 'A task needs your approval',
  question: 'A task has a question',
  failed: 'A task did not complete',
  conflict: 'A task could not be landed or merged',
  changed_checks: 'A task changed its checks',
  unmerged: 'Work is ready to review',
  done: 'A batch has ended',
};

/** The texts are the script's arguments, so AppleScript never reads them as code. */
const APPLESCRIPT = 'on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run';

export function desktopCommand(notification: Notification, env: Environment, platform = process.platform): string[] {
  const program = findDesktopNotifier(env, platform);
  if (!program) throw new Error(NO_DESKTOP_NOTIFIER);
  const title = `errand: ${TITLES[notification.kind]}`;
  const body = bodyOf(notification);
  if (platform === 'darwin') return [program, '-e', APPLESCRIPT, '--', title, body];
  return [program, '--app-name=errand', '--', title, withoutMarkup(body)];
}

function bodyOf(notification: Notification): string {
  if (notification.kind === 'done') {
    const counts = Object.entries(notification.counts).map(([status, count]) => `${count} ${status}`);
    return `${shortId(notification.batch_id)}: ${counts.join(', ')}`;
  }
  const { task_id, name, goal, detail } = notification;
  return `${shortId(task_id)} ${oneLine(safeText(name ?? goal), 60)}\n${oneLine(safeText(detail), 200)}`;
}

/** notify-send reads backslash escapes in a body, and the desktop then reads links and images in it. */
function withoutMarkup(text: string): string {
  return text.replaceAll('\\', '\\\\').replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
