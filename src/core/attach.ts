// A person takes over a task's conversation in the agent program's own interface.
import type { Evidence, OutdatedEvidence } from './checks/evidence.ts';
import type { ErrorCode } from './errors.ts';
import type { ProcessIdentity } from './processes.ts';
import type { Agent } from './settings.ts';
import { oneLine } from './text.ts';

/** Whether `errand attach` can open a piece of work's conversation. */
export interface Attachable {
  /** A person has the conversation open through `errand attach` now. */
  attached: boolean;
  /** The files that have changed since a person took the piece over. With any, it can land even if it has not completed. */
  files_changed: string[];
  /** Why it cannot be opened, and what to do instead. A piece that only has to be stopped first has none. */
  refusal?: { code: ErrorCode; message: string };
}

/** How to open a conversation without errand. */
export interface AttachCommand {
  /** The latest task of the piece of work. */
  task_id: string;
  /** For a POSIX shell. Where the program needs a key, this names the variable that holds it. */
  command: string;
  /** The folder in which to run it. */
  cwd: string;
  warnings: string[];
}

/** What is known of a task whose conversation was handed to a person. It is stored as JSON, so fields are only added. */
export interface Attachment {
  /** Where the person works. */
  folder: string;
  /** The conversation is locked for as long as one of these processes is alive. */
  holders: ProcessIdentity[];
  /** False once errand has seen that the person is done, and has measured what they left. */
  isOpen: boolean;
  /** When the command was last printed. errand cannot see such a session begin or end. */
  printedAt?: number;
  /** The files as they were when the task was first handed over. `tree` is missing if they could not be read. */
  start?: { tree?: string; at: number };
  changes?: ChangesByHand;
  /** The task's worktree had been removed as unchanged, and was made again. It turns false once the person has left something in it. */
  isRestored?: boolean;
  /** The branch on which the work had landed before the person changed it. */
  landedOn?: string;
}

/** How a task's files differed at the last look. Paths start at the task's folder. */
export interface ChangesByHand {
  /** The git tree of the files, which tells one edit of a file from the next. */
  tree?: string;
  sinceHandover: string[];
  /** This also has the files that were changed between the task's check and the handover. */
  sinceCheck: string[];
  /** Why the files could not be compared, if they could not. */
  problem?: string;
}

const PROGRAMS_WITH_INTERFACE = ['claude', 'codex', 'gemini', 'opencode'];

/** Whether the agent is a program on this machine that can show one of its conversations to a person. */
export function hasInterface({ preset, driver, remote }: Agent): boolean {
  return !remote && PROGRAMS_WITH_INTERFACE.includes(preset ?? driver);
}

/**
 * What a task's files rest on now. A check says nothing about files that have changed since. `changed_checks` stays,
 * because it is a warning, which an edit of some other file must not clear.
 */
export function standingEvidence(
  recorded: Evidence,
  attachment: Attachment | undefined,
): { evidence: Evidence; outdated_evidence?: OutdatedEvidence } {
  const { sinceCheck: files = [], problem } = attachment?.changes ?? {};
  if (recorded === 'unchecked' || (files.length === 0 && !problem)) return { evidence: recorded };
  return {
    evidence: recorded === 'changed_checks' ? recorded : 'unchecked',
    outdated_evidence: { was: recorded, files },
  };
}

/** Completes "Its check no longer counts, because ". */
export function whyOutdated({ files }: OutdatedEvidence): string {
  if (files.length === 0) return 'errand could not compare the files with those that were checked';
  return `${oneLine(files.join(', '), 300)} changed after it`;
}
