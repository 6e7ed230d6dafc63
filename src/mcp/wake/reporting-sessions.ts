// What Claude Code and OpenCode have in common. Their tool calls name no session, so errand's hook or plugin reports
// whose each call is, and then waits on its connection for a notice.

import { isDeepStrictEqual } from 'node:util';
import type { Notice } from './notice.ts';
import type { CallOrigin, HostSession } from './sessions.ts';
import type { Reporter } from './socket.ts';

/** A call that the user refuses is reported but never made, and a call is never reported if hooks are switched off. */
const MAX_UNPAIRED = 100;

/** A session that can be woken while its hook or plugin is connected. */
export class ListeningSession implements HostSession {
  #listener: Reporter | undefined;
  #hasWork = false;

  async state(): ReturnType<HostSession['state']> {
    return this.#listener?.isConnected ? 'idle' : 'busy';
  }

  async wake(notice: Notice): Promise<boolean> {
    if (!this.#listener?.isConnected) return false;
    this.#listener.end(notice);
    return true;
  }

  setHasWork(hasWork: boolean): void {
    this.#hasWork = hasWork;
  }

  replaceListener(listener: Reporter | undefined): void {
    this.#listener?.end();
    this.#listener = listener;
  }

  /** Keeps one listener at the end of a turn, or none if there is no work to wait for. */
  endTurn(listener: Reporter): void {
    if (this.#listener?.isConnected) listener.end();
    else this.#listener = listener;
    if (!this.#hasWork) this.replaceListener(undefined);
  }
}

/** Pairs each tool call with the report of it. Either may come first. */
export class CallPairs {
  readonly #reports: { call: unknown; origin: CallOrigin }[] = [];
  readonly #calls: { call: unknown; resolve(origin: CallOrigin): void }[] = [];

  addReport(call: unknown, origin: CallOrigin): void {
    const waiting = takeLatest(this.#calls, call);
    if (waiting) waiting.resolve(origin);
    else keep(this.#reports, { call, origin });
  }

  async originOf(call: unknown): Promise<CallOrigin> {
    return takeLatest(this.#reports, call)?.origin ?? new Promise((resolve) => keep(this.#calls, { call, resolve }));
  }
}

function takeLatest<Entry extends { call: unknown }>(entries: Entry[], call: unknown): Entry | undefined {
  const index = entries.findLastIndex((entry) => isDeepStrictEqual(entry.call, call));
  return index === -1 ? undefined : entries.splice(index, 1)[0];
}

function keep<Entry>(entries: Entry[], entry: Entry): void {
  if (entries.push(entry) > MAX_UNPAIRED) entries.shift();
}
