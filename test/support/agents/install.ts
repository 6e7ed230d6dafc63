import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from '../../../src/core/text.ts';
import { installNode22, NODE_22 } from '../node22.ts';
import { ROOT } from '../world.ts';

const FOLDER = join(ROOT, '.cache/agents');
const NPM_PACKAGES = [
  '@anthropic-ai/claude-code@2.1.358',
  '@openai/codex@0.177.3',
  '@google/gemini-cli@0.72.0',
  'opencode-ai@1.19.5',
  '@github/copilot@1.0.102',
  '@qwen-code/qwen-code@0.24.4',
];
/**
 * These install scripts put the platform's binary in place. They are run explicitly, because npm may be set to skip
 * them.
 */
const INSTALL_SCRIPTS = ['@anthropic-ai/claude-code/install.cjs', 'opencode-ai/postinstall.mjs'];
const HERMES = 'hermes-agent[acp,mcp]==0.19.0';

/** Where each pinned program is, once installed. */
export const PROGRAMS = {
  ...Object.fromEntries(
    ['claude', 'codex', 'gemini', 'opencode'].map((name) => [name, join(FOLDER, 'node_modules/.bin', name)]),
  ),
  hermes: join(FOLDER, 'hermes/bin/hermes'),
  copilot: join(FOLDER, 'node_modules/.bin/copilot'),
  qwen: join(FOLDER, 'qwen'),
};

/** Copilot unpacks over 200 MB of itself at its first start, so the tests share one copy. */
export const COPILOT_CACHE = join(FOLDER, 'copilot');

/** Does nothing once the pinned versions are in place. */
export default function installAgents() {
  installNpmAgents();
  installNode22('Qwen Code');
  // Each test has a HOME of its own, in which Qwen Code would compile itself anew.
  const qwen = [
    'env',
    `NODE_COMPILE_CACHE=${join(FOLDER, 'qwen-cache')}`,
    NODE_22,
    join(FOLDER, 'node_modules/.bin/qwen'),
  ]
    .map(shellQuote)
    .join(' ');
  writeFileSync(PROGRAMS.qwen, `#!/bin/sh\nexec ${qwen} "$@"\n`, { mode: 0o755 });
  try {
    once('hermes', HERMES, () => {
      run('python3', '-m', 'venv', '--clear', 'hermes');
      run('hermes/bin/pip', 'install', '--quiet', '--disable-pip-version-check', HERMES);
    });
  } catch (cause) {
    throw new Error('Hermes Agent did not install. It needs a python3 of 3.11 or later, with venv.', { cause });
  }
}

/** Installs every program but Hermes, which needs Python. */
export function installNpmAgents() {
  mkdirSync(FOLDER, { recursive: true });
  once('npm', NPM_PACKAGES.join(' '), () => {
    writeFileSync(join(FOLDER, 'package.json'), '{ "private": true }\n');
    run('npm', 'install', '--no-audit', '--no-fund', '--ignore-scripts', '--loglevel=error', ...NPM_PACKAGES);
    for (const script of INSTALL_SCRIPTS) run(process.execPath, join('node_modules', script));
  });
}

function once(name, pins, install) {
  const stamp = join(FOLDER, `${name}.installed`);
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === pins) return;
  console.error(`Installing ${pins} into .cache/agents`);
  install();
  writeFileSync(stamp, pins);
}

function run(program, ...args) {
  execFileSync(program, args, { cwd: FOLDER, stdio: ['ignore', 'inherit', 'inherit'] });
}
