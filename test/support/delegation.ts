import { openErrand } from '../../src/compose/open-errand.ts';

/** The world's `DelegationApi` in this process, which costs far less than a command. It must not be used to start tasks. */
export async function openDelegation(world, cwd = world.cwd, kind = 'user') {
  const handle = await openErrand({ env: world.env });
  world.onDestroy(() => handle.close());
  return handle.delegationFor({ kind, cwd });
}
