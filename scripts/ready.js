// Installs and builds whatever is missing or stale. It needs only Node, and prints nothing on stdout, which belongs to
// the command that follows.
import { spawnSync } from 'node:child_process';
import { isBuilt, isInstalled, ROOT, withBuildLock } from './lib/checkout.js';

const INSTALL = ['install', '--no-save', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'];
// An outer npm passes its own flags down in the environment. These override the flags that would spoil this install.
const OVERRIDES = ['--global=false', '--location=project', '--dry-run=false', '--loglevel=error', '--prefix', ROOT];

try {
  if (!isInstalled() || !isBuilt()) await withBuildLock(installAndBuild);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

async function installAndBuild() {
  if (!isInstalled()) install();
  if (isBuilt()) return;
  console.error('Building errand…');
  const { bundle } = await import('./lib/bundle.js');
  await bundle();
}

function install() {
  console.error("Installing errand's dependencies…");
  const { status, error } = spawnSync('npm', [...INSTALL, ...OVERRIDES], { cwd: ROOT, stdio: ['ignore', 'ignore', 2] });
  if (status !== 0) throw new Error(`npm install failed${error ? `: ${error.message}` : '.'}`);
}
