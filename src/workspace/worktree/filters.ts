import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { expandHome } from '../../config/home.ts';
import type { Environment } from '../../core/settings.ts';
import { shellQuote } from '../../core/text.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { filterNameIn, type GitFilters, requiredFilters } from '../git/filters.ts';
import type { Git } from '../git/open.ts';
import { filterRules } from '../git/plain-text.ts';
import { recordFile, type Snapshot, type WorktreeRecord } from './records.ts';

// A worktree keeps the filters that the user had when it was made, so that what was encrypted then stays encrypted.

/**
 * Chooses the filters for a new worktree. `earlier` are the filters of the task that the new task comes after. A filter
 * that has been configured since may have been added by that task, so it is accepted only if the user's own
 * `.gitattributes` files ask for it.
 */
export async function filtersFor(git: Git, { commit, filters }: Snapshot, earlier?: GitFilters) {
  if (!earlier || !filters) return earlier ?? filters;
  const rules = await filterRules(git, commit);
  const known = new Set(Object.keys(earlier.settings).map(filterNameIn));
  const isNew = (name: string) => !known.has(name) && rules.includes(` filter=${name}\n`);
  const added = Object.entries(filters.settings).filter(([key]) => isNew(filterNameIn(key)));
  return { ...earlier, settings: { ...earlier.settings, ...Object.fromEntries(added) } };
}

/**
 * Saves the repository's filter rules as the attributes of lowest precedence, both for errand's git and for the task's.
 * A file then stays encrypted even if the task deletes its line from `.gitattributes`.
 */
export async function saveFilters(git: Git, record: WorktreeRecord, env: Environment): Promise<void> {
  const { worktree, filters, snapshot } = record;
  if (!filters || !snapshot || Object.keys(filters.settings).length === 0) return;
  const usual = join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'), 'git/attributes');
  const usersFile = expandHome(git.settings.get('core.attributesfile') ?? usual, env.HOME);
  const earlierRules = await readFile(savedAttributes(worktree.origin, env) ?? usersFile, 'utf8').catch(() => '');
  const rules = `${earlierRules}\n${await filterRules(git, snapshot.commit)}`;
  await writeFile(recordFile(worktree.path, 'attributes', env), rules);

  // The task gets copies, because errand's records are hidden from it.
  const settingsFile = taskSettingsFile(worktree.path);
  const attributesFile = join(dirname(settingsFile), 'gitattributes');
  await mkdir(dirname(settingsFile), { recursive: true, mode: 0o700 });
  await writeFile(attributesFile, rules);
  for (const setting of [['core.attributesFile', attributesFile], ...requiredFilters(filters)]) {
    await git.run(['config', '--file', settingsFile, ...setting]);
  }
}

/** The path of the attributes file that was saved for the worktree at `path`. Only a worktree with filters has one. */
export function savedAttributes(path: string, env: Environment): string | undefined {
  const file = recordFile(path, 'attributes', env);
  return existsSync(file) ? file : undefined;
}

/** The variables that make the task's own git use the saved filters, in its worktree and in no other repository. */
export function taskGitVariables(path: string, env: Environment): Environment {
  const file = taskSettingsFile(path);
  if (!existsSync(file)) return {};
  // `git -c` passes settings on in this variable. GIT_CONFIG_KEY_0 would not do, since Codex drops it as a likely
  // secret.
  const include = `${shellQuote(`includeIf.gitdir:worktrees/${basename(path)}.path`)}=${shellQuote(file)}`;
  return { GIT_CONFIG_PARAMETERS: [env.GIT_CONFIG_PARAMETERS, include].filter(Boolean).join(' ') };
}

function taskSettingsFile(path: string): string {
  return join(supportFolderOf(path), 'gitconfig');
}
