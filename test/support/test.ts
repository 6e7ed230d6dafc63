import { test as base } from 'vitest';
import { startModel } from './model.ts';
import { buildWorld } from './world.ts';

/** vitest's `test`, with a fresh `world` for each test that asks for one. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  world: async ({}, use) => {
    const world = buildWorld();
    await use(world);
    await world.destroy();
  },
  /** `await model(script)` starts a scripted model and makes it the world's default. */
  model: async ({ world }, use) => {
    const servers = [];
    await use(async (script) => {
      const server = await startModel(script);
      servers.push(server);
      Object.assign(world.env, { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${server.url}/v1` });
      return server;
    });
    await Promise.all(servers.map((server) => server.close()));
  },
});
