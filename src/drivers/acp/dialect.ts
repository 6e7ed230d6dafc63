import type { DriverContext } from '../../core/driver.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';
import type { Usage } from '../shared/usage.ts';

/** What the protocol leaves to each agent. */
export interface Dialect {
  /** The way to mend a failed login. */
  login: string;
  launch(context: DriverContext): Promise<ProgramLaunch>;
  /** The model to ask for once the session is open, if its launch cannot name one. */
  sessionModel?(context: DriverContext): string | undefined;
  /** How a steer gets in: as a second prompt that joins the turn, by cancelling between tools, or after the turn. */
  steering: 'join' | 'cancel' | 'afterwards';
  /** errand has set it up to ask before whatever the task's access might forbid. */
  asksFirst?: boolean;
  /** A `pending` tool call is only announced: its arguments are still streaming. */
  announcesTools?: boolean;
  /** It reports no result of an edit, so the files must be measured. */
  silentEdits?: boolean;
  /** It ends a failed turn like any other, with the error as its text. Only the missing usage gives that away. */
  hidesFailures?: boolean;
  /** It opens an unknown session without complaint, and describes only one that it has. */
  hidesLostSessions?: boolean;
  /** It ends a turn as usual when its retries run out. Only a reply that it accepts is followed by its usage. */
  hidesBrokenStreams?: boolean;
  /** For a failed call's output: the entry for `denied`, if the program refused the call by a rule of its own. */
  ownRefusal?(output: string): string | undefined;
  toolName?(call: { id: string; title: string }): string;
  /** Reads the agent's own record of a session. The reader gives `undefined` while it cannot be read. */
  ledger?(context: DriverContext, sessionId: string): () => Promise<Ledger | undefined>;
}

/** What an agent records of a conversation but does not tell over the protocol. */
export interface Ledger {
  /** Rises with real work. */
  size: number;
  /** Totals for the whole conversation. */
  usage: Usage;
  model?: string;
  /** When the message came that its latest request answers, in epoch milliseconds. */
  answering?: number;
  lastReply?: { text: string; truncated: boolean; errorStatus?: number };
}
