// Makes a worktree again that was removed because it held no changes, so that a person can go on in it.
import { existsSync } from 'node:fs';
import { ErrandError, messageOf } from '../../../core/errors.ts';
import { newId } from '../../../core/ids.ts';
import type { Redactor } from '../../../core/secrets.ts';
import type { Environment, Settings } from '../../../core/settings.ts';
import type { Worktree } from '../../../core/worktree.ts';
import { runBounded } from '../../../processes/run-shell.ts';
import { createTaskProcesses } from '../../../processes/task-processes.ts';
import { supportFolderOf } from '../../../processes/worktree-roots.ts';
import { openGit } from '../../git/open.ts';
import { removeWorktree, withRepositoryLock } from '../actions.ts';
import { environmentIn, setupVariables } from '../environment.ts';
import { readRecord, repositoryOf, requireRecord, type WorktreeRecord, writeRecord } from '../records.ts';
import { commitSetup, fillWorktree } from './create.ts';
import { copyDependencies } from './dependencies.ts';

interface RestoreRequest {
  /** The settings and the check of the task whose worktree it was. */
  settings: Settings;
  check: string | undefined;
  env: Environment;
  home: string;
  redactor: Redactor;
  signal?: AbortSignal;
  report?(step: string): void;
}

/**
 * The worktree gets its old path and the files that its task started from, which are those that the conversation knows.
 * Its record says that it is removed until it is ready, so that `undoRestoring` can tell a half-made one. Gives warnings.
 */
export async function restoreWorktree(removed: WorktreeRecord, request: RestoreRequest): Promise<string[]> {
  const { worktree, origin, snapshot, inherited, filters } = removed;
  const { env, report } = request;
  const draft: WorktreeRecord = {
    worktree,
    origin,
    snapshot,
    inherited,
    filters,
    ignoredUntil: 0,
    removed: 'unchanged',
  };
  try {
    report?.('making its worktree again');
    await undoRestoring(worktree, env);
    await writeRecord({ ...draft, ...(await fillWorktree(await openGit(origin, env), draft, request)) }, env);
    const warnings = await copyDependencies(worktree, request);
    await setUp(requireRecord(worktree, env), request);
    await writeRecord({ ...requireRecord(worktree, env), removed: undefined }, env);
    return warnings;
  } catch (error) {
    request.signal?.throwIfAborted();
    const cause = `Its worktree held no changes and was removed, and it could not be made again: ${messageOf(error)}`;
    throw new ErrandError('git_failed', `${cause}\nerrand resume makes a new one.`);
  }
}

/** Removes what a failure or a kill has left of a worktree that was being made again. */
export async function undoRestoring({ path }: Worktree, env: Environment): Promise<void> {
  const record = readRecord(path, env);
  if (record?.removed !== 'unchanged' || ![path, repositoryOf(record).gitDir].some(existsSync)) return;
  await withRepositoryLock(record, () => removeWorktree(record, 'unchanged', env));
}

/** Runs `worktree_setup` with the rights that the task had. */
async function setUp(record: WorktreeRecord, request: RestoreRequest): Promise<void> {
  const { settings, env, home, redactor, signal = new AbortController().signal, report } = request;
  const { worktree } = record;
  const command = settings.worktree_setup;
  if (!command) return;
  report?.(`worktree_setup: ${command}`);
  const processes = createTaskProcesses({
    taskId: newId(),
    ancestors: [],
    folder: worktree.folder,
    worktree,
    settings,
    env: environmentIn(record, env),
    home,
    keyVariables: redactor.variables,
    beforeSpawn: async () => {},
    record: async () => {},
    // The task's own outcome has given the same warnings about the sandbox.
    warn: () => {},
  });
  const writable = [worktree.path, supportFolderOf(worktree.path)];
  const limits = { silenceMs: settings.tool_inactivity, ceilingMs: settings.ceiling, signal };
  const shell = { command, writable, env: setupVariables(record, env), redactor };
  const { passed, output } = await runBounded(processes, shell, limits);
  if (!passed) throw new Error(`worktree_setup failed:\n${output}`);
  await commitSetup(worktree, env);
}
