import { expect } from 'vitest';
import { test } from './support.ts';

const computing = (ms) => `node -e 'setInterval(() => { for (const end = Date.now() + 20; Date.now() < end; ); }, 100);
  setTimeout(process.exit, ${ms})'`;

test('a confined command lives by its own work, and not by that of a job which prints and computes', async ({
  world,
  model,
}) => {
  const job = `${computing(600_000)} & while sleep 0.1; do echo tick; done &`;
  await model([{ shell: job }, { shell: `${computing(3000)}; touch worked; sleep 600` }, 'Too late.']);
  const flags = ['--sandbox', 'required', '--tool-inactivity', '2s', '--ceiling', '20s'];
  const { json } = await world.errand(['delegate', 'Work', '--json', ...flags]);
  expect(json.results).toMatchObject([
    { exit_reason: 'inactivity', error: expect.stringContaining('sleep 600`'), files_modified: ['worked'] },
  ]);
});
