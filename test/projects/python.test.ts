import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { write } from '../support/steps.ts';
import { shellOf } from '../workspace/shell.ts';
import { activate, test } from './support.ts';

// In each of these the user's checkout passes its check, and the task breaks its own copy. Only a check that ran the
// checkout could then pass.

const SITE = '-c "import site; print(site.getsitepackages()[0])"';
const CHECK = '-c "import adder"';

/** Outside /tmp, of which a sandbox sees little, so that the checkout really is within a check's reach. */
function checkout(world) {
  const root = realpathSync(mkdtempSync('/var/tmp/errand-test-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const top = world.repository(
    { 'src/adder/__init__.py': '', '.gitignore': '__pycache__\n.venv' },
    join(root, 'adder'),
  );
  const sh = (command) => shellOf(world)(command, top).trim();
  const install = (site) => world.write(join(site, 'adder.pth'), `${top}/src\n`);
  const virtualenv = (path) => {
    sh(`python3 -m venv --without-pip "${path}"`);
    install(sh(`"${path}/bin/python" ${SITE}`));
    return path;
  };
  const installForUser = () => {
    world.env.PYTHONUSERBASE = join(root, 'user');
    install(sh('python3 -c "import site; print(site.getusersitepackages())"'));
  };
  const run = async (goal, verify, ...flags) => {
    const args = ['delegate', goal, '--worktree', '--verify', verify, '--verify-rounds', '0', '--json', ...flags];
    return (await world.errand(args, { cwd: top })).json.results[0];
  };
  return { root, top, sh, virtualenv, installForUser, run };
}

const SCRIPT = {
  Break: [write('src/adder/__init__.py', 'def ('), 'Done.'],
  Delete: [{ shell: 'rm -r src/adder' }, 'Done.'],
  Improve: [write('src/adder/__init__.py', 'better = True'), 'Done.'],
};

const INSTALLS = {
  'a virtualenv that only the check names': ({ root, virtualenv }) => [`${virtualenv(`${root}/env`)}/bin/python -I`],
  'a virtualenv that the check names by way of HOME': ({ root, virtualenv }, world) => [
    `"$HOME"/${relative(world.home, virtualenv(`${root}/env`))}/bin/python -I`,
  ],
  'a virtualenv that only a script knows of': ({ root, virtualenv }, world) => [
    world.write(`${root}/run`, `#!/bin/sh\nexec ${virtualenv(`${root}/env`)}/bin/python "$@"`, 0o755),
  ],
  "the checkout's virtualenv, by its full path": ({ top, virtualenv }) => [
    `${virtualenv(`${top}/.venv`)}/bin/python -I`,
  ],
  'a virtualenv behind a link': ({ root, sh, virtualenv }) => {
    sh(`ln -s ${virtualenv(`${root}/env`)} linked`);
    return ['linked/bin/python -I'];
  },
  'a launcher, in a worktree whose path has a space': ({ root, top, virtualenv }, world) => {
    world.write(`${virtualenv(`${top}/.venv`)}/bin/tool`, `#!${top}/.venv/bin/python -I\nimport adder\n`, 0o755);
    return ['.venv/bin/tool', '--worktree-root', `${root}/my trees`];
  },
  'an activated virtualenv that is not copied': ({ top, virtualenv }, world) => {
    activate(world, virtualenv(`${top}/.venv`));
    return ['python', '--worktree-dependencies', 'none'];
  },
  "the user's own packages": ({ installForUser }) => {
    installForUser();
    return ['python3'];
  },
  PYTHONPATH: ({ top }, world) => {
    world.env.PYTHONPATH = `${top}/src`;
    return ['python3'];
  },
};

test.for(Object.keys(INSTALLS))("the worktree's code is what runs, with %s", async (kind, { world, model }) => {
  await model(SCRIPT);
  const project = checkout(world);
  const [python, ...flags] = INSTALLS[kind](project, world);
  project.sh(`${python} ${CHECK}`);
  const [broken, deleted, improved] = await Promise.all(
    Object.keys(SCRIPT).map((goal) => project.run(goal, `${python} ${CHECK}`, ...flags)),
  );
  expect(broken).toMatchObject({ exit_reason: 'verify_failed', error: expect.stringContaining('SyntaxError') });
  expect(deleted).toMatchObject({ exit_reason: 'verify_failed', error: expect.stringContaining('No module named') });
  expect(improved, improved.error).toMatchObject({ status: 'completed' });
});

test.for([
  ['PYTHONPATH=tests python3', 'imported src/adder/__init__.py from your checkout'],
  ['env -i PYTHONUSERBASE=$PYTHONUSERBASE $(command -v python3)', 'cannot tell'],
])('a check that gets past errand to the checkout does not pass: %s', async ([python, words], { world, model }) => {
  await model(SCRIPT);
  const { installForUser, run } = checkout(world);
  installForUser();
  expect(await run('Break', `${python} ${CHECK}`)).toMatchObject({
    exit_reason: 'verify_failed',
    error: expect.stringContaining(words),
    warnings: expect.arrayContaining([expect.stringContaining('has an editable install of your checkout')]),
  });
});

test('nor does one whose Python errand has not found', async ({ world, model }) => {
  await model(SCRIPT);
  const { root, virtualenv, run } = checkout(world);
  const script = `#!/bin/sh\nPYTHONPATH=tests exec ${virtualenv(`${root}/env`)}/bin/python "$@"`;
  expect(await run('Break', `${world.write(`${root}/run`, script, 0o755)} ${CHECK}`)).toMatchObject({
    exit_reason: 'verify_failed',
    error: expect.stringContaining('imported src/adder/__init__.py from your checkout'),
  });
});

test('what a task installs stays in its copy, with no sandbox too, and its subagent works in that copy', async ({
  world,
  model,
}) => {
  const { root, top, sh, virtualenv } = checkout(world);
  activate(world, virtualenv(`${root}/env`));
  const child = {
    tool: 'delegate_task',
    args: { goal: 'Use it', verify: 'python -I -c "import added, adder; adder.better"' },
  };
  const server = await model({
    Lead: [
      { shell: `touch "$(python ${SITE})/added.py"` },
      SCRIPT.Improve[0],
      { calls: [child, { ...child, args: { ...child.args, worktree: true } }] },
      'Done.',
    ],
    'Use it': 'Done.',
  });
  const { json } = await world.errand(['run', 'Lead', '--worktree', '--sandbox', 'off', '--json'], { cwd: top });
  expect(json.results[0].descendants.counts, server.requests.at(-1).results.join()).toEqual({ completed: 2 });
  expect(sh(`ls "$(python ${SITE})"`)).toBe('adder.pth');
});

test("a copy of the project that pip installed is named, and the user's own sitecustomize still runs", async ({
  world,
  model,
}) => {
  await model(SCRIPT);
  const { top, sh, virtualenv, run } = checkout(world);
  const site = sh(`${virtualenv(`${top}/.venv`)}/bin/python ${SITE}`);
  mkdirSync(join(site, 'other-1.dist-info'));
  world.write(join(site, 'other-1.dist-info/direct_url.json'), JSON.stringify({ dir_info: {}, url: `file://${top}` }));
  world.env.PYTHONPATH = join(world.write(join(top, '../extra/sitecustomize.py'), 'print("customised")'), '..');
  expect(await run('Improve', `.venv/bin/python ${CHECK}`)).toMatchObject({
    verify: { output: 'customised\n' },
    warnings: [expect.stringContaining('a copy of other that was installed from your checkout')],
  });
});
