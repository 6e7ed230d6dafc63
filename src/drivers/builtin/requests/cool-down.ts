/** What the tasks of one process know together about one server. */
class CoolDown {
  /** How many replies the server has given. */
  served = 0;
  #until = 0;

  extend(ms: number): void {
    this.#until = Math.max(this.#until, performance.now() + ms);
  }

  remainingMs(): number {
    return this.#until - performance.now();
  }
}

const coolDowns = new Map<string, CoolDown>();

export function coolDownOf(server: string): CoolDown {
  const coolDown = coolDowns.get(server) ?? new CoolDown();
  coolDowns.set(server, coolDown);
  return coolDown;
}
