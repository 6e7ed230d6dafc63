import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installNpmAgents } from '../support/agents/install.ts';
import { ROOT } from '../support/world.ts';

const FOLDER = join(ROOT, '.cache/conformance');
const PACKAGE = '@modelcontextprotocol/conformance';
const VERSION = '0.1.16';
const SUITE = join(FOLDER, 'node_modules', PACKAGE);
const NODE = Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : join(FOLDER, 'node/bin/node');

/** The command of MCP's conformance suite, once it is installed. */
export const CONFORMANCE = [NODE, join(SUITE, 'dist/index.js')];

/** vitest's global set-up for test/web. */
export default function install() {
  installNpmAgents();
  installConformance();
}

function installConformance() {
  mkdirSync(FOLDER, { recursive: true });
  const manifest = join(SUITE, 'package.json');
  if (!existsSync(manifest) || JSON.parse(readFileSync(manifest, 'utf8')).version !== VERSION) {
    writeFileSync(join(FOLDER, 'package.json'), '{ "private": true }\n');
    run('npm', 'install', '--no-audit', '--no-fund', '--ignore-scripts', '--loglevel=error', `${PACKAGE}@${VERSION}`);
  }
  if (existsSync(NODE)) return;
  try {
    run('micromamba', 'create', '-y', '-q', '-p', join(FOLDER, 'node'), '-c', 'conda-forge', 'nodejs=22');
  } catch (cause) {
    throw new Error('The conformance suite needs Node 22. Use that, or have micromamba to install it.', { cause });
  }
}

function run(program, ...args) {
  execFileSync(program, args, { cwd: FOLDER, stdio: ['ignore', 'inherit', 'inherit'] });
}
