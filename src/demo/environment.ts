// Sets up what `errand demo` runs in: two scratch repositories, a scratch home and the scripted model.

import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { errandHome } from '../config/home.ts';
import { addProject } from '../config/projects.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { startModelServer } from './model-server.ts';
import { demoScript } from './script.ts';

/** The files of the demo's two projects, by project and path. */
export const PROJECTS = {
  shop: {
    'cart.mjs': `/** The price of a cart, in cents. */
export function total(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}
`,
    'cart.test.mjs': `import assert from 'node:assert/strict';
import { total } from './cart.mjs';

assert.equal(total([{ price: 250, quantity: 2 }, { price: 100, quantity: 1 }]), 600);
console.log('1 test passed');
`,
    'docs/shipping.md': '# Shipping\n\nOrders of $50 or more ship free. Others pay a flat $5.\n',
    'docs/returns.md': '# Returns\n\nAnything may be returned within 30 days. Gift cards are final.\n',
  },
  payments: {
    'errand.yaml': 'name: payments\nagents:\n  Main: { driver: builtin, description: Owns the payment API }\n',
    'api.mjs': `/** Charges a card. The amount is a whole number of cents. */
export function charge(card, amount) {
  return { card, amount };
}
`,
  },
};

export interface DemoEnvironment {
  /** Has only the PATH of the user's environment, so that the demo uses none of the user's keys or settings. */
  env: Environment;
  /** The repository in which the lead works. */
  cwd: string;
}

/** Sets up the demo's environment, runs `use` in it, and removes everything afterwards. */
export async function withDemoEnvironment<Result>(
  userPath: string | undefined,
  use: (environment: DemoEnvironment) => Promise<Result>,
): Promise<Result> {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'errand-demo-')));
  const model = await startModelServer(demoScript);
  try {
    const env = {
      HOME: root,
      PATH: [dirname(process.execPath), userPath].filter(Boolean).join(delimiter),
      GIT_CONFIG_NOSYSTEM: '1',
      ERRAND_AGENT: 'builtin',
      ERRAND_MODEL: 'scripted',
      ERRAND_BASE_URL: `${model.url}/v1`,
    };
    for (const [name, files] of Object.entries(PROJECTS)) {
      await makeRepository(join(root, name), files, env);
      await addProject({ folder: join(root, name), home: errandHome(env) });
    }
    return await use({ env, cwd: join(root, 'shop') });
  } finally {
    await model.close();
    await rm(root, { recursive: true, force: true, maxRetries: 5 });
  }
}

async function makeRepository(folder: string, files: Record<string, string>, env: Environment): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
  const git = (...args: string[]) => promisify(execFile)('git', args, { cwd: folder, env });
  try {
    await git('init', '--quiet');
    await git('add', '--all');
    await git('-c', 'user.name=demo', '-c', 'user.email=demo@example.com', 'commit', '--quiet', '--message=Start');
  } catch (cause) {
    throw new ErrandError('git_failed', `The demo needs git, which failed: ${messageOf(cause)}`, { cause });
  }
}
