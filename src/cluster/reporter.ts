import { pick } from '../config/objects.ts';
import type { LogEntry } from '../core/events.ts';
import type { Outcome } from '../core/outcome.ts';
import type { RemoteProgress } from '../core/relay.ts';
import type { Beat } from '../drivers/remote/protocol.ts';
import type { Station } from './station.ts';

const BEAT_CHARACTERS = 256_000;
const PAGE = 500;

/**
 * What a caller has yet to hear of one task. A heartbeat adds nothing to a workflow's history, but replaces the one
 * before it, so each repeats the transcript from the caller's last receipt on.
 */
export class Reporter {
  readonly task: string;
  readonly #station: Station;
  readonly #since = Date.now();
  #after = 0;

  constructor(task: string, station: Station) {
    this.task = task;
    this.#station = station;
  }

  stored(seq: number): void {
    this.#after = Math.max(this.#after, seq);
  }

  async beat(outcome: Outcome): Promise<Beat> {
    const after = this.#after;
    const [summary] = await this.#station.errand.list({ ids: [this.task] });
    const standing = summary && pick(summary, ['phase', 'step', 'last_sign', 'quiet_seconds', 'window_seconds']);
    const news = this.#news(outcome, await this.#entries(after, BEAT_CHARACTERS));
    return { ...news, standing, after, since: this.#since, at: Date.now() };
  }

  async lastNews(outcome: Outcome): Promise<RemoteProgress> {
    return this.#news(outcome, await this.#entries(this.#after, Number.POSITIVE_INFINITY));
  }

  #news(outcome: Outcome, entries: LogEntry[]): RemoteProgress {
    const seat = { worker: this.#station.name, task: this.task };
    return { seat, entries, spent: pick(outcome, ['tokens', 'cost_usd', 'descendants']) };
  }

  /** Up to the entry that fills `room`. */
  async #entries(after: number, room: number): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    for (let left = room; ; ) {
      const page = await this.#station.errand.logs({
        ids: [this.task],
        after: entries.at(-1)?.seq ?? after,
        limit: PAGE,
      });
      for (const entry of page) {
        entries.push(entry);
        left -= JSON.stringify(entry).length;
        if (left <= 0) return entries;
      }
      if (page.length < PAGE) return entries;
    }
  }
}
