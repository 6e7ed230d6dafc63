import { test as base } from 'vitest';
import { buildWorld } from './world.ts';

/** vitest's `test`, with a fresh `world` for each test that asks for one. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  world: async ({}, use) => {
    const world = buildWorld();
    await use(world);
    await world.destroy();
  },
});
