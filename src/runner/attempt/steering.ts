import type { Control } from '../../store/controls.ts';

/** Whoever takes steers just now. `id` stays the same when a steer is offered again after a crash. */
interface Listener {
  steer?(text: string, id?: number): Promise<boolean>;
}

/** Holds a task's steers until the agent has them. Whatever is still here at the end comes back as `missed_steer`. */
export class Steering {
  readonly #delivered: (steer: Control) => void;
  readonly #inFlight = new Set<Promise<void>>();
  /** Not yet with the agent, oldest first. */
  pending: Control[] = [];
  #session: Listener | undefined;

  constructor(delivered: (steer: Control) => void) {
    this.#delivered = delivered;
  }

  add(steer: Control): void {
    const offer = this.#session?.steer?.(steer.text, steer.seq);
    if (!offer) {
      this.pending.push(steer);
      return;
    }
    const settled = offer
      .catch(() => false)
      .then((accepted) => {
        this.#inFlight.delete(settled);
        if (accepted) this.#delivered(steer);
        else this.pending.push(steer);
      });
    this.#inFlight.add(settled);
  }

  /** errand's own word to the agent, which nobody needs to hear back about. */
  nudge(text: string): void {
    this.#session?.steer?.(text).catch(() => {});
  }

  /** Hands over the steers that came before a turn, to go with its prompt. */
  takeForPrompt(): string[] {
    const steers = this.pending.splice(0);
    for (const steer of steers) this.#delivered(steer);
    return steers.map((steer) => steer.text);
  }

  /** Offers the steers that came before there was anyone to take them. */
  offerPending(): void {
    for (const steer of this.pending.splice(0)) this.add(steer);
  }

  /** Steers go straight to `session` while `turn` runs. */
  async during<T>(session: Listener, turn: Promise<T>): Promise<T> {
    this.#session = session;
    try {
      return await turn;
    } finally {
      this.#session = undefined;
    }
  }

  async settled(): Promise<void> {
    await Promise.all(this.#inFlight);
  }
}
