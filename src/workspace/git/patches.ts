import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { captureFiles, copyIndex, rawFields, withOwnObjects, withScratch } from './capture.ts';
import { type Git, openGit } from './open.ts';
import { findRepository } from './repository.ts';

/** Keeps the command line within every system's limit. */
const PATHS_AT_ONCE = 200;

/** Makes a patch between two trees or commits, in a form that can carry any file to another machine. */
export async function makePatch(git: Git, from: string, to: string): Promise<Buffer> {
  const options = ['--binary', '--full-index', '-M', '--no-ext-diff', '--no-textconv'];
  return (await git.run(['diff-tree', '-p', ...options, from, to])).stdout;
}

/** Applies a plain-text patch wholly or not at all, and stages the result, so that ignored files in it count too. */
export async function applyPatch(git: Git, patch: Buffer): Promise<void> {
  if (patch.length === 0) return;
  const apply = ['apply', '--apply', '--numstat', '-z', '--whitespace=nowarn'];
  const counts = await rawFields(git.with({ filters: undefined }), apply, { input: patch });
  await captureFiles(git, { forced: counts.map((line) => line.replace(/^\S+\t\S+\t/, '')).filter(Boolean) });
}

/**
 * The diff of these files of `folder` against the last commit, with new files and without ignored files. Undefined if
 * the folder is not in a checkout. The user's index is not touched.
 */
export async function diffUncommitted(folder: string, files: string[], env: Environment): Promise<string | undefined> {
  const repository = existsSync(folder) ? findRepository(folder) : undefined;
  if (!repository) return undefined;
  const paths = files
    .map((file) => resolve(folder, file))
    .filter((path) => isWithin(repository.top, path))
    .map((path) => `:(literal)${relative(repository.top, path)}`);
  if (paths.length === 0) return '';

  return withScratch(async (scratch) => {
    const index = join(scratch, 'index');
    await copyIndex(join(repository.gitDir, 'index'), index);
    // No filter runs here, so new objects are kept out of the repository: they may hold the plain text of an encrypted
    // file.
    const git = await withOwnObjects(await openGit(repository, env, { index }), join(scratch, 'objects'));
    const head = await git.text(['rev-parse', '--quiet', '--verify', 'HEAD'], { allow: [1] });
    const base = head || (await git.text(['mktree']));
    let diff = '';
    while (paths.length > 0) {
      const some = ['--', ...paths.splice(0, PATHS_AT_ONCE)];
      const changed = await git.run(['ls-files', '-z', '--modified', '--others', '--exclude-standard', ...some]);
      await git.run(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { input: changed.stdout });
      const patch = await git.run(['diff-index', '--cached', '-p', '--no-ext-diff', '--no-textconv', base, ...some]);
      diff += patch.stdout.toString();
    }
    return diff;
  });
}
