import type { InboxItem, InboxKind } from '../../src/core/inbox.ts';
import type { TaskDetail } from '../../src/core/views.ts';

export const KIND_HEADINGS: Record<InboxKind, string> = {
  approval: 'To approve',
  question: 'Questions',
  failed: 'Failed',
  conflict: 'Left out',
  changed_checks: 'Changed their checks',
  unmerged: 'Ready to land',
};

/** The inbox keeps in its address the project or batch that it is narrowed to, and the open item or landing. */
export const INBOX_PARAMETERS = ['in', 'item', 'landing'] as const;

export type InboxPlace = Partial<Record<(typeof INBOX_PARAMETERS)[number], string>>;

export function inboxPath(place: InboxPlace): string {
  const query = new URLSearchParams(Object.entries(place).filter(([, value]) => value)).toString();
  return query ? `/?${query}` : '/';
}

const APPROVAL_KEY = 'approval-';

/** Names an item in the list and in the address. A task can have several approvals, so those go by their own ids. */
export function keyOf({ approval_id, task_id }: InboxItem): string {
  return approval_id ? APPROVAL_KEY + approval_id : task_id;
}

export function approvalIdIn(key: string): string | undefined {
  return key.startsWith(APPROVAL_KEY) ? key.slice(APPROVAL_KEY.length) : undefined;
}

export function holdsCompletedWork({ kind }: InboxItem): boolean {
  return kind === 'conflict' || kind === 'changed_checks' || kind === 'unmerged';
}

/** Whether a piece can land: its agent has completed it, or a person has taken it over and changed its files. */
export function isFinished({ status, attach }: TaskDetail): boolean {
  return status === 'completed' || attach.files_changed.length > 0;
}

/** The project's name, or else the folder. */
export function placeOf({ project, cwd }: Pick<InboxItem, 'project' | 'cwd'>): string {
  return project ?? cwd;
}

/** The project's name, or else the last part of the folder's path. */
export function placeNameOf({ project, cwd }: Pick<InboxItem, 'project' | 'cwd'>): string {
  return project ?? (cwd.split('/').at(-1) || cwd);
}
