// A call that the user's own rules say to ask a person about, from the request to the answer.

/** What a driver asks for. */
export interface ApprovalRequest {
  /** The command, or the tool and its input. It is exact and whole, apart from hidden secrets. */
  call: string;
  /** What asks, such as `the rule Bash(git push:*)` or `a hook`. */
  askedBy: string;
  /** The folder that the agent works in. */
  cwd: string;
  /** For a program that gives up on a request by itself: the longest that the person may take. */
  longestWaitMs?: number;
}

/** How long a command that waits on a terminal gives the person, if `approval_wait` is not set. */
export const TERMINAL_WAIT_MS = 600_000;

/** A call that waits for a person. Times are epoch milliseconds. */
export interface Approval {
  approval_id: string;
  task_id: string;
  batch_id: string;
  /** The task's goal on one line, cut short if it is long. */
  goal: string;
  agent: string;
  /** The folder that the agent works in, which may be in a worktree. */
  cwd: string;
  /** The command, or the tool and its input. An agent wrote it, so show it whole and through `visibleLines`. */
  call: string;
  /** What asks, such as `the rule Bash(git push:*)` or `a hook`. */
  asked_by: string;
  asked_at: number;
  /** With no answer by then, the call is refused. */
  expires_at: number;
}

export interface AnsweredApproval extends Approval {
  answer: 'approved' | 'denied';
}

/** How a request for approval ended. Only `approved` lets the call run. */
export type Verdict =
  | { type: 'approved' }
  /** `text` is what the person wants the agent to know. */
  | { type: 'denied'; text?: string }
  | { type: 'expired'; waitedMs: number }
  /** There was nobody to ask, or the terminal that asked has gone. */
  | { type: 'unattended' }
  /** The agent no longer waits for the answer. */
  | { type: 'withdrawn' };

/** What an agent gets in place of the command that answers an approval, which it would try to run. */
export const TELL_THE_USER = 'Only the user can answer this. Tell them that it waits in their errand inbox.';

/** Matches what draws nothing, moves the cursor, reorders text or only looks like a space. A tab is harmless. */
const INVISIBLE = /(?![\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** The lines of a call as a person must see them. Nothing is dropped, and each invisible character is spelled out. */
export function visibleLines(call: string): string[] {
  const spellOut = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return call.split('\n').map((line) => line.replace(INVISIBLE, spellOut));
}

/** As `visibleLines`, for a place that has room for only one line. */
export function visibleLine(text: string): string {
  return visibleLines(text).join(' ');
}
