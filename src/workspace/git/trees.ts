import type { Git } from './open.ts';

export type Merge = { tree: string } | { conflicts: string[] };

/** Stores a tree, or a commit's tree, as a commit that no branch points to. */
export function commitTree(git: Git, tree: string, parents: string[], message: string): Promise<string> {
  const parentOptions = [...new Set(parents)].flatMap((parent) => ['-p', parent]);
  return git.text(['commit-tree', '--no-gpg-sign', '-m', message, ...parentOptions, `${tree}^{tree}`]);
}

/** The id of a revision, or nothing if there is no such revision. */
export async function resolveRevision(git: Git, revision: string): Promise<string | undefined> {
  return (await git.text(['rev-parse', '-q', '--verify', revision], { allow: [1] })) || undefined;
}

export function changedFiles(git: Git, from: string, to: string): Promise<string[]> {
  return git.fields(['diff-tree', '-z', '-r', '--name-only', from, to]);
}

/** Adds the difference from `base` to `work` to the tree `onto`, three-way. It touches no file and no index. */
export async function mergeTrees(
  git: Git,
  onto: string,
  { base, work }: { base: string; work: string },
): Promise<Merge> {
  // Before git 2.40 the base cannot be named, so both sides are made its children.
  const sides = await Promise.all([onto, work].map((tree) => commitTree(git, tree, [base], 'Side of a merge')));
  const { code, stdout } = await git.run(
    ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...sides],
    {
      allow: [1],
    },
  );
  const [tree = '', ...files] = stdout.toString().split('\0').filter(Boolean);
  if (code === 0) return { tree };
  // A file that collides with a folder is listed under a name with its side added.
  return { conflicts: [...new Set(files.map((file) => file.replace(new RegExp(`~(${sides.join('|')})$`), '')))] };
}
