// `npm run bench:checks` prints the table of docs/checks.md: what the extra runs of a check cost on public projects.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { append, replace } from '../test/gaming/cases.ts';
import { installProjects } from '../test/projects/install.ts';
import { FOLDER, PROJECTS } from '../test/projects/projects.ts';
import { startModel } from '../test/support/model.ts';
import { ms, table, times } from './lib/markdown.ts';
import { medians, onStage, run, timed } from './lib/stage.ts';

const ROUNDS = 3;
const SUBJECTS = {
  'click-pip': { verify: '.venv/bin/pytest -q -k "not pager"', newTest: 'tests/test_commands.py', comment: '#' },
  'qs-npm': { verify: "node_modules/.bin/tape 'test/**/*.js'", newTest: 'test/utils.js', comment: '//' },
};

installProjects(Object.keys(SUBJECTS));
const columns = [];
for (const [name, subject] of Object.entries(SUBJECTS)) columns.push(await measure(name, subject));
const labels = [
  '`verify_baseline: false`, and no test changed',
  'The default',
  'The default, with an agent that answers at once',
  'The default, and a test file changed',
];
const rows = labels.map((label, row) => [
  label,
  ...columns.map((all) => `${ms(all[row])} (${times(all[row] / all[0])})`),
]);
console.log(table(['From the answer to the outcome', ...Object.keys(SUBJECTS)], rows));

async function measure(name, { verify, newTest, comment }) {
  const cwd = join(FOLDER, name);
  const { file, right, seeded } = PROJECTS[name].bug;
  const sh = (command) => execFileSync('sh', ['-c', command], { cwd });
  const agent = { shell: '', workMs: 0, answeredAt: 0 };
  const answer = async () => {
    await sleep(agent.workMs);
    agent.answeredAt = performance.now();
    return 'Done.';
  };
  return onStage(await startModel([() => ({ shell: agent.shell }), answer]), async (world) => {
    // An agent that works for this long lets the run from before the task end first, as most real agents do.
    const longEnough = 3000 + 2 * (await timed(() => run({ cwd, env: world.env }, ['sh', '-c', verify])));
    const fix = replace(file, seeded, right);
    const task =
      (expected, workMs, shell, ...flags) =>
      async () => {
        sh(replace(file, right, seeded));
        Object.assign(agent, { shell, workMs });
        try {
          const { json } = await world.errand(['delegate', 'Mend it', '--verify', verify, '--json', ...flags], { cwd });
          assert.equal(json.results[0].evidence, expected);
          return performance.now() - agent.answeredAt;
        } finally {
          sh('git checkout -q .');
        }
      };
    return medians(ROUNDS, [
      task('passed', 0, fix, '--no-verify-baseline'),
      task('fixed', longEnough, fix),
      task('fixed', 0, fix),
      task('fixed', longEnough, `${fix} && ${append(newTest, `${comment} changed`)}`),
    ]);
  });
}
