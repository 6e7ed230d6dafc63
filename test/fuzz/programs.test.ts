// What errand reads from git, the shell and the system, with the real ones behind it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { serveDelegation } from '../../src/compose/task-socket.ts';
import { processTable } from '../../src/processes/process-table.ts';
import { readCommitted, readStatus } from '../../src/workspace/changes/git-status.ts';
import { openGit } from '../../src/workspace/git/open.ts';
import { test } from '../tools/support.ts';
import { damaged, runs, soup } from './support.ts';

const oddName = soup([' ', '\n', '\t', '"', '\\', ')', '(', ') Z 1 ', '? ', '# ', '-', '*', ':', '日', 'a'], 5).map(
  (name) => name || 'a',
);

test('git reports files under their exact names', async ({ world }) => {
  const property = fc.asyncProperty(fc.uniqueArray(oddName, { minLength: 20, maxLength: 40 }), async (names) => {
    const top = mkdtempSync(join(world.root, 'repository-'));
    const paths = names.map((name) => join(top, name)).sort();
    world.repository(Object.fromEntries(names.slice(10).map((name) => [name, 'old'])), top);
    for (const path of paths) world.write(path, 'new');
    const git = await openGit({ top, gitDir: join(top, '.git'), commonDir: join(top, '.git') }, world.env);
    const { dirty, head } = await readStatus(git, top);
    expect([...dirty.keys()].sort()).toEqual(paths);
    world.git(['add', '-A'], top);
    world.git(['commit', '-m', 'Next'], top);
    expect([...(await readCommitted(git, top, [head, 'HEAD'])).keys()].sort()).toEqual(paths);
  });
  await fc.assert(property, runs(0.005));
});

test('no name of a program confuses the process table', async ({ world }) => {
  const property = fc.asyncProperty(oddName, async (name) => {
    const program = join(mkdtempSync(join(world.root, 'bin-')), name);
    symlinkSync(join(world.bin, 'sleep'), program);
    const child = spawn(program, ['600'], { argv0: 'sleep', detached: true, stdio: 'ignore', env: {} });
    const entry = processTable.read(child.pid);
    child.kill('SIGKILL');
    await once(child, 'exit');
    expect(entry).toMatchObject({ parent: process.pid, session: child.pid, zombie: false });
  });
  await fc.assert(property, runs(0.05));
});

test('the terminal carries any text there and back, and no command throws it out of step', async ({ open }) => {
  const box = await open();
  const text = soup(["'", '"', '\\', '\n', '$(', '`', '\x1e', ' ready 0\n', '<<E\n', '{', '#', 'é', ' '], 8);
  const property = fc.asyncProperty(text, async (words) => {
    await box.sh(`: ${words}`);
    const shown = words.replaceAll('\x1e', '\ufffd');
    expect(await box.sh(`printf '[%s]' '${words.replaceAll("'", `'\\''`)}'`)).toBe(`[${shown}]`);
  });
  await fc.assert(property, runs(0.5));
});

test("a task's socket answers any line with a result or a refusal", async ({ world }) => {
  const path = join(world.root, 'socket');
  const server = await serveDelegation(path, () => ({ wait: async () => 'waited' }));
  onTestFinished(server.close);
  const call = damaged({ method: 'wait', args: [['id'], { until: 'any' }], visitor: { cwd: '/', defaults: {} } });
  const inherited = fc.constantFrom('constructor', '__proto__').map((method) => ({ method, args: [], visitor: {} }));
  const line = fc.oneof(fc.oneof(call, inherited).map(JSON.stringify), fc.string());
  const property = fc.asyncProperty(line, async (sent) => {
    const socket = connect({ path });
    socket.write(`${sent}\n`);
    const { result, error } = JSON.parse(Buffer.concat(await socket.toArray()));
    expect(result === 'waited' ? sent : error.code).toMatch(result ? /"method":"wait"/ : /^\w+$/);
  });
  await fc.assert(property, runs(0.3));
});
