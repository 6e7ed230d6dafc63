import type { Connection, Sighting } from './connection.ts';
import { pack } from './parcel.ts';
import type { Letter, Parcel } from './protocol.ts';

const LARGEST_LETTER_BYTES = 1_000_000;
/** Temporal ends a workflow whose history passes 50 MB or 51,200 events, and the result needs its room. */
const FULLEST_HISTORY = { bytes: 20_000_000, events: 20_000 };
/** A signal, an activity and their workflow tasks. */
const EVENTS_PER_LETTER = 10;

/** Letters for a task's worker, kept in order until the server has them. The workflow takes each id once. */
export class Outbox {
  readonly #waiting = new Map<string, Parcel>();
  readonly #posted = new Set<string>();

  /** False if it can never be sent. */
  post(id: string, letter: Letter): boolean {
    if (this.#posted.has(id)) return true;
    const parcel = pack(letter);
    if (parcel.length > LARGEST_LETTER_BYTES) return false;
    this.#posted.add(id);
    this.#waiting.set(id, parcel);
    return true;
  }

  async flush(connection: Connection, workflowId: string, seen: Sighting): Promise<void> {
    let { historyBytes: bytes, historyEvents: events } = seen;
    for (const [id, parcel] of this.#waiting) {
      // It is stored twice: as a signal, and as an activity's input.
      bytes += 2 * parcel.length;
      events += EVENTS_PER_LETTER;
      if (bytes > FULLEST_HISTORY.bytes || events > FULLEST_HISTORY.events) return;
      await connection.call((workflows) => workflows.getHandle(workflowId).signal('letter', id, parcel));
      this.#waiting.delete(id);
    }
  }
}
