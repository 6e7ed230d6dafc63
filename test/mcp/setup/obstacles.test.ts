import { describe, expect } from 'vitest';
import { setUp } from '../../../src/mcp/setup/index.ts';
import { NO_OBSTACLES, OBSTACLES, trustInGemini } from '../../support/host-obstacles.ts';
import { test } from '../../support/test.ts';

const launcher = { node: process.execPath, script: '/opt/errand/cli.js' };

describe.each(Object.entries(OBSTACLES))('%s', (host, obstacles) => {
  async function warningsAfter(change, world) {
    const run = () => setUp(host, { launcher, env: world.env, cwd: world.cwd, systemRoot: world.root });
    trustInGemini(world);
    await run();
    change(world);
    return (await run()).warnings;
  }

  test.for(obstacles)('setup warns of %s', async ([words, change], { world }) => {
    expect(await warningsAfter(change, world)).toEqual([expect.stringContaining(words)]);
  });

  test('setup is silent about settings that let errand in', async ({ world }) => {
    expect(await warningsAfter(NO_OBSTACLES[host], world)).toEqual([]);
  });
});
