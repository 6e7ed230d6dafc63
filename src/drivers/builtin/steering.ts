/** Holds steers until the loop pulls them, between two model turns. */
export class Steering {
  #waiting: { text: string; settle(delivered: boolean): void }[] = [];
  #open = false;

  get isWaiting(): boolean {
    return this.#waiting.length > 0;
  }

  /** Accepts steers while `turn` runs. Those that it leaves are missed. */
  async during<T>(turn: () => Promise<T>): Promise<T> {
    this.#open = true;
    try {
      return await turn();
    } finally {
      this.#open = false;
      this.#settle(false);
    }
  }

  offer(text: string): Promise<boolean> {
    return new Promise((settle) => {
      if (this.#open) this.#waiting.push({ text, settle });
      else settle(false);
    });
  }

  pull(): string[] {
    return this.#settle(true);
  }

  #settle(delivered: boolean): string[] {
    const steers = this.#waiting.splice(0);
    for (const { settle } of steers) settle(delivered);
    return steers.map(({ text }) => text);
  }
}
