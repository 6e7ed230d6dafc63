import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installNpmAgents } from '../support/agents/install.ts';
import { installNode22, NODE_22 } from '../support/node22.ts';
import { ROOT } from '../support/world.ts';

const FOLDER = join(ROOT, '.cache/conformance');
const PACKAGE = '@modelcontextprotocol/conformance';
const VERSION = '0.1.16';
const SUITE = join(FOLDER, 'node_modules', PACKAGE);

/** The command of MCP's conformance suite, once it is installed. */
export const CONFORMANCE = [NODE_22, join(SUITE, 'dist/index.js')];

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
  installNode22('The conformance suite');
}

function run(program, ...args) {
  execFileSync(program, args, { cwd: FOLDER, stdio: ['ignore', 'inherit', 'inherit'] });
}
