import { linkSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { watchChanges } from '../../src/workspace/changes/watch.ts';
import { test } from '../support/test.ts';
import { shellOf } from './shell.ts';

// Changes are told apart by their times, so what must not overlap is kept more than a clock tick apart.
const tick = () => sleep(30);

/** Starts tasks that share their tool activity, as they do through the store. */
function machine(world) {
  const left = new Map();
  const toolActivity = {
    save: (activity) => left.set(`${activity.taskId} ${activity.path} ${activity.from}`, { ...activity }),
    near: async (_, since) => [...left.values()].filter(({ to }) => to === null || to >= since),
  };
  const sh = shellOf(world);
  // By default no scan counts as slow, or a busy machine would change the results.
  function task(taskId = 'a', { folder = world.cwd, recovering = false, slowScanMs = Infinity } = {}) {
    const scratch = async () => {
      mkdirSync(join(world.root, taskId), { recursive: true });
      return join(world.root, taskId);
    };
    const watch = watchChanges({ taskId, folder, env: world.env, scratch, toolActivity, recovering, slowScanMs });
    const start = (command, effect = 'any') =>
      watch.observe({ type: 'tool_start', id: 'call', name: 'tool', input: { command }, effect });
    const end = (more = {}) => watch.observe({ type: 'tool_end', id: 'call', output: '', failed: false, ...more });
    return {
      ...watch,
      start,
      end,
      async shell(command) {
        await watch.baseline();
        start('./script');
        sh(command, folder);
        end();
      },
      write(path) {
        start(path, 'paths');
        world.write(join(folder, path), taskId);
        end({ paths: [path] });
      },
    };
  }
  return { task, sh };
}

const only = (modified, maybe = []) => ({ modified, maybe, warnings: [] });

describe.for(['in git', 'outside git'])('%s', (place) => {
  function setUp(world, names) {
    for (const name of names) world.write(name, `${name}\n`);
    if (place === 'in git') world.repository();
    return machine(world);
  }

  test('finds every kind of change, and nothing else', async ({ world }) => {
    const { task } = setUp(world, ['edit', 'gone', 'old', 'mode', 'dirty', 'left', 'touched', 'undone', 'dir/x']);
    world.write('dirty', 'before');
    world.write('left', 'before');
    await tick();
    const a = task();
    await a.shell('echo 1 >> edit; rm gone; mv old new; chmod +x mode; echo 1 >> dirty; mv dir moved; echo 1 > undone');
    await a.shell(`touch touched left; echo undone > undone; ln -s edit link; echo 1 > 'é "q"\n*'; echo 1 > ./-n`);
    expect(await a.finish()).toEqual(
      only(['-n', 'dir/x', 'dirty', 'edit', 'gone', 'link', 'mode', 'moved/x', 'new', 'old', 'é "q"\n*']),
    );
  });

  test('leaves out what a person does between tools', async ({ world }) => {
    const { task, sh } = setUp(world, ['edited', 'deleted']);
    const a = task();
    await a.shell('echo 1 > first');
    await a.baseline();
    await tick();
    sh('echo person >> edited; echo person >> first; rm deleted');
    await tick();
    await a.shell('echo 1 > second');
    await tick();
    sh('echo person > afterwards');
    expect(await a.finish()).toEqual(only(['first', 'second']));
  });

  test("finds every command's changes although slow scans are skipped", async ({ world }) => {
    const a = setUp(world, ['edited', 'deleted']).task('a', { slowScanMs: -1 });
    for (const command of ['echo 1 > added', 'echo 1 >> edited', 'rm deleted']) await a.shell(command);
    expect(await a.finish()).toEqual(only(['added', 'deleted', 'edited']));
  });

  test('sees into nested repositories, old and new', async ({ world }) => {
    world.repository({ file: '1', '.gitignore': 'out' }, 'tracked');
    const { task } = setUp(world, ['top']);
    world.repository({ file: '1', same: '1' }, 'untracked');
    const a = task();
    await a.shell('echo 2 | tee tracked/file tracked/out untracked/file; git init -q fresh; echo 1 > fresh/file');
    expect(await a.finish()).toEqual(only(['fresh/file', 'tracked/file', 'untracked/file']));
  });

  test('survives a crash in the middle of a tool', async ({ world }) => {
    const { task, sh } = setUp(world, ['gone']);
    const crashed = task();
    crashed.write('written');
    await crashed.baseline();
    crashed.start('./script');
    sh('rm gone; echo 1 > made');
    expect(await task('a', { recovering: true }).finish()).toEqual(only(['gone', 'made', 'written']));
  });

  test('warns of a deleted folder', async ({ world }) => {
    const a = setUp(world, ['file']).task();
    await a.shell('true');
    rmSync(world.cwd, { recursive: true });
    expect((await a.finish()).warnings.join()).toContain('is gone');
  });
});

test('file tools alone cause no scan, and a failed write does not count', async ({ world }) => {
  const a = machine(world).task();
  a.write('b/c');
  a.start('denied', 'paths');
  a.end({ failed: true, paths: ['denied'] });
  expect(await a.finish()).toEqual(only(['b/c']));
  expect(world.exists(join(world.root, 'a'))).toBe(false);
});

test('counts what the agent committed, but not ignored files or work that it only committed', async ({ world }) => {
  world.repository({ '.gitignore': '*.log\nhidden', code: '1', dirty: '1', reverted: '1' });
  for (const name of ['dirty', 'reverted', 'hidden']) world.write(name, '2');
  await tick();
  const a = machine(world).task();
  await a.shell("echo 2 > code; echo 1 > x.log; echo '*.log' > .gitignore; git checkout reverted; git commit -qam x");
  a.write('notes.log');
  expect(await a.finish()).toEqual(only(['.gitignore', 'code', 'notes.log', 'reverted']));
});

test('works before the first commit, in a subfolder behind a link, and in an ignored folder', async ({ world }) => {
  const { task, sh } = machine(world);
  sh('git init -q; mkdir sub tmp; echo tmp > .gitignore');
  symlinkSync(join(world.cwd, 'sub'), join(world.root, 'link'));
  for (const folder of [join(world.root, 'link'), join(world.cwd, 'tmp')]) {
    const a = task('a', { folder });
    await a.shell('echo 1 > file; date > ../outside; git add -A ..; git commit -q --allow-empty -m x');
    expect(await a.finish()).toEqual(only(['file']));
  }
});

test('shares out the changes of tasks that overlap', async ({ world }) => {
  const { task, sh } = machine(world);
  const [a, b, c] = ['a', 'b', 'c'].map((id) => task(id));
  await Promise.all([a.baseline(), b.baseline()]);
  a.start('echo 1 > a.txt; echo 1 > both');
  b.start('echo 1 > ./data.txt; echo 1 >> both');
  sh('echo 1 | tee a.txt data.txt both unnamed');
  c.write('by-tool');
  a.end();
  b.end();
  expect(await a.finish()).toEqual(only(['a.txt'], ['both', 'unnamed']));
  expect(await b.finish()).toEqual(only(['data.txt'], ['both', 'unnamed']));
  expect(await c.finish()).toEqual(only(['by-tool']));
});

test('allows for a start that is reported late, and for a command left in the background', async ({ world }) => {
  const { task, sh } = machine(world);
  const a = task();
  await a.baseline();
  sh('echo 1 > early');
  await tick();
  a.start('echo 1 > early; (./slow > late) &');
  await tick();
  a.end();
  await tick();
  sh('echo 1 | tee late unnamed');
  expect(await a.finish()).toEqual(only(['early', 'late'], ['unnamed']));
});

test('allows for a start that is reported late after a crash too', async ({ world }) => {
  const { task, sh } = machine(world);
  const crashed = task();
  await crashed.baseline();
  sh('echo 1 > early');
  await tick();
  crashed.start('echo 1 > early');
  await tick();
  expect(await task('a', { recovering: true }).finish()).toEqual(only(['early']));
});

test('skips caches and errand’s home outside git', async ({ world }) => {
  world.env.ERRAND_HOME = join(world.cwd, 'state');
  const a = machine(world).task();
  await a.shell('mkdir node_modules state; echo 1 | tee node_modules/x state/store.db kept');
  expect(await a.finish()).toEqual(only(['kept']));
});

test('runs no program of the repository’s, and leaves the index alone', async ({ world }) => {
  world.repository({ file: '1', same: '1', '.gitattributes': '* filter=a=b' });
  const program = world.write(join(world.root, 'program'), `#!/bin/sh\ntouch ${world.root}/ran; cat`, 0o755);
  for (const key of ['core.fsmonitor', 'filter.a=b.clean']) world.git(['config', key, program]);
  const index = world.read('.git/index');
  world.write('.git/index.lock', '');
  const a = machine(world).task();
  await a.shell('printf 2 > file; touch same');
  expect(await a.finish()).toEqual(only(['file']));
  expect(world.exists(join(world.root, 'ran'))).toBe(false);
  expect(world.read('.git/index')).toBe(index);
});

test('in a folder too big to watch, it sees the nearest files and warns', async ({ world }) => {
  // Links are much quicker to make than files, but one file can have only so many.
  for (const name of ['deep/a', 'deep/b']) {
    const file = world.write(name, '');
    for (let count = 0; count < 25_000; count++) linkSync(file, `${file}${count}`);
  }
  const a = machine(world).task();
  await a.shell('echo 1 > near');
  expect(await a.finish()).toEqual({ modified: ['near'], maybe: [], warnings: [expect.stringContaining('50000')] });
});
