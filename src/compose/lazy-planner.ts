import type { Cluster } from '../core/cluster/types.ts';
import type { Driver } from '../core/driver.ts';
import type { Environment } from '../core/settings.ts';
import type { Planner } from '../core/task.ts';

/**
 * Returns a function that loads the planner and the drivers on its first call. Both are slow to import, and a command
 * that only reads the store needs neither.
 */
export function lazyPlanner(home: string, env: Environment, drivers?: Driver[]): () => Promise<Planner> {
  async function listWorkers(cluster: Cluster) {
    const { lookUpWorkers } = await import('../drivers/remote/directory.ts');
    return lookUpWorkers(cluster, { home, env });
  }

  async function load() {
    const [{ createPlanner }, { DRIVERS }] = await Promise.all([import('../planner/index.ts'), import('./drivers.ts')]);
    return createPlanner({ home, env, drivers: drivers ?? DRIVERS, directory: listWorkers });
  }

  let planner: Promise<Planner> | undefined;
  return () => (planner ??= load());
}
