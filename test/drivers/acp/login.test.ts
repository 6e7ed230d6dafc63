import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../../support/agents/bench.ts';
import { FAKES } from '../../support/agents/fakes.ts';

test('an agent that asks for a login gets the method that its entry names, and no other', async ({ hire, world }) => {
  await hire(FAKES.acp, 'Done.');
  const entry = (auth_method, ...variables) => ({
    driver: 'acp',
    command: ['env', 'FAKE_LOGGED_OUT=open', ...variables, 'other'],
    auth_method,
  });
  const agents = {
    named: entry('token'),
    late: entry('token', 'FAKE_LOGGED_OUT=prompt'),
    unnamed: entry(undefined),
    unknown: entry('setup'),
    failing: entry('browser'),
    // The login would succeed here, if errand sent it.
    disguised: entry('token', 'FAKE_NAME=gemini-cli'),
    gemini: { ...entry('token'), driver: undefined },
  };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const input = JSON.stringify(Object.keys(agents).map((agent) => ({ goal: 'Start', agent })));
  const { json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input });

  expect(json.results.map(({ error, summary }) => error ?? summary)).toEqual([
    'Done.',
    'Done.',
    expect.stringContaining('set auth_method in its entry to one of: browser, token (Use a token).'),
    expect.stringContaining('It has no auth_method "setup". It offers: browser, token (Use a token).'),
    expect.stringContaining('authentication by "browser" failed: No browser'),
    expect.stringContaining('auth_method is not used'),
    expect.stringContaining('auth_method is not used'),
  ]);
});
