import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { listSubmodules } from '../changes/git-status.ts';
import { isBuildOutput, statOf } from '../files.ts';
import type { Git } from '../git/open.ts';
import { resolveRevision } from '../git/trees.ts';
import { listIgnored, type WorktreeChanges } from './changes.ts';
import { recordFile, repositoryOf, type WorktreeRecord } from './records.ts';
import { editedSubmodules } from './submodules.ts';

/**
 * Describes what a worktree holds that a merge cannot carry, such as stashes and ignored files. `authored` are the
 * files that the task is known to have modified, which are never taken for build output. `ignored` lists all the ignored
 * files that the task has written, its build output too.
 */
export async function findUnmergeable(
  record: WorktreeRecord,
  { git, nested }: WorktreeChanges,
  env: Environment,
  authored: string[] = [],
): Promise<{ unmergeable: string[]; ignored: string[] }> {
  const [ignored, filled, edited, stashes, commits] = await Promise.all([
    listIgnored(git, record),
    submodulesFilledByTask(git.with({ index: recordFile(record.worktree.path, 'index', env) }), record),
    editedSubmodules(record, env),
    ownStashes(git, record),
    abandonedCommits(git, record),
  ]);
  const kinds = {
    'ignored files': ignored.filter((file) => authored.includes(file) || !isBuildOutput(file)),
    'repositories of its own': [...nested, ...filled],
    'changes inside submodules': edited,
    'stashed work': stashes,
    'commits that are not checked out': commits.map((commit) => commit.slice(0, 10)),
  };
  const unmergeable = Object.entries(kinds)
    .filter(([, found]) => found.length > 0)
    .map(([kind, found]) => `${kind} (${oneLine(found.join(', '), 200)})`);
  return { unmergeable, ignored };
}

/** Every commit that was made in the worktree, according to the reflog of its HEAD. */
export async function commitsMade(record: WorktreeRecord): Promise<string[]> {
  const moves = await readHeadLog(record);
  return moves.filter(({ action }) => /^(commit|cherry-pick|revert|merge|rebase|am)/.test(action)).map(({ to }) => to);
}

async function readHeadLog(record: WorktreeRecord): Promise<{ from: string; to: string; action: string }[]> {
  const file = join(repositoryOf(record).gitDir, 'logs/HEAD');
  const log = statOf(file)?.isFile() ? await readFile(file, 'utf8') : '';
  return [...log.matchAll(/^([\da-f]+) ([\da-f]+) .*?\t(.*)$/gm)].map(([, from = '', to = '', action = '']) => ({
    from,
    to,
    action,
  }));
}

/** The agent's commits that it left behind by switching away. A commit that it amended or reset away does not count. */
async function abandonedCommits(git: Git, record: WorktreeRecord): Promise<string[]> {
  const { branch, base } = record.worktree;
  const made = await commitsMade(record);
  const left = (await readHeadLog(record)).filter(
    ({ action, from }) => /^checkout/.test(action) && made.includes(from),
  );
  const tips = [...left.map(({ from }) => from), `refs/heads/${branch}`];
  return (await git.text(['rev-list', '--ignore-missing', ...tips, '--not', 'HEAD', base, '--']))
    .split('\n')
    .filter(Boolean);
}

/** The task's stash entries. All worktrees share one stash, but each entry names the branch that it was made on. */
async function ownStashes(git: Git, record: WorktreeRecord): Promise<string[]> {
  if (!(await resolveRevision(git, 'refs/stash'))) return [];
  const visited = (await readHeadLog(record)).flatMap(({ action }) => /^checkout: .* to (.+)$/.exec(action)?.[1] ?? []);
  const branches = [record.worktree.branch, ...visited];
  const entries = await git.text([
    'log',
    '--walk-reflogs',
    '--no-show-signature',
    '--format=%gd %gs',
    'refs/stash',
    '--',
  ]);
  return [...entries.matchAll(/^(\S+) (?:WIP on|On) ([^:]+):/gm)]
    .filter(([, , branch = '']) => branches.includes(branch) || (branch === '(no branch)' && visited.length > 0))
    .map(([, entry = '']) => entry);
}

async function submodulesFilledByTask(git: Git, { submodules = [] }: WorktreeRecord): Promise<string[]> {
  const { top } = git.repository;
  const filled: string[] = [];
  for (const folder of await listSubmodules(git, top)) {
    if (submodules.some(({ repository }) => repository.top === folder)) continue;
    if ((await readdir(folder).catch(() => [])).length > 0) filled.push(folder.slice(top.length + 1));
  }
  return filled;
}
