import type { Control } from '../../store/controls.ts';

/** An agent's session, or a remote task. `id` stays the same when a steer is offered again after a crash. */
interface SteerReceiver {
  steer?(text: string, id?: number): Promise<boolean>;
}

/** Holds a task's steers until its agent has them. Any that are still here at the end come back as `missed_steer`. */
export class SteerQueue {
  readonly #onDelivered: (steer: Control) => void;
  readonly #offers = new Set<Promise<void>>();
  #receiver: SteerReceiver | undefined;
  /** The steers that the agent does not have yet, oldest first. */
  readonly pending: Control[] = [];

  constructor(onDelivered: (steer: Control) => void) {
    this.#onDelivered = onDelivered;
  }

  add(steer: Control): void {
    const accepting = this.#receiver?.steer?.(steer.text, steer.seq);
    if (!accepting) {
      this.pending.push(steer);
      return;
    }
    const offer = accepting
      .catch(() => false)
      .then((isAccepted) => {
        this.#offers.delete(offer);
        if (isAccepted) this.#onDelivered(steer);
        else this.pending.push(steer);
      });
    this.#offers.add(offer);
  }

  /** Sends the agent a message of errand's own. Nobody is told if it does not arrive. */
  sendUntracked(text: string): void {
    this.#receiver?.steer?.(text).catch(() => {});
  }

  /** Removes the steers that came before a turn, and gives their texts to be sent with the turn's prompt. */
  takeForPrompt(): string[] {
    const steers = this.pending.splice(0);
    for (const steer of steers) this.#onDelivered(steer);
    return steers.map((steer) => steer.text);
  }

  /** Offers the receiver the steers that came before there was one. */
  offerPending(): void {
    for (const steer of this.pending.splice(0)) this.add(steer);
  }

  /** New steers go straight to `receiver` until `turn` settles. */
  async forwardDuring<T>(receiver: SteerReceiver, turn: Promise<T>): Promise<T> {
    this.#receiver = receiver;
    try {
      return await turn;
    } finally {
      this.#receiver = undefined;
    }
  }

  /** Resolves once every steer that was offered has been either accepted or refused. */
  async offersAnswered(): Promise<void> {
    await Promise.all(this.#offers);
  }
}
