// Installs Temporal's packages, then runs a command in a new network namespace, where the tests may add links.
import { spawnSync } from 'node:child_process';
import { installSdk } from './install.ts';
import { program, temporalProgram } from './programs.ts';

try {
  temporalProgram();
  await installSdk();
  const asRoot = process.getuid() === 0 ? [] : ['--map-root-user'];
  const inside = ['sh', '-c', '"$0" link set lo up && exec "$@"', program('ip'), ...process.argv.slice(2)];
  const env = { ...process.env, HAS_OWN_NETWORK: '1' };
  process.exitCode =
    spawnSync(program('unshare'), [...asRoot, '--net', ...inside], { stdio: 'inherit', env }).status ?? 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
