import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npm } from '../../support/installed.ts';
import { SDK } from './programs.ts';

const VERSION = '1.28.0';

export async function installSdk() {
  const stamp = join(SDK, `${VERSION}.installed`);
  if (existsSync(stamp)) return;
  console.error(`Installing Temporal's packages, ${VERSION}, into .cache/temporal-sdk`);
  mkdirSync(SDK, { recursive: true });
  await npm(['install', '--prefix', SDK, '--save-exact', `@temporalio/worker@${VERSION}`], SDK);
  writeFileSync(stamp, '');
}
