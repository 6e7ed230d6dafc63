import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import installAgents from '../support/agents/install.ts';
import { ROOT } from '../support/world.ts';

// Left alone, the programs fetch plugins, updates and lists of models. With only loopback, they reach nothing but the tests.
const OFFLINE = process.platform === 'linux' ? ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--'] : [];
const VITEST = [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--config', 'test/agents/vitest.config.ts'];

installAgents();
const [program, ...args] = [...OFFLINE, process.execPath, ...VITEST, ...process.argv.slice(2)];
const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: 'inherit' });
if (error) throw new Error(`These tests need ${program}, which did not start.`, { cause: error });
process.exitCode = status ?? 1;
