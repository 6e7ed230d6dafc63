import { join } from 'node:path';
import { test as confined } from '../../sandbox/support.ts';
import { HIRE } from '../../support/agents/bench.ts';
import { REAL_AGENTS } from '../../support/agents/real.ts';
import { startModel } from '../../support/model.ts';

export const { claude } = REAL_AGENTS;

export const test = confined.extend({
  ...HIRE,
  /** Writes the user's own settings for Claude Code. */
  settle: ({ world }, use) =>
    use((settings) => world.write(join(world.home, '.claude/settings.json'), JSON.stringify(settings))),
  /** `await serve(script)` starts a further model server. */
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  serve: async ({}, use) => {
    const servers = [];
    await use(async (script) => servers[servers.push(await startModel(script)) - 1]);
    await Promise.all(servers.map((server) => server.close()));
  },
});

export const hook = (command) => [{ hooks: [{ type: 'command', command }] }];

/** A shell command that prints `value` as JSON. */
export const printing = (value) => `echo '${JSON.stringify(value)}'`;
