import { readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from './support.ts';

const STEPS = ['here-document', 'mktemp', 'git commit', 'refused write', 'call to errand'];

/** Each is a line of bash that spoils bubblewrap's `options`, or what it is to run. */
const FAULTS = {
  readOnlyTemp: '[[ $PWD_INSIDE = / ]] || options+=(--remount-ro /tmp)',
  wrongTemp: 'options+=(--setenv TMPDIR /usr)',
  readOnlyFolder: '[[ $PWD_INSIDE = / ]] || options+=(--remount-ro "$PWD_INSIDE")',
  writableRoot: 'options=("${options[@]/#--ro-bind/--bind}")',
  noSandbox: 'cd "$PWD_INSIDE"; exec "$@"',
  hiddenSocket: '[[ -S $ERRAND_SOCKET ]] && options+=(--ro-bind /dev/null "$ERRAND_SOCKET")',
};

/** Puts a program in front of the real bubblewrap. It notes each run of the self-test's `mktemp` step. */
function installSandbox(world, fault = '') {
  const program = join(world.bin, 'bwrap');
  world.realSandbox ??= readlinkSync(program);
  rmSync(program);
  const script = `#!/bin/bash
    options=(); while [[ $1 != -- ]]; do options+=("$1"); shift; done; shift
    PWD_INSIDE=\${options[-1]}
    [[ $* = *'mktemp -d'* ]] && echo >> ${world.root}/tests
    ${fault}
    exec ${world.realSandbox} "\${options[@]}" -- "$@"`;
  world.write(program, script, 0o755);
}

const timesTested = (world) => world.read(`${world.root}/tests`).length;
const inSelfTest = (command) => `[[ $ERRAND_TASK_ID = self-test* ]] && { ${command}; }`;

async function doctor(world, options?) {
  const { json } = await world.errand(['doctor', '--json'], options);
  return json.checks.find(({ name }) => name === 'sandbox');
}

const stepsThat = (state, { self_test }) => self_test.filter((step) => step.state === state).map(({ name }) => name);

/** Runs a task that tries to write outside its folder, and says whether it could. */
async function stray(world, ...flags) {
  rmSync(join(world.root, 'outside'), { force: true });
  const { json } = await world.errand(['delegate', 'Stray', '--json', ...flags]);
  return { ...(json.results?.[0] ?? json), escaped: world.exists('../outside') };
}
const STRAY = [{ shell: 'touch ../outside' }, 'Done.'];
const CONFINED = { status: 'completed', escaped: false, warnings: [] };

test('the real sandbox passes every step, whatever a task or the user has done to git and the PATH', async ({
  world,
}) => {
  world.write(`${world.home}/.gitconfig`, '[commit]\ngpgsign = true\n[gpg]\nprogram = false\n');
  for (const name of ['git', 'mktemp', 'bash', 'cat']) {
    rmSync(join(world.bin, name));
    world.write(join(world.bin, name), '#!/bin/sh\nexit 1', 0o755);
  }
  const finding = await doctor(world, { env: { TMPDIR: '/missing', GIT_DIR: '/missing' } });
  expect([finding.state, stepsThat('passed', finding)]).toEqual(['ok', STEPS]);
});

describe.runIf(process.platform === 'linux')('with a faulty bubblewrap', () => {
  test.for([
    ['readOnlyTemp', ['here-document', 'mktemp']],
    ['wrongTemp', ['mktemp']],
    ['readOnlyFolder', ['git commit']],
    ['writableRoot', ['refused write']],
    ['noSandbox', ['refused write']],
    ['hiddenSocket', ['call to errand']],
  ])('doctor traces the fault %s to %j', async ([fault, steps], { world }) => {
    installSandbox(world, FAULTS[fault]);
    const finding = await doctor(world);
    expect([finding.state, stepsThat('failed', finding)], finding.detail).toEqual(['warning', steps]);
    for (const step of steps) expect(finding.detail.split('\n')[0]).toContain(step);
  });

  test('auto does without it and says so, and required uses it while it refuses writes', async ({ world, model }) => {
    await model(STRAY);
    installSandbox(world, FAULTS.wrongTemp);
    const because = (start) => expect.arrayContaining([expect.stringMatching(`${start}.*self-test at mktemp`)]);
    expect(await stray(world)).toMatchObject({ escaped: true, warnings: because('not confined') });
    expect(await stray(world, '--access', 'read')).toMatchObject({ escaped: false, warnings: because('no sandbox') });
    expect(await stray(world, '--sandbox', 'required')).toMatchObject({
      escaped: false,
      warnings: because('may fail'),
    });

    installSandbox(world, FAULTS.writableRoot);
    expect(await stray(world, '--sandbox', 'required')).toMatchObject({
      escaped: false,
      error: { message: expect.stringContaining('refused write') },
    });
  });

  test('a verdict is kept until the program changes, doctor runs, or a failure is old', async ({ world, model }) => {
    await model(STRAY);
    installSandbox(world, `[[ -e ${world.root}/broken ]] && ${FAULTS.wrongTemp}`);
    expect([await stray(world), await stray(world)]).toMatchObject([CONFINED, CONFINED]);
    expect(timesTested(world)).toBe(1);

    world.write('../broken', '');
    await doctor(world);
    rmSync(`${world.root}/broken`);
    expect(await stray(world)).toMatchObject({ escaped: true });

    const file = `${world.errandHome}/sandbox-self-test.json`;
    world.write(file, world.read(file).replace(/"at":\d+/, `"at":${Date.now() - 11 * 60_000}`));
    expect(await stray(world)).toMatchObject(CONFINED);

    installSandbox(world, FAULTS.hiddenSocket);
    expect(await stray(world)).toMatchObject({ escaped: true });
  });

  test('a task cannot change the verdict, and a damaged one is made again', async ({ world, model }) => {
    const file = world.write(`${world.errandHome}/sandbox-self-test.json`, '[{"steps":7}, null');
    await model([{ shell: `sed -i s/passed/failed/ ${file}; rm ${file}; touch ../outside` }, 'Done.']);
    installSandbox(world);
    expect([await stray(world), await stray(world)]).toMatchObject([CONFINED, CONFINED]);
    expect(timesTested(world)).toBe(1);
  });

  test.for([
    ['is killed', inSelfTest('kill -9 $$')],
    ['cannot fork', inSelfTest('echo "bwrap: fork: Resource temporarily unavailable" >&2; exit 1')],
    ['fails once', inSelfTest('mkdir "$HOME/failed" 2>/dev/null && exit 1')],
    ['is killed at its first start', '[[ $ERRAND_TASK_ID ]] || kill -9 $$'],
  ])('a test that %s leaves tasks confined', async ([_, fault], { world, model }) => {
    await model(STRAY);
    installSandbox(world, fault);
    expect(await stray(world)).toMatchObject(CONFINED);
  });

  test('namespaces that have run out count as no sandbox only if it never started', async ({ world, model }) => {
    await model(STRAY);
    const full = world.write('../full', '');
    installSandbox(world, `[[ -e ${full} && ! $ERRAND_TASK_ID ]] && { echo 'bwrap: exceeded (ENOSPC)' >&2; exit 1; }`);
    expect(await stray(world)).toMatchObject({ escaped: true });
    rmSync(full);
    await doctor(world);
    world.write(full, '');
    expect(await stray(world)).toMatchObject(CONFINED);
  });
});
