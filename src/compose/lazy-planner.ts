import type { Cluster } from '../core/cluster.ts';
import type { Driver } from '../core/driver.ts';
import type { Environment } from '../core/settings.ts';
import type { Planner } from '../core/task.ts';

/** Loads the planner and the drivers on first use, so that a look at the store pays for neither. */
export function lazyPlanner(home: string, env: Environment, drivers?: Driver[]): () => Promise<Planner> {
  let planner: Promise<Planner> | undefined;
  const directory = async (cluster: Cluster) =>
    (await import('../drivers/remote/directory.ts')).lookUpWorkers(cluster, { home, env });
  const load = async () => {
    const [{ createPlanner }, { DRIVERS }] = await Promise.all([import('../planner/index.ts'), import('./drivers.ts')]);
    return createPlanner({ home, env, drivers: drivers ?? DRIVERS, directory });
  };
  return () => (planner ??= load());
}
