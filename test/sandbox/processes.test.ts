import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished } from 'vitest';
import { makeScratch, socketOf } from '../../src/processes/scratch.ts';
import { testCpuProbe } from '../processes/cpu-cases.ts';
import { finished, inNewSession, sleeper } from '../processes/support.ts';
import { connect, succeeding, test } from './support.ts';

async function listen(address) {
  const server = createServer((socket) => socket.destroy()).listen(address);
  onTestFinished(() => server.close());
  await once(server, 'listening');
  return server.address();
}

describe('the CPU probe', () => testCpuProbe(test, { sandbox: 'required' }));

test("the network and the task's own socket are open, other tasks' and the session bus are not", async ({
  task,
  world,
}) => {
  const runtime = `${world.root}/run`;
  mkdirSync(runtime);
  const options = { beforeSpawn: async () => {}, env: { XDG_RUNTIME_DIR: runtime } };
  const [own, other] = [task(options), task(options)];
  const [ownSocket, otherSocket] = await Promise.all(
    [own, other].map(({ id }) => makeScratch(id).then(() => listen(socketOf(id)))),
  );
  const { port } = await listen({ host: '127.0.0.1', port: 0 });
  const allowed = [ownSocket, { host: '127.0.0.1', port }].map(connect);
  const denied = [otherSocket, await listen(`${runtime}/bus`)].map(connect);
  expect(await succeeding(own, [...allowed, ...denied])).toEqual(allowed);
});

test('SIGTERM reaches the command, which has time to answer it', async ({ task }) => {
  const { start, processes } = task();
  const child = await start(`trap 'sleep 0.1; echo tidied; exit 7' TERM; echo ready >&2; read never`);
  await once(child.stderr, 'readable');
  const [result] = await Promise.all([finished(child), processes.end(child)]);
  expect(result).toMatchObject({ stdout: 'tidied', code: 7 });
});

test('a background job outlives its command, and nothing outlives the task', async ({ task }) => {
  const sleep = sleeper();
  const { start, processes } = task();
  const script = `exec 23>&-; trap '' TERM; ${sleep} & ${inNewSession(sleep, { env: '{}' })}`;
  await once(await start('', { command: ['bash', '-c', script] }), 'exit');
  await sleep.started(2);
  await processes.endAll();
  expect(sleep.pids()).toEqual([]);
});

describe.runIf(process.platform === 'linux')('under bubblewrap', () => {
  test('a process with no environment still finds its task', async ({ task, program }) => {
    const { id, run } = task();
    const { stdout } = await run(`exec env -i ${process.execPath} ${program} enclosing`);
    expect(JSON.parse(stdout)).toEqual({ taskId: id, socket: socketOf(id) });
  });

  test('other processes can be neither read nor signalled', async ({ task }) => {
    const neighbour = await task({ env: { NEIGHBOUR: 'here' } }).start('read end', { confine: false });
    const attempts = ['cat /proc/*/environ | grep -a NEIGHBOUR', `kill -0 ${neighbour.pid}`];
    expect(await succeeding(task(), attempts)).toEqual([]);
  });

  test('mounts cannot be undone, not from a nested namespace either', async ({ task, world }) => {
    const secret = world.write(`${world.errandHome}/private`, '');
    const escapes = [
      `umount -l ${world.errandHome}; cat ${secret}`,
      `mount -o remount,bind,rw ${world.root}; touch ${world.root}/escaped`,
      `mkdir -p /tmp/view; mount --bind ${world.root} /tmp/view; cat /tmp/view/home/.errand/private`,
      `cat /proc/1/root${secret}`,
      'test -w /proc/sys/kernel/core_pattern',
    ];
    const nested = escapes.map((command) => `unshare -Urm sh -c '${command}'`);
    expect(await succeeding(task(), ['unshare -Urm true', ...escapes, ...nested])).toEqual(['unshare -Urm true']);
  });

  test('an agent can nest its own bubblewrap', async ({ task }) => {
    const nested = 'bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / --dev /dev --bind . "$PWD" touch ok';
    expect(await task().run(nested, { role: 'agent' })).toMatchObject({ code: 0, stderr: '' });
  });

  test("the loader's variables act only inside", async ({ task, world }) => {
    const env = { LD_DEBUG: 'libs', LD_DEBUG_OUTPUT: `${world.home}/loader` };
    const confined = task();
    expect(await confined.run('echo $LD_DEBUG >&2', { env })).toMatchObject({ stderr: 'libs' });
    expect(readdirSync(world.home).filter((name) => name.startsWith('loader'))).toEqual([]);
  });
});
