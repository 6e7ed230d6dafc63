import { join } from 'node:path';
import { expect } from 'vitest';
import { HIRE } from '../support/agents/bench.ts';
import { FAKES } from '../support/agents/fakes.ts';
import { test as base } from './support.ts';

const test = base.extend(HIRE);

test('a program that keeps its state at home needs writable, and its error says so', async ({ hire, world }) => {
  await hire(FAKES.acp, 'Done.');
  const acp = { driver: 'acp', command: ['other'] };
  const command = { command: ['sh', '-c', 'echo Done. > ~/.script/last && cat ~/.script/last'] };
  world.write(join(world.home, '.script/last'), '');
  const agents = {
    acp,
    command,
    'acp-allowed': { ...acp, writable: ['~/.fake-agent', '~/.gemini'] },
    'command-allowed': { ...command, writable: ['~/.script'] },
  };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const input = JSON.stringify(Object.keys(agents).map((agent) => ({ goal: 'Start', agent, access: 'read' })));
  const { json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input });

  expect(json.results.map(({ error, summary }) => error ?? summary)).toEqual([
    expect.stringContaining('writable: [~/.acp]'),
    expect.stringContaining('writable: [~/.command]'),
    'Done.',
    'Done.',
  ]);
});

test("a program in errand's home cannot run in the sandbox, and its error says why", async ({ world }) => {
  const script = '#!/bin/sh\necho Done.\n';
  world.write(join(world.errandHome, 'ask.sh'), script, 0o755);
  world.write(join(world.home, 'bin/ask.sh'), script, 0o755);
  const agents = { hidden: { command: ['./ask.sh'] }, visible: { command: ['~/bin/ask.sh'] } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const tasks = [{ agent: 'hidden' }, { agent: 'hidden', access: 'full' }, { agent: 'visible' }];
  const input = JSON.stringify(tasks.map((task) => ({ goal: 'Start', ...task })));
  const { json } = await world.errand(['delegate', '--tasks', '-', '--json'], { input });

  expect(json.results).toMatchObject([
    { exit_reason: 'launch_error', error: expect.stringContaining(`which hides ${world.errandHome}.`) },
    { summary: 'Done.' },
    { summary: 'Done.' },
  ]);
});
