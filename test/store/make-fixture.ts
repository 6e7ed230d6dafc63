// Has the built errand make the fixture of its schema version: `npm run build && npx tsx test/store/make-fixture.ts`.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { ownIdentity, signalProcess } from '../../src/processes/identity.ts';
import { SCHEMA_VERSION } from '../../src/store/migrations.ts';
import { processesIn, storeFile } from '../support/inspect.ts';
import { startModel } from '../support/model.ts';
import { buildWorld } from '../support/world.ts';
import { fixtureOf, PLACEHOLDERS, replaceInStore, SCRIPT } from './fixture.ts';

const server = await startModel(SCRIPT);
const world = buildWorld({ env: { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${server.url}/v1` } });
try {
  for (const command of [
    'project add --name Shop',
    'delegate Write',
    'delegate Choose',
    'run Lead',
    'ask Shop/Main Count',
    'delegate Hang --detach',
  ]) {
    const { code, stderr } = await world.errand(command.split(' '));
    if (code > 1) throw new Error(stderr);
  }
  // The last task is cut off as by a power cut.
  while (!world.exists('hanging')) await sleep(50);
  for (let left = processesIn(world); left.length > 0; left = processesIn(world)) {
    for (const signal of ['SIGSTOP', 'SIGKILL']) for (const identity of left) signalProcess(identity, signal);
  }
  replaceInStore(storeFile(world), [
    [world.root, PLACEHOLDERS.root],
    [server.url, PLACEHOLDERS.url],
    [ownIdentity().bootId, 'an-earlier-boot'],
  ]);
  writeFileSync(fixtureOf(SCHEMA_VERSION), gzipSync(readFileSync(storeFile(world))));
  console.log(`Wrote ${fixtureOf(SCHEMA_VERSION)}`);
} finally {
  await Promise.all([world.destroy(), server.close()]);
}
