import { join, relative } from 'node:path';
import type { Git } from '../git/open.ts';
import { ABSENT_MODE, indexedWithMode, SUBMODULE_MODE } from '../git/trees.ts';
import { committedState, type FileState } from './file-state.ts';

/** What `git status` says about a folder. Paths are absolute. */
export interface GitStatus {
  head: string | undefined;
  /** Each file that differs from `head` or is untracked, with what `head` holds for it. */
  dirty: Map<string, FileState>;
  /** Untracked repositories, into which git does not look. */
  nested: string[];
}

/** For changed (`1`) and unmerged (`u`) entries of porcelain v2, the columns of the committed mode, blob and path. */
const COLUMNS: Record<string, [mode: number, blob: number, path: number]> = { 1: [3, 6, 8], u: [4, 8, 10] };

export async function readStatus(git: Git, folder: string): Promise<GitStatus> {
  const { top } = git.repository;
  const options = '-z --porcelain=v2 --branch --no-ahead-behind --no-renames -uall --ignore-submodules=all';
  const status: GitStatus = { head: undefined, dirty: new Map(), nested: [] };
  for (const entry of await git.fields(['status', ...options.split(' '), ...pathspecFor(git, folder)])) {
    const words = entry.split(' ');
    const columns = COLUMNS[entry.charAt(0)];
    if (columns) {
      const [mode, blob, path] = columns;
      status.dirty.set(join(top, words.slice(path).join(' ')), committedState(words[mode], words[blob]));
    } else if (words[0] === '?' && entry.endsWith('/')) {
      status.nested.push(join(top, entry.slice(2, -1)));
    } else if (words[0] === '?') {
      const path = join(top, entry.slice(2));
      // After `git rm --cached` a file is listed twice, and only the first entry has its committed state.
      if (!status.dirty.has(path)) status.dirty.set(path, committedState(ABSENT_MODE));
    } else if (words[1] === 'branch.oid' && words[2] !== '(initial)') {
      status.head = words[2];
    }
  }
  return status;
}

/** The files that differ between two commits, each with its state in the first. A missing commit counts as empty. */
export async function readCommitted(
  git: Git,
  folder: string,
  heads: [before: string | undefined, after: string | undefined],
): Promise<Map<string, FileState>> {
  const trees = await Promise.all(heads.map((head) => head ?? git.text(['hash-object', '-t', 'tree', '--stdin'])));
  const fields = await git.fields([
    'diff-tree',
    '-z',
    '-r',
    '--ignore-submodules',
    ...trees,
    ...pathspecFor(git, folder),
  ]);
  const files = new Map<string, FileState>();
  for (let at = 0; at < fields.length; at += 2) {
    const [mode, , blob] = (fields[at] ?? '').slice(1).split(' ');
    files.set(join(git.repository.top, fields[at + 1] ?? ''), committedState(mode, blob));
  }
  return files;
}

export async function listSubmodules(git: Git, folder: string): Promise<string[]> {
  const paths = await indexedWithMode(git, SUBMODULE_MODE, pathspecFor(git, folder));
  return paths.map((path) => join(git.repository.top, path));
}

export async function isIgnored(git: Git, folder: string): Promise<boolean> {
  if (folder === git.repository.top) return false;
  const path = `./${relative(git.repository.top, folder)}`;
  return (await git.run(['check-ignore', '-q', path], { allow: [1] })).code === 0;
}

function pathspecFor(git: Git, folder: string): string[] {
  return folder === git.repository.top ? [] : ['--', `:(literal)${relative(git.repository.top, folder)}`];
}
