import { ErrandError, refusalOf } from '../core/errors.ts';
import { isLive, type Outcome } from '../core/outcome.ts';
import { shortId } from '../core/text.ts';
import { pack, unpack } from '../drivers/remote/parcel.ts';
import {
  BEAT_MS,
  type Claim,
  type Delivery,
  type Letter,
  type Parcel,
  type Result,
} from '../drivers/remote/protocol.ts';
import { type Admission, admit } from './admit.ts';
import { deliverResult, resultOf } from './delivery.ts';
import { Reporter } from './reporter.ts';
import { readRequest } from './request.ts';
import { type Activity, nameOf, type Station, type Ticket } from './station.ts';

/** Takes tasks from the cluster to this machine's errand, and their progress and outcomes back. */
export class Carrier {
  readonly #station: Station;
  readonly #reporters = new Map<string, Reporter>();

  constructor(station: Station) {
    this.#station = station;
  }

  carries(ticket: Ticket): boolean {
    return this.#reporters.has(nameOf(ticket));
  }

  /** Gives `null` if the offer has lapsed. It may be cut off and run again at any point: the task goes on meanwhile. */
  async carry(offer: number, request: Parcel, activity: Activity): Promise<Delivery | null> {
    const { name: worker, connection } = this.#station;
    const ticket = { id: activity.workflowId, offer };
    let details: Parcel | undefined;
    // On a timer of its own: a heartbeat says that this worker lives, however long a step here takes.
    const pulse = setInterval(() => activity.heartbeat(details), BEAT_MS);
    const publish = (parcel: Parcel) => {
      details = parcel;
      activity.heartbeat(details);
      pulse.refresh();
    };
    try {
      const claim: Claim = { worker, offer };
      const isOurs = await connection.call((workflows) =>
        workflows.getHandle(ticket.id).executeUpdate('claim', { args: [claim] }),
      );
      if (!isOurs) return null;
      return await deliverResult(await this.#see(request, ticket, activity, publish), ticket.id, connection);
    } finally {
      clearInterval(pulse);
    }
  }

  /** Throws while the task is not being carried, so that Temporal tries again. */
  async deliver(parcel: Parcel, ticket: Ticket): Promise<void> {
    const reporter = this.#reporters.get(nameOf(ticket));
    if (!reporter) throw new Error('The task is not being carried just now.');
    const letter = unpack<Letter>(parcel);
    if ('steer' in letter) {
      // The caller sees from the transcript that its agent never got it.
      await this.#station.errand.steer(reporter.task, letter.steer).catch(unlessRefusal);
    } else if (letter.task === reporter.task) {
      reporter.stored(letter.stored);
    }
  }

  async #see(request: Parcel, ticket: Ticket, activity: Activity, publish: (beat: Parcel) => void): Promise<Result> {
    const station = this.#station;
    let admission: Admission;
    try {
      admission = await admit(readRequest(request), ticket, station);
    } catch (error) {
      const refusal = refusalOf(unlessRefusal(error));
      station.log(`${shortId(ticket.id)} refused: ${refusal.message}`);
      return { worker: station.name, refusal };
    }
    const reporter = new Reporter(admission.task, station);
    this.#reporters.set(nameOf(ticket), reporter);
    station.log(`${shortId(ticket.id)} runs here as ${shortId(admission.task)}`);
    try {
      const outcome = await this.#untilEnded(reporter, activity, publish);
      station.log(`${shortId(ticket.id)} ${outcome.exit_reason}`);
      const warnings = [...admission.warnings, ...outcome.warnings];
      return await resultOf({ ...outcome, warnings }, await reporter.lastNews(outcome), station);
    } finally {
      if (this.#reporters.get(nameOf(ticket)) === reporter) this.#reporters.delete(nameOf(ticket));
    }
  }

  async #untilEnded(reporter: Reporter, activity: Activity, publish: (beat: Parcel) => void): Promise<Outcome> {
    const { errand } = this.#station;
    const ids = [reporter.task];
    let signal: AbortSignal | undefined = activity.cancelled;
    for (let timeoutMs = 0; ; timeoutMs = BEAT_MS * 0.8) {
      const [outcome] = (await errand.wait(ids, { timeoutMs, signal })).results;
      if (!outcome) throw new Error(`Task ${reporter.task} is gone.`);
      if (!isLive(outcome.status)) return outcome;
      if (signal?.aborted) {
        if (!activity.isStop()) throw new Error('The worker lost touch, or is shutting down. The task goes on.');
        await errand.stop(ids);
        signal = undefined;
      }
      publish(pack(await reporter.beat(outcome)));
    }
  }
}

/** Passes a refusal through. Anything else may mend, so it is thrown, and Temporal tries again. */
function unlessRefusal(error: unknown): ErrandError {
  if (error instanceof ErrandError && error.code !== 'store_unavailable') return error;
  throw error;
}
