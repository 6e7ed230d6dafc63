import { setTimeout as delay } from 'node:timers/promises';
import { isRecord } from '../../core/json.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';

const WINDOWS = ['primary', 'secondary'];
const READ_TIMEOUT_MS = 10_000;

interface Window {
  usedPercent: number;
  /** In epoch seconds. */
  resetsAt: number | undefined;
}

/** The account's rate limits. Each update from Codex is about one limit, and leaves out whatever it does not know. */
export class RateLimits {
  /** The windows of each limit by name. The limit that was updated last comes last. */
  readonly #limits = new Map<string, Map<string, Window>>();

  update(snapshot: unknown): void {
    const id = textAt(snapshot, 'limitId') || 'codex';
    const windows = this.#limits.get(id) ?? new Map<string, Window>();
    for (const name of WINDOWS) {
      const usedPercent = numberAt(snapshot, `${name}.usedPercent`);
      const resetsAt = numberAt(snapshot, `${name}.resetsAt`) ?? windows.get(name)?.resetsAt;
      if (usedPercent !== undefined) windows.set(name, { usedPercent, resetsAt });
    }
    this.#limits.delete(id);
    this.#limits.set(id, windows);
  }

  /** Asks Codex for all of the limits. It has them only for a ChatGPT login, so a failure is ordinary. */
  async refresh(rpc: JsonRpcClient): Promise<void> {
    const asked = rpc.call('account/rateLimits/read', {}).catch(() => undefined);
    const read = await Promise.race([asked, delay(READ_TIMEOUT_MS, undefined, { ref: false })]);
    const byId = at(read, 'rateLimitsByLimitId');
    for (const snapshot of [...Object.values(isRecord(byId) ? byId : {}), at(read, 'rateLimits')])
      this.update(snapshot);
  }

  /**
   * When the used-up limit that was updated last is free again, in epoch milliseconds. An earlier one may be another
   * model's.
   */
  get resetsAt(): number | undefined {
    const resets = [...this.#limits.values()].map((windows) => {
      const usedUp = [...windows.values()].filter(({ usedPercent }) => usedPercent >= 100);
      return Math.max(0, ...usedUp.map(({ resetsAt = 0 }) => resetsAt * 1000));
    });
    return resets.findLast((time) => time > Date.now());
  }
}
