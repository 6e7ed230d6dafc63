import type { Evidence } from './checks/evidence.ts';

/** The kinds of thing that can wait for a person, most urgent first. */
export const INBOX_KINDS = ['approval', 'question', 'failed', 'conflict', 'changed_checks', 'unmerged'] as const;

export type InboxKind = (typeof INBOX_KINDS)[number];

/** One piece of work, or one call of a running task, that waits for a person. */
export interface InboxItem {
  kind: InboxKind;
  /** For an approval: the id with which to answer it. */
  approval_id?: string;
  /** The piece's latest task. */
  task_id: string;
  /** The batch of the piece's first task, through which the whole batch can be landed. */
  batch_id: string;
  name: string | null;
  /** The goal on one line, cut short if it is long. */
  goal: string;
  /** The exact call, the question, the error, or the files concerned. */
  detail: string;
  /** For an approval: the rule or hook that asks for it. */
  asked_by?: string;
  /** For an approval: when it is refused if nobody has answered, in epoch milliseconds. */
  expires_at?: number;
  /** The command that deals with the item. */
  next: string;
  evidence: Evidence;
  project: string | null;
  cwd: string;
  /** When the task ended, or asked for the approval, in epoch milliseconds. */
  ended_at: number;
}

export interface Inbox {
  /** Most urgent first, and oldest first within a kind. */
  items: InboxItem[];
  /** How many more items other projects have. */
  elsewhere: number;
  /** How many items the query's `recent` left out, if any. */
  older?: number;
  /** Commands that each deal with several items at once: resuming a batch, and landing all that is ready. */
  next: string[];
}

export interface InboxQuery {
  /** Every project's items, instead of those of the caller's project. */
  all?: boolean;
  /** Of the questions and failures that left no worktree, of which there can be thousands, read only the newest so many. */
  recent?: number;
}

/** What was last done, or tried, with a piece of work after its latest task had ended. */
export interface Handling {
  /** `left_out` is work that `land` or `merge` could not take. It waits in the inbox as a conflict. */
  state: 'landed' | 'merged' | 'discarded' | 'left_out';
  /** The branch that the work landed on, or that `land` left it out of. */
  branch?: string;
  /** For work that `merge` left out: the message of a resume with which its agent can resolve the conflict. */
  request?: string;
  /** For `left_out`: why, in one sentence. */
  message?: string;
  /** For `left_out`: the conflicting hunks, or the output of the check or hook that failed. */
  output?: string;
  /** For `left_out`: the command that deals with it. */
  next?: string;
}
