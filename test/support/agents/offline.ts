import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from '../world.ts';

// With a network, the programs fetch plugins, updates and lists of models. With only loopback, they reach only the
// tests.
const OFFLINE = process.platform === 'linux' ? ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--'] : [];

/** Runs a suite with no network, passes this process's arguments on, and takes over its exit code. */
export function runOffline(config) {
  runNodeOffline([join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--config', config]);
}

/** The same for any arguments of Node's. */
export function runNodeOffline(nodeArgs) {
  const [program, ...args] = [...OFFLINE, process.execPath, ...nodeArgs, ...process.argv.slice(2)];
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: 'inherit' });
  if (error) throw new Error(`These tests need ${program}, which did not start.`, { cause: error });
  process.exitCode = status ?? 1;
}
