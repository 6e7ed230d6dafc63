import { rmSync } from 'node:fs';
import { addProject } from '../../../src/config/projects.ts';
import { storeOf, taskWriter } from '../../store/support.ts';

export const ODD_NAME = `it's "a:b" $(touch ran) \`touch ran\` \\ * hi!`;
export const ODD_GOAL = 'Fix a:b, "it\'s" $(touch ran) 100%F{red} \\n \u202e\u009b end';

export const short = (id) => id.slice(0, 8);

/** Registers the project Shop, whose agents are Main and one with an odd name, and opens the store for tasks. */
export async function openShop(world) {
  world.write('errand.yaml', JSON.stringify({ name: 'Shop', agents: { [ODD_NAME]: { description: ODD_GOAL } } }));
  await addProject({ home: world.errandHome, folder: world.cwd });
  const store = await storeOf(world);
  // No runner could end the tasks that are left live, so the world must not try to stop them.
  world.onDestroy(() => rmSync(store.db.file));
  return { store, ...(await taskWriter(store, world.cwd)) };
}
