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
import { PROJECTS } from './projects.ts';
import { demoScript } from './script.ts';

export interface DemoEnvironment {
  /** Has only the PATH of the user's environment, so that the demo uses none of the user's keys or settings. */
  env: Environment;
  /** The repository in which the tasks work. */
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
      // The batch and the lead have one caller here, and are to run side by side.
      ERRAND_CONCURRENCY: '4',
      ERRAND_WORKTREE_ROOT: join(root, 'worktrees'),
    };
    // Landing makes commits, and the user's own identity is out of reach here.
    await writeFile(join(root, '.gitconfig'), '[user]\n\tname = demo\n\temail = demo@example.com\n');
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
  await git({ env, cwd: folder }, ['init', '--quiet', '--initial-branch=main']);
  await git({ env, cwd: folder }, ['add', '--all']);
  await git({ env, cwd: folder }, ['commit', '--quiet', '--message=Start']);
}

/** Runs git in one of the demo's repositories, and returns what it printed. */
export async function git({ env, cwd }: DemoEnvironment, args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)('git', args, { cwd, env })).stdout;
  } catch (cause) {
    throw new ErrandError('git_failed', `The demo needs git, which failed: ${messageOf(cause)}`, { cause });
  }
}
