// What waking needs from a host: to know which of its sessions made a call, and to start a turn in that session.

import type { Notice } from './notice.ts';

export interface HostSessions {
  /**
   * Undefined if the session that made the call cannot be woken. The promise stays pending for as long as the host
   * has not said whose call it is, which may be for ever.
   */
  originOf(call: IncomingCall): Promise<CallOrigin | undefined>;
  /** Takes back any wake-up that the host would otherwise keep for later. Never rejects. */
  close?(): Promise<void>;
}

export interface IncomingCall {
  tool: string;
  input: Record<string, unknown>;
  /** The request's `_meta`. */
  meta: Record<string, unknown> | undefined;
}

export interface CallOrigin {
  /** The same object for every call of one session. */
  session: HostSession;
  /** One of the host's own subagents made the call. It is over once its turn ends, so only its session can be woken. */
  bySubagent: boolean;
}

export interface HostSession {
  /** `busy` stands for any reason why the session cannot be woken just now. `gone` is final. */
  state(): Promise<'idle' | 'busy' | 'gone'>;
  /** Starts a turn. Resolves with false if that has to be tried again later. */
  wake(notice: Notice): Promise<boolean>;
  /** Says whether the session has work to be woken for, so that nothing waits on its behalf in vain. */
  setHasWork?(hasWork: boolean): void;
}
