import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { statOf } from '../files.ts';
import { pathOnDisk, type RawPath, rawFields, toStdin, updateIndex } from './capture.ts';
import type { Git } from './open.ts';
import { editTree, treeChanges } from './trees.ts';

// git stores a filtered file as its clean filter left it: as cipher text, or as a pointer to a large file. Diffs and
// merges need the text that people see. That text must go into a separate object folder (see `withOwnObjects`), and
// never into the repository.

/** Those of `paths` that have a filter according to this checkout's attributes. */
export async function filteredAmong(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const fields = await rawFields(git, ['check-attr', '-z', '--stdin', 'filter'], { input: toStdin(paths) });
  return fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
}

/**
 * Returns `tree` with each of `paths` replaced by the text that checking it out gives, under the tree's own attributes.
 * `scratch` is a folder for temporary files.
 */
export async function plainTextTree(git: Git, tree: string, paths: RawPath[], scratch: string): Promise<string> {
  if (paths.length === 0) return tree;
  const checkOutAndRead = async (draft: Git, folder: string) => {
    const files = join(folder, 'files');
    await mkdir(files);
    const view = draft.with({ files });
    const wanted = await indexedAmong(view, paths);
    await view.run(['checkout-index', '-z', '--stdin'], { input: toStdin(wanted) });
    await updateIndex(view.with({ filters: undefined }), [], wanted);
  };
  return editTree(git, tree, checkOutAndRead, scratch);
}

/**
 * Returns `tree`, which holds the checkout's files, with each of `paths` replaced by its content on disk. Checking
 * those files out again would not do, because a clean filter may drop part of a file, as nbstripout drops a notebook's
 * output.
 */
export async function plainTextCheckoutTree(
  git: Git,
  tree: string,
  paths: RawPath[],
  scratch: string,
): Promise<string> {
  if (paths.length === 0) return tree;
  const present = paths.filter((path) => statOf(pathOnDisk(git, path))?.isFile());
  const readFromDisk = async (draft: Git) => updateIndex(draft, [], await indexedAmong(draft, present));
  const unfiltered = await editTree(git.with({ filters: undefined }), tree, readFromDisk, scratch);
  // The remaining files lie outside a sparse checkout, or are on disk just as git stores them, like a Git LFS pointer
  // whose content was not fetched.
  const read = new Set((await treeChanges(git, tree, unfiltered)).map(({ path }) => path));
  const others = paths.filter((path) => !read.has(path));
  return plainTextTree(git, unfiltered, others, scratch);
}

async function indexedAmong(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const indexed = new Set(await rawFields(git, ['ls-files', '-z']));
  return paths.filter((path) => indexed.has(path));
}

/** Collects the filter rules from all `.gitattributes` files of a commit, as one attributes file for the top folder. */
export async function filterRules(git: Git, commit: string): Promise<string> {
  const search = [
    'grep',
    '-z',
    '--no-line-number',
    '--no-column',
    '--no-color',
    '-E',
    '(^|[[:space:]])[-!]?filter',
    commit,
    '--',
    ':(glob)**/.gitattributes',
  ];
  const found = await git.text(search, { allow: [1] });
  const rules = [...found.matchAll(/^\w+:(.*)\.gitattributes\0\s*("(?:\\.|[^"\\])*"|[^\s#]\S*)(.*)$/gm)];
  // The rules of a deeper folder come later, so that they win.
  return rules
    .toSorted((a, b) => (a[1] ?? '').length - (b[1] ?? '').length)
    .map(([, folder = '', pattern = '', attributes = '']) => {
      const filter = attributes.split(/\s+/).findLast((attribute) => /^[-!]?filter(=|$)/.test(attribute));
      return filter ? `${patternFromTop(folder, pattern)} ${filter}\n` : '';
    })
    .join('');
}

/** Rewrites a pattern from the `.gitattributes` in `folder`, so that it matches the same files from the top folder. */
function patternFromTop(folder: string, pattern: string): string {
  if (folder === '') return pattern;
  const [, quote = '', glob = ''] = /^("?)(.*)$/.exec(pattern) ?? [];
  const prefix = `/${folder.replace(/[\s"\\*?[]/g, '?')}`;
  return quote + prefix + (glob.includes('/') ? glob.replace(/^\//, '') : `**/${glob}`);
}
