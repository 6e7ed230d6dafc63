// Installs Temporal's packages, then runs a command in a new network namespace, where the tests may add links.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npm } from '../../support/installed.ts';
import { program, SDK, temporalProgram } from './programs.ts';

const VERSION = '1.28.0';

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

async function installSdk() {
  const stamp = join(SDK, `${VERSION}.installed`);
  if (existsSync(stamp)) return;
  console.error(`Installing Temporal's packages, ${VERSION}, into .cache/temporal-sdk`);
  mkdirSync(SDK, { recursive: true });
  await npm(['install', '--prefix', SDK, '--save-exact', `@temporalio/worker@${VERSION}`], SDK);
  writeFileSync(stamp, '');
}
