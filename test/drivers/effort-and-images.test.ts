import { readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { createErrand } from '../../dist/index.js';
import { serve } from '../http/serve.ts';
import { test } from '../support/agents/bench.ts';
import { FAKES } from '../support/agents/fakes.ts';
import { copiesIn, png } from '../support/images.ts';
import { connect } from '../support/mcp.ts';
import { startModel } from '../support/model.ts';

test('a fallback gets the picture and the effort, although the file has gone and the first agent cannot see', async ({
  hire,
  world,
  onTestFinished,
}) => {
  const model = await startModel('Done.');
  onTestFinished(() => model.close());
  const blind = await hire(FAKES.acp, 'Done, without looking.');
  const agents = {
    other: { driver: 'acp', command: ['other'], fallback: ['builtin'] },
    builtin: { model: 'scripted', base_url: model.url },
  };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const picture = png();
  const file = world.write('one, two.png', picture);

  const id = await blind.detach('--image', 'one, two.png', '--effort', 'high');
  rmSync(file);
  const outcome = await blind.outcome('wait', id);
  expect(outcome).toMatchObject({ status: 'completed', agent: 'builtin' });
  expect(outcome.warnings.join()).toContain("cannot see the task's images");
  expect(blind.requests).toEqual([]);
  expect([copiesIn(model.requests[0], picture), model.requests[0].body.reasoning_effort]).toEqual([1, 'high']);

  const copies = join(world.errandHome, 'images');
  const [copy] = readdirSync(copies);
  for (const path of [join(copies, copy), world.write(join(copies, 'old'), '')]) utimesSync(path, 0, 0);
  world.write(join(copies, 'new'), '');
  await blind.errand('gc');
  expect(readdirSync(copies).sort()).toEqual([copy, 'new']);
  await blind.errand('gc', '--max-age', '0s');
  expect(readdirSync(copies)).toEqual(['new']);
});

test('MCP, HTTP, the library and a tasks file take both', async ({ hire, world, onTestFinished }) => {
  const agent = await hire(FAKES.builtin, 'Done.');
  const picture = png();
  world.write('a.png', picture);
  const request = { goal: 'Look', agent: 'builtin', images: ['a.png'], effort: 'low' };
  const [mcp, http] = await Promise.all([connect(world), serve(world)]);
  const library = createErrand({ cwd: world.cwd, env: world.env });
  onTestFinished(() => library.close());

  await Promise.all([
    mcp.run('delegate_task', request),
    http.start(request).then(http.outcome),
    library.delegate(request),
    agent.outcome('delegate', '--tasks', world.write('tasks.json', JSON.stringify([request]))),
  ]);
  const received = agent.requests.map((each) => [copiesIn(each, picture), each.body.reasoning_effort]);
  expect(received).toEqual(Array(4).fill([1, 'low']));
});

test.for([FAKES.acp, FAKES.command])('$name warns that it has no effort', async (subject, { hire }) => {
  const { status, warnings } = await (await hire(subject, 'Done.')).delegate('--effort', 'low');
  expect(status).toBe('completed');
  expect(warnings.join()).toContain(`${subject.name} ran without effort: low`);
});
