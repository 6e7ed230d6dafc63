import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { statOf } from '../files.ts';
import { asInput, onDisk, type RawPath, rawFields, updateIndex } from './capture.ts';
import type { Git } from './open.ts';
import { withScratch } from './scratch.ts';
import { treeChanges } from './trees.ts';

// git stores a filtered file as its clean filter left it: cipher text, or a pointer to a large file. Diffs and merges
// need the text that people see. It goes into objects of their own (see `withOwnObjects`), never the repository's.

/** Those of `paths` that the attributes of this checkout give a filter. */
export async function filteredAmong(git: Git, paths: RawPath[]): Promise<RawPath[]> {
  const fields = await rawFields(git, ['check-attr', '-z', '--stdin', 'filter'], { input: asInput(paths) });
  return fields.filter((_, at) => at % 3 === 0 && !['unspecified', 'unset'].includes(fields[at + 2] ?? ''));
}

/** The tree with `paths` as its own attributes would check them out. `scratch` is a folder for temporary files. */
export async function plainTree(git: Git, tree: string, paths: RawPath[], scratch: string): Promise<string> {
  if (paths.length === 0) return tree;
  return withScratch(async (folder) => {
    const files = join(folder, 'files');
    await mkdir(files);
    const view = git.with({ files, index: join(folder, 'index') });
    await view.run(['read-tree', tree]);
    const held = new Set(await rawFields(view, ['ls-files', '-z']));
    const wanted = paths.filter((path) => held.has(path));
    await view.run(['checkout-index', '-z', '--stdin'], { input: asInput(wanted) });
    await updateIndex(view.with({ filters: undefined }), [], wanted);
    return view.text(['write-tree', '--missing-ok']);
  }, scratch);
}

/**
 * A tree of the checkout's files, with `paths` as they are on disk. A clean filter may drop a part of a file, as
 * nbstripout drops a notebook's output, which checking it out again would not bring back.
 */
export async function plainCheckout(git: Git, tree: string, paths: RawPath[], scratch: string): Promise<string> {
  if (paths.length === 0) return tree;
  const unfiltered = await withScratch(async (folder) => {
    const view = git.with({ filters: undefined, index: join(folder, 'index') });
    await view.run(['read-tree', tree]);
    const held = new Set(await rawFields(view, ['ls-files', '-z']));
    const present = paths.filter((path) => held.has(path) && statOf(onDisk(git, path))?.isFile());
    await updateIndex(view, [], present);
    return view.text(['write-tree', '--missing-ok']);
  }, scratch);
  // The others lie outside a sparse checkout, or are on disk as git stores them, like a pointer that was not fetched.
  const read = new Set((await treeChanges(git, tree, unfiltered)).map(({ path }) => path));
  const others = paths.filter((path) => !read.has(path));
  return plainTree(git, unfiltered, others, scratch);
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
      return filter ? `${fromTheTop(folder, pattern)} ${filter}\n` : '';
    })
    .join('');
}

function fromTheTop(folder: string, pattern: string): string {
  if (folder === '') return pattern;
  const [, quote = '', glob = ''] = /^("?)(.*)$/.exec(pattern) ?? [];
  const prefix = `/${folder.replace(/[\s"\\*?[]/g, '?')}`;
  return quote + prefix + (glob.includes('/') ? glob.replace(/^\//, '') : `**/${glob}`);
}
