// Installs and builds whatever is missing or stale. It needs only Node, and leaves stdout to the command that follows.
import { spawnSync } from 'node:child_process';
import { isBuilt, isInstalled, ROOT } from './lib/checkout.js';
import { exclusively } from './lib/lock.js';

// An outer npm hands its own flags down in the environment, so the ones that would spoil this install are undone.
const INSTALL = ['install', '--no-save', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'];
const UNDO = ['--global=false', '--location=project', '--dry-run=false', '--loglevel=error', '--prefix', ROOT];

try {
  if (!isInstalled() || !isBuilt()) await exclusively(catchUp);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

async function catchUp() {
  if (!isInstalled()) install();
  if (isBuilt()) return;
  console.error('Building errand…');
  const { bundle } = await import('./lib/bundle.js');
  await bundle();
}

function install() {
  console.error("Installing errand's dependencies…");
  const { status, error } = spawnSync('npm', [...INSTALL, ...UNDO], { cwd: ROOT, stdio: ['ignore', 'ignore', 2] });
  if (status !== 0) throw new Error(`npm install failed${error ? `: ${error.message}` : '.'}`);
}
