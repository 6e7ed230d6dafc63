import { readMachineSettings } from '../config/machine.ts';
import { prune, type Retention } from '../store/prune.ts';
import type { Store } from '../store/store.ts';

/** Prunes the store by the user's `retention`, or by the limits given. */
export async function collectGarbage(store: Store, limits: Partial<Retention> = {}) {
  const { retention } = await readMachineSettings({ home: store.home });
  return prune(store, {
    maxAgeMs: limits.maxAgeMs ?? retention.maxAgeMs,
    maxBytes: limits.maxBytes ?? retention.maxBytes,
  });
}
