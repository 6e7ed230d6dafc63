import { join } from 'node:path';
import { expect } from 'vitest';
import { createErrand } from '../../dist/index.js';
import { test } from '../support/test.ts';
import { CLI } from '../support/world.ts';

test('usage adds up real work, the same for a person and a program, and less for a task', async ({ world, model }) => {
  await model({
    Lead: [
      { tool: 'delegate_task', args: { goal: 'Answer' } },
      { shell: `node ${CLI} usage --json` },
      ({ results }) => results.at(-1),
    ],
    Answer: 'Done.',
  });
  const settings = { prices: { scripted: { input: 1000, output: 5000 } }, agents: { plain: { command: ['echo'] } } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));
  const errand = createErrand({ cwd: world.cwd, env: world.env });
  world.onDestroy(() => errand.close());

  const [lead] = (await errand.run('Lead', { sandbox: 'off' })).results;
  expect(lead.summary).toContain('"total":{"tasks":1,"tokens":{"input":100,"output":20},"cost_usd":0.2,');
  await errand.delegate({ goal: 'Say it', agent: 'plain', sandbox: 'off' });

  const [table, json, wrong] = await Promise.all([
    world.errand(['usage']),
    world.errand(['usage', '--by', 'model', '--since', '1h', '--json']),
    world.errand(['usage', '--since', 'lately']),
  ]);
  expect(table.stdout.split('\n')).toEqual([
    'AGENT    TASKS  TOKENS IN  TOKENS OUT     COST',
    'builtin      2        400          80    $0.80',
    'plain        1    unknown     unknown  unknown',
    'Total        3      ≥ 400        ≥ 80  ≥ $0.80',
    '',
    'The cost of 1 task is unknown. 1 task reported no tokens. ≥ marks a sum of only what is known.',
    '',
  ]);
  expect(json.json).toEqual(await errand.usage({ by: 'model' }));
  expect(json.json).toMatchObject({ total: { cost_usd: null }, groups: [{ key: 'scripted' }, { key: null }] });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('--since must be a duration') });
});
