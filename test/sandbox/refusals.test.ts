import { utimesSync } from 'node:fs';
import { describe, expect, onTestFinished } from 'vitest';
import { toolboxFixtures } from '../tools/support.ts';
import { test as base } from './support.ts';

const test = base.extend(toolboxFixtures);
const confined = (access = 'write') => ({ settings: { access, sandbox: 'required' } });

/** Runs the commands in one terminal, and gives those after which something more was listed as denied. */
async function deniedOf(box, commands) {
  const denied = [];
  for (const command of commands) {
    const before = box.denied().length;
    await box.sh(command);
    if (box.denied().length > before) denied.push(command);
  }
  return denied;
}

function writeOld(world, path, text) {
  const file = world.write(path, text);
  const minuteAgo = new Date(Date.now() - 60_000);
  utimesSync(file, minuteAgo, minuteAgo);
  return file;
}

/** A log of errors that the sandbox could really give, since they name paths that it does forbid. */
function writeOldLog(world, path = 'logs/old.log') {
  const lines = [
    `touch: cannot touch '${world.home}/old': Read-only file system`,
    `Error: EROFS: read-only file system, open '${world.home}/older'`,
    "OSError: [Errno 30] Read-only file system: 'cache.db'",
    'Error: Read-only file system (os error 30)',
    'fatal: unable to write new index file',
  ];
  return writeOld(world, path, `${lines.join('\n')}\n`);
}

test.for(['read', 'write'])(
  'under %s, an error that is only repeated is not denied',
  async (access, { world, open }) => {
    writeOldLog(world);
    world.write('show', '#!/bin/sh\ncat logs/old.log; exit 1', 0o755);
    writeOld(world, 'mock.js', "throw new Error('EROFS: read-only file system')");
    world.repository();
    world.git([
      'commit',
      '--allow-empty',
      '-m',
      `Fix it\n\nsh: 1: cannot create ${world.home}/x: Read-only file system`,
    ]);
    const box = await open(confined(access));
    const repeats = [
      'cat logs/old.log',
      'cat logs/old.log; exit 1',
      'cat logs/old.log missing.log',
      'cat logs/old.log && node -e "process.exit(1)"',
      'grep -rn -i read-only logs; node -e "process.exit(1)"',
      'grep -rn -A9 touch logs; node missing.js',
      'cat -n logs/*.log; node missing.js',
      `grep ${world.home}/old logs/old.log; node missing.js`,
      'cat logs/old.log > "$TMPDIR/copy"',
      'cat "$TMPDIR/copy"; false',
      './show',
      'node mock.js',
      'git log',
      `echo "touch: cannot touch '/etc/x': Read-only file system"; node missing.js`,
      `bash -c 'tail logs/old.log; exit 3'`,
    ];
    expect(await deniedOf(box, repeats)).toEqual([]);
    expect(await box.sh('./show')).toContain('Read-only file system');
  },
);

test('nor is one from a log outside the folder, or one that the rules could not have caused', async ({
  world,
  open,
}) => {
  const log = writeOldLog(world, '../elsewhere/old.log');
  const box = await open(confined());
  const failWith = (path) => `node -e 'console.log("open ${path}: read-only", "file system"); process.exit(1)'`;
  const others = [
    `cat ${log}; node missing.js`,
    `node -p 'fs.readFileSync("${log}", "utf8")'; false`,
    'cd ../elsewhere && cat *.log; cd -; node missing.js',
    failWith(`${world.cwd}/writable`),
    failWith('/no/such/place'),
  ];
  expect(await deniedOf(box, [...others, failWith('/etc/x')])).toEqual([failWith('/etc/x')]);
});

test('a real refusal is denied, however it is printed', async ({ world, open }) => {
  writeOldLog(world);
  world.repository({ a: '', 'errand.yaml': '' });
  world.write('install', '#!/bin/sh\ncd "$HOME" && touch installed', 0o755);
  world.write('../theirs', 'text');
  const box = await open(confined());
  const refused = [
    'echo x > ~/redirected',
    'touch ../beside; echo done',
    'touch ~/piped 2>&1 | tail -1',
    'cat logs/old.log; touch ~/new',
    'touch ~/old',
    'cp a "$HOME/with space"',
    'mkdir -p ~/deep/er',
    'sed -i s/t/T/ ../theirs',
    'echo x | tee ../theirs',
    'rm ../theirs',
    '(cd .. && touch relative; true)',
    './install',
    './install 2>&1 | tee install.log',
    `node -e 'fs.renameSync("../theirs", "../moved")'`,
    'git config user.name Other',
    'rm errand.yaml',
  ];
  expect(await deniedOf(box, refused)).toEqual(refused);
});

test('a log that the command writes at once is never taken for an old one', async ({ open }) => {
  const box = await open(confined());
  const commands = Array.from({ length: 20 }, (_, at) => `(cd; true > "file$((${at}))") 2>&1 | tee ${at}.log`);
  expect(await deniedOf(box, commands)).toEqual(commands);
});

test('a refusal that went to a file is denied once the file is printed', async ({ world, open }) => {
  world.write('serve', '#!/bin/sh\ntouch "$HOME/pid"', 0o755);
  const box = await open(confined());
  expect(await deniedOf(box, ['./serve > serve.log 2>&1', 'tail serve.log'])).toEqual(['tail serve.log']);
});

test('with no sandbox, nothing is denied', async ({ world, open }) => {
  const box = await open({ settings: { sandbox: 'off' } });
  await box.sh(`node -e 'console.log("open ${world.home}/x: read-only", "file system"); process.exit(1)'`);
  expect(box.denied()).toEqual([]);
});

describe('with the errors of macOS', () => {
  /** The shell keeps running in this machine's sandbox. Only the reading of its output changes. */
  async function openAsMac(open) {
    const box = await open(confined());
    await box.sh('true');
    const { platform } = process;
    Object.defineProperty(process, 'platform', { value: 'darwin' });
    onTestFinished(() => void Object.defineProperty(process, 'platform', { value: platform }));
    return box;
  }
  const failWith = (start) => `node -e 'console.log("${start}: Operation", "not permitted"); process.exit(1)'`;

  test('only a path that the rules forbid is denied', async ({ world, open }) => {
    const refused = failWith(`touch: ${world.home}/x`);
    const others = [failWith(`chown: ${world.cwd}/x`), failWith('ping: sendto')];
    expect(await deniedOf(await openAsMac(open), [refused, ...others])).toEqual([refused]);
  });

  test('a sandbox inside the sandbox gets its own advice', async ({ world, open }) => {
    writeOld(world, 'old.log', 'sandbox initialization failed: Operation not permitted\n');
    const box = await openAsMac(open);
    await box.sh('cat old.log; node missing.js');
    expect(await box.sh(failWith('sandbox-exec: sandbox_apply'))).toContain('--disable-sandbox');
    expect(box.denied()).toEqual([expect.stringMatching(/inside another.*--no-sandbox, or access: full/)]);
  });
});
