import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { statOf } from '../files.ts';
import { pathOnDisk, type RawPath, rawFields, toStdin, updateIndex } from './capture.ts';
import type { Git } from './open.ts';
import { editTree, treeChanges } from './trees.ts';

// git stores a filtered file as its clean filter left it: cipher text, or a pointer to a large file. Diffs and merges
// need the text that people see. It goes into objects of their own (see `withOwnObjects`), never the repository's.

/** Those of `paths` that the attributes of this checkout give a filter. */
export async function filteredAmong(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const fields = await rawFields(git, ['check-attr', '-z', '--stdin', 'filter'], { input: toStdin(paths) });
  return fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
}

/** The tree with `paths` as its own attributes would check them out. `scratch` is a folder for temporary files. */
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
 * A tree of the checkout's files, with `paths` as they are on disk. A clean filter may drop a part of a file, as
 * nbstripout drops a notebook's output, which checking it out again would not bring back.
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
  // The others lie outside a sparse checkout, or are on disk as git stores them, like a pointer that was not fetched.
  const read = new Set((await treeChanges(git, tree, unfiltered)).map(({ path }) => path));
  const others = paths.filter((path) => !read.has(path));
  return plainTextTree(git, unfiltered, others, scratch);
}

async function indexedAmong(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const indexed = new Set(await rawFields(git, ['ls-files', '-z']));
  return paths.filter((path) => indexed.has(path));
}

/** The lines of a commit's attributes files that choose a filter, as one file for the top of the checkout. */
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

function patternFromTop(folder: string, pattern: string): string {
  if (folder === '') return pattern;
  const [, quote = '', glob = ''] = /^("?)(.*)$/.exec(pattern) ?? [];
  const prefix = `/${folder.replace(/[\s"\\*?[]/g, '?')}`;
  return quote + prefix + (glob.includes('/') ? glob.replace(/^\//, '') : `**/${glob}`);
}
