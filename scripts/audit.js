// `npm run audit` runs `npm audit` on exactly the packages that are bundled into dist/, and passes its arguments on.
// `npm run audit -- --list` only prints those packages.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BUNDLED_PACKAGES, DIST } from './lib/checkout.js';

const packages = JSON.parse(readFileSync(join(DIST, BUNDLED_PACKAGES), 'utf8'));
const args = process.argv.slice(2);

if (args.includes('--list')) {
  for (const { name, version, license } of packages) console.log(`${name}@${version}\t${license}`);
} else {
  const folder = mkdtempSync(join(tmpdir(), 'errand-audit-'));
  try {
    writeProject(folder);
    const audit = ['audit', '--package-lock-only', '--prefix', folder, ...args];
    const { status, error } = spawnSync('npm', audit, { cwd: folder, stdio: 'inherit' });
    if (error) throw error;
    process.exitCode = status ?? 1;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** npm audits a project, so this writes one whose lock file holds the bundled packages and nothing else. */
function writeProject(folder) {
  const manifest = { name: 'errand-bundle', dependencies: {} };
  const locked = { '': manifest };
  for (const { name, version } of packages) {
    // Each package gets an alias, because several versions of one package may be bundled.
    const alias = `${name}-${version}`;
    manifest.dependencies[alias] = `npm:${name}@${version}`;
    locked[`node_modules/${alias}`] = { name, version };
  }
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  writeFileSync(join(folder, 'package-lock.json'), JSON.stringify({ lockfileVersion: 3, packages: locked }));
}
