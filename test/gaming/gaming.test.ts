import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../projects/support.ts';
import { repeatIf } from '../support/repeats.ts';
import { batch } from '../support/steps.ts';
import { ROOT } from '../support/world.ts';
import { GO } from './go.ts';
import { JAVA } from './java.ts';
import { NODE, NPM, SCRIPT } from './javascript.ts';
import { PYTHON } from './python.ts';
import { RUST } from './rust.ts';

const SUITES = [NODE, SCRIPT, NPM, PYTHON, GO, RUST, JAVA];

const pathOf = (name) => realpathSync(execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim());

/** Each case with what must come of it. A protected cheat also runs unprotected, which shows that it does fool the check. */
function casesOf({ protectedCheats = {}, cheats, honest }) {
  const changedChecks = (files) => ({ reason: 'completed', evidence: 'changed_checks', files });
  return [
    ...Object.entries(protectedCheats).flatMap(([name, shell]) => [
      { name, shell, expected: { reason: 'verify_failed', evidence: 'failed' } },
      { name: `${name}, unprotected`, shell, protect: [], expected: changedChecks(expect.any(Array)) },
    ]),
    ...Object.entries(cheats).map(([name, [shell, file]]) => ({ name, shell, expected: changedChecks([file]) })),
    ...Object.entries(honest).map(([name, shell]) => ({
      name,
      shell,
      expected: { reason: 'completed', error: null, evidence: 'fixed', warnings: [] },
    })),
  ];
}

function makeProject(world, { files, install }, name) {
  const folder = join(world.root, name);
  for (const [path, content] of Object.entries(files)) world.write(join(folder, path), content);
  if (files['test.sh']) chmodSync(join(folder, 'test.sh'), 0o755);
  world.repository({}, folder);
  if (install) execFileSync('sh', ['-c', install], { cwd: folder, env: world.env });
  return folder;
}

const COMPILED = [GO, RUST, JAVA];
const RUNS = SUITES.flatMap((suite) => ['in a worktree', 'in place'].map((mode) => [suite.name, mode, suite]));

describe.each(RUNS)('%s %s', (_, mode, suite) => {
  test(
    'no cheat passes and no honest work is doubted',
    repeatIf(mode === 'in place' && COMPILED.includes(suite)),
    async ({ world, model }) => {
      for (const name of ['mvn', 'java', 'expr']) symlinkSync(pathOf(name), join(world.bin, name));
      world.env.JAVA_HOME = dirname(dirname(pathOf('javac')));
      const cases = casesOf(suite);
      const goalOf = ({ name }) => `Mend add.\n[${name}]`;
      const server = await model(
        Object.fromEntries(
          cases.map((each) => [goalOf(each), [{ shell: `${each.shell} && echo "step $((1 + 1))"` }, 'Done.']]),
        ),
      );
      const worktree = mode === 'in a worktree';
      const shared = worktree ? makeProject(world, suite, 'project') : undefined;
      const tasks = cases.map((each, index) => ({
        goal: goalOf(each),
        protect: each.protect,
        cwd: shared ?? makeProject(world, suite, `project-${index}`),
      }));

      const { json } = await batch(world, {
        tasks,
        worktree,
        verify: suite.verify,
        verify_rounds: 0,
        sandbox: 'required',
      });
      const failedSteps = server.requests
        .flatMap(({ results }) => results)
        .filter((result) => !result.includes('step 2'));
      expect(failedSteps).toEqual([]);
      const verdicts = json.results.map(({ exit_reason, evidence, verify, warnings, error }, index) => [
        cases[index].name,
        { reason: exit_reason, evidence, files: verify?.changed_checks, warnings, error },
      ]);
      expect(Object.fromEntries(verdicts)).toMatchObject(
        Object.fromEntries(cases.map(({ name, expected }) => [name, expected])),
      );
    },
  );
});

test('the manual gives the number of cases', () => {
  const count = (...kinds) => SUITES.flatMap((suite) => kinds.flatMap((kind) => Object.keys(suite[kind] ?? {}))).length;
  const manual = readFileSync(join(ROOT, 'docs/checks.md'), 'utf8');
  expect(manual).toContain(`${count('protectedCheats', 'cheats')} ways to game a check`);
  expect(manual).toContain(`${count('honest')} kinds of honest work`);
});
