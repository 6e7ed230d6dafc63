// Each test runs errand on a changed copy of this machine, which an outer bubblewrap makes.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { realpathSync, rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startModel } from '../support/model.ts';
import { buildWorld, CLI, ROOT } from '../support/world.ts';

const outer = (world, mounts) => [realpathSync(`${world.bin}/bwrap`), '--dev-bind', '/', '/', ...mounts, '--'];

function worldWith(mountsOf) {
  let prefix;
  const world = buildWorld({ programs: ['bwrap'], through: () => prefix });
  prefix = outer(world, mountsOf(world));
  onTestFinished(() => world.destroy());
  return world;
}

async function sandboxFinding(world) {
  const { json } = await world.errand(['doctor', '--json']);
  return json.checks.find(({ name }) => name === 'sandbox');
}

describe.runIf(process.platform === 'linux')('on Linux', () => {
  test.for([
    ['1', true],
    ['0', false],
  ])("with AppArmor's restriction at %s, doctor's advice is given: %s", async ([value, isAdvised]) => {
    const kernel = '/proc/sys/kernel';
    const world = worldWith(({ write }) => [
      ...['--tmpfs', kernel, '--ro-bind', `${kernel}/random`, `${kernel}/random`],
      ...['--ro-bind', write('../switch', `${value}\n`), `${kernel}/apparmor_restrict_unprivileged_userns`],
    ]);
    rmSync(`${world.bin}/bwrap`);
    world.write(
      `${world.bin}/bwrap`,
      '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1',
      0o755,
    );
    const { detail } = await sandboxFinding(world);
    expect(detail).toContain('uid map');
    expect(/apparmor-profiles.*bwrap-userns-restrict.*apparmor_parser -r/s.test(detail)).toBe(isAdvised);
  });

  test.for([
    ['is missing', '/dev/null', 'skipped'],
    ['is broken', '/bin/false', 'unknown'],
  ])('where git %s, the sandbox is still used', async ([_, replacement, state]) => {
    const world = worldWith(() => ['--ro-bind', replacement, '/usr/bin/git']);
    const { detail, self_test } = await sandboxFinding(world);
    expect(self_test.filter((step) => step.state !== 'passed')).toMatchObject([{ name: 'git commit', state }]);
    expect(detail).toMatch(/^bubblewrap\n.*Not tested: git commit/s);
  });

  test('a disk that is read-only anyway is not blamed on the sandbox', async () => {
    const world = worldWith(
      ({ root, write }) => write('../disk/file', '') && ['--ro-bind', `${root}/disk`, `${root}/disk`],
    );
    const model = await startModel([{ shell: 'touch ../disk/new' }, { shell: 'touch ../other' }, 'Done.']);
    onTestFinished(() => model.close());
    const env = { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${model.url}/v1` };
    const { json } = await world.errand(['delegate', 'Write', '--json'], { env });
    expect(json.results[0].denied).toEqual([expect.stringContaining('../other')]);
  });

  test('a ps that is killed is not taken to mean that the process is gone', () => {
    const world = buildWorld({ programs: ['bwrap'] });
    onTestFinished(() => world.destroy());
    const killed = world.write('ps', '#!/bin/sh\nkill -9 $$', 0o755);
    const [program, ...args] = outer(world, ['--ro-bind', killed, realpathSync('/bin/ps')]);
    const script = "import('./src/processes/process-table.ts').then(({ psTable }) => psTable.read(process.pid))";
    const node = [process.execPath, '--import', 'tsx', '-e', script];
    const { stderr } = spawnSync(program, [...args, ...node], { cwd: ROOT, env: world.env, encoding: 'utf8' });
    expect(stderr).toContain('/bin/ps was ended by SIGKILL');
  });

  test('the MCP server lists its tools where, as under Seatbelt, ps is the process table and cannot run', async () => {
    const world = buildWorld({ programs: ['bwrap'] });
    onTestFinished(() => world.destroy());
    const asMac = world.write('as-mac.cjs', "Object.defineProperty(process, 'platform', { value: 'darwin' })");
    const [program, ...args] = outer(world, ['--ro-bind', '/dev/null', realpathSync('/bin/ps')]);
    const socket = world.write('socket', '');
    const env = { ...world.env, ERRAND_TASK_ID: 'task', ERRAND_SOCKET: socket };
    const server = spawn(program, [...args, process.execPath, '-r', asMac, CLI, 'mcp'], { cwd: world.cwd, env });
    const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'host', version: '1' } };
    for (const message of [
      { id: 1, method: 'initialize', params },
      { method: 'notifications/initialized' },
      { id: 2, method: 'tools/list' },
    ]) {
      server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
    }
    const closed = once(server, 'close');
    const replies = [];
    for await (const line of createInterface(server.stdout)) {
      if (replies.push(JSON.parse(line)) === 2) server.stdin.end();
    }
    await closed;
    expect(replies[1]?.result?.tools, JSON.stringify(replies)).toContainEqual(
      expect.objectContaining({ name: 'delegate_task' }),
    );
  });
});
