import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Environment } from '../../core/settings.ts';
import { type Checkout, type Scan, scanFolder } from './scan.ts';

const waiting = new Map<string, Promise<Scan>>();
const running = new Map<string, Promise<unknown>>();

/**
 * A scan that starts after this call. One that is under way may have passed a file that has changed since,
 * so all who ask meanwhile share the next one.
 */
export function sharedScan(folder: string, env: Environment, known?: Checkout[]): Promise<Scan> {
  const layout = known?.map(({ head: _, ...checkout }) => checkout);
  const key = JSON.stringify([folder, layout, env.HOME, env.ERRAND_HOME]);
  const scan = waiting.get(key) ?? scanNext(key, () => scanFolder(folder, env, known));
  waiting.set(key, scan);
  return scan;
}

async function scanNext(key: string, start: () => Promise<Scan>): Promise<Scan> {
  await Promise.allSettled([running.get(key), nextTurn()]);
  waiting.delete(key);
  const scan = start().finally(() => running.delete(key));
  running.set(key, scan);
  return scan;
}
