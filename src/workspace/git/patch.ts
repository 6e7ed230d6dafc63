import { captureFiles, rawFields } from './capture.ts';
import type { Git } from './open.ts';

/** The difference between two trees or commits, in a form that carries any file to another machine. */
export async function makePatch(git: Git, from: string, to: string): Promise<Buffer> {
  const options = ['--binary', '--full-index', '-M', '--no-ext-diff', '--no-textconv'];
  return (await git.run(['diff-tree', '-p', ...options, from, to])).stdout;
}

/** Applies a patch of plain text wholly or not at all. It is then staged, so that the ignored files in it count too. */
export async function applyPatch(git: Git, patch: Buffer): Promise<void> {
  if (patch.length === 0) return;
  const apply = ['apply', '--apply', '--numstat', '-z', '--whitespace=nowarn'];
  const counts = await rawFields(git.with({ filters: undefined }), apply, { input: patch });
  await captureFiles(git, { forced: counts.map((line) => line.replace(/^\S+\t\S+\t/, '')).filter(Boolean) });
}
