import { readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { FAKES } from '../support/agents/fakes.ts';
import { copiesIn, png } from '../support/images.ts';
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

test.for([FAKES.acp, FAKES.command])('$name warns that it has no effort', async (subject, { hire }) => {
  const { status, warnings } = await (await hire(subject, 'Done.')).delegate('--effort', 'low');
  expect(status).toBe('completed');
  expect(warnings.join()).toContain(`${subject.name} ran without effort: low`);
});
