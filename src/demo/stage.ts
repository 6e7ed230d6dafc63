import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { errandHome } from '../config/home.ts';
import { addProject } from '../config/projects.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { startModelServer } from './model-server/index.ts';
import { PROJECTS } from './projects.ts';
import { demoScript } from './script.ts';

export interface Stage {
  /** Made from nothing but the user's PATH, so none of their keys or settings take part. */
  env: Environment;
  /** The repository in which the lead works. */
  cwd: string;
}

/** Runs `play` with scratch projects, a scratch errand home and the scripted model, and removes them all afterwards. */
export async function withStage<Result>(
  path: string | undefined,
  play: (stage: Stage) => Promise<Result>,
): Promise<Result> {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'errand-demo-')));
  const model = await startModelServer(demoScript);
  try {
    const env = {
      HOME: root,
      PATH: [dirname(process.execPath), path].filter(Boolean).join(delimiter),
      GIT_CONFIG_NOSYSTEM: '1',
      ERRAND_AGENT: 'builtin',
      ERRAND_MODEL: 'scripted',
      ERRAND_BASE_URL: `${model.url}/v1`,
    };
    for (const [name, files] of Object.entries(PROJECTS)) {
      await makeRepository(join(root, name), files, env);
      await addProject({ folder: join(root, name), home: errandHome(env) });
    }
    return await play({ env, cwd: join(root, 'shop') });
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
