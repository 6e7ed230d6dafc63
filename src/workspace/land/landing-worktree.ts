import { mkdir, rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { CommandResult } from '../../core/attempt/state.ts';
import { ErrandError } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import type { Redactor } from '../../core/secrets.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import { deleteAll, isFolder } from '../../processes/folders.ts';
import { MARKER } from '../../processes/marks.ts';
import { runBounded } from '../../processes/run-shell.ts';
import { createTaskProcesses } from '../../processes/task-processes.ts';
import { openRoot, supportFolderOf } from '../../processes/worktree-roots.ts';
import { claimCopy, removeCopy } from '../checks/storage.ts';
import { type Git, openGit } from '../git/open.ts';
import { commitTree, resolveRevision, updateOwnRef } from '../git/trees.ts';
import { deleteInBackground } from '../trash.ts';
import { isCopiedFromCheckout, isSparseCheckout, listIgnored, openWorktree } from '../worktree/changes.ts';
import { environmentIn } from '../worktree/environment.ts';
import { createWorktree, restoreIndex, saveIndex, writeOutsideSparsePatterns } from '../worktree/prepare/create.ts';
import { copyDependencies } from '../worktree/prepare/dependencies.ts';
import { requireRecord, type Snapshot, type WorktreeRecord } from '../worktree/records.ts';

export interface LandingContext {
  home: string;
  env: Environment;
  redactor: Redactor;
  signal: AbortSignal;
}

interface Command {
  command: string;
  /** From the top of the worktree. */
  subfolder?: string;
  /** The command has the rights and limits of these settings. */
  settings: Settings;
  env?: Environment;
}

/** A throwaway worktree in which pieces are committed and checked, so that the user's checkout is never touched. */
export class LandingWorktree {
  readonly #context: LandingContext;
  readonly #id: string;
  readonly #supplied = new Set<string>();
  readonly git: Git;
  record: WorktreeRecord;

  /** A failure leaves nothing behind. If this process dies, the next landing or pruning removes the worktree. */
  static async create(
    context: LandingContext,
    snapshot: Snapshot,
    { subfolder, settings }: { subfolder: string; settings: Settings },
  ): Promise<LandingWorktree> {
    const { home, signal } = context;
    const id = newId();
    // The marker lets a later process find and end a git or cp that this one left running.
    const env = { ...context.env, [MARKER]: id };
    const root = settings.worktree_root;
    const path = join(openRoot(root, { home, env }), id);
    await claimCopy(home, path);
    try {
      const folder = join(snapshot.origin, subfolder);
      const cwd = isFolder(folder) ? folder : snapshot.origin;
      const worktree = await createWorktree({ snapshot, cwd, taskId: id, root, inherit: [], env, signal });
      const record = requireRecord(worktree, env);
      return new LandingWorktree({ ...context, env }, id, record, await openWorktree(record, env, signal));
    } catch (error) {
      await removeCopy(home, path, context.env);
      throw error;
    }
  }

  private constructor(context: LandingContext, id: string, record: WorktreeRecord, git: Git) {
    this.#context = context;
    this.#id = id;
    this.record = record;
    this.git = git;
  }

  /** Copies the dependencies that a task with these settings and this check had. */
  async supply(settings: Settings, check: string | undefined): Promise<void> {
    const key = JSON.stringify([settings.worktree_dependencies, settings.worktree_include, check]);
    if (this.#supplied.has(key)) return;
    const { env, signal } = this.#context;
    await copyDependencies(this.record.worktree, { settings, check, env, signal });
    this.record = requireRecord(this.record.worktree, env);
    this.#supplied.add(key);
  }

  /** Puts HEAD at the commit, and the index and the files at `tree`, whatever an earlier check or hook did to them. */
  async checkOut(commit: string, tree = commit): Promise<void> {
    const { git, record } = this;
    const { env } = this.#context;
    const { branch, base } = record.worktree;
    const { gitDir, commonDir } = git.repository;
    const locks = [join(gitDir, 'index.lock'), join(gitDir, 'HEAD.lock'), join(commonDir, `refs/heads/${branch}.lock`)];
    await Promise.all(locks.map((lock) => rm(lock, { force: true })));
    // A check may have told git to overlook a file that it changed.
    await restoreIndex(git, env);
    // `checkout` takes half as long as `read-tree`, but it needs a commit.
    const files = tree === commit ? commit : await commitTree(git, tree, [commit], 'Files to check');
    await git
      .with({ sparse: isSparseCheckout(git) })
      .run(['checkout', '--quiet', '--force', '-B', branch, files, '--']);
    if (files !== commit) await updateOwnRef(git, `refs/heads/${branch}`, commit);
    if (isSparseCheckout(git)) await writeOutsideSparsePatterns(git, base, tree);
    await saveIndex(git, env);
    await this.updateSubmodules(tree);
    const untracked = await git.fields(['ls-files', '-z', '-o', '--exclude-standard']);
    await this.#delete(untracked.filter((path) => !isCopiedFromCheckout(record, path)));
  }

  /** What was built from a piece that is left out must not make a later check pass or fail. */
  async removeBuildOutput(): Promise<void> {
    await this.#delete(await listIgnored(this.git, this.record));
  }

  /** Runs a shell command, and ends every process that it leaves. */
  async run({ command, subfolder = '', settings, env: added }: Command): Promise<CommandResult> {
    const { home, env, redactor, signal } = this.#context;
    const { worktree } = this.record;
    const folder = join(worktree.path, subfolder);
    if (!isFolder(folder)) return { passed: false, output: `The branch has no folder ${subfolder}.` };
    const processes = createTaskProcesses({
      taskId: this.#id,
      ancestors: [],
      folder,
      worktree,
      settings,
      env: environmentIn(this.record, env),
      home,
      keyVariables: redactor.variables,
      beforeSpawn: async () => {},
      // After a crash, these processes are found by the worktree's id.
      record: async () => {},
      // The tasks' own outcomes have given the same warnings about the sandbox.
      warn: () => {},
    });
    const limits = { silenceMs: settings.tool_inactivity, ceilingMs: settings.ceiling, signal };
    return runBounded(processes, { command, env: added, redactor }, limits);
  }

  /** A folder beside the worktree, which its commands can read. */
  async supportFolder(): Promise<string> {
    const folder = supportFolderOf(this.record.worktree.path);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  async remove(): Promise<void> {
    const { path } = this.record.worktree;
    const env = { ...this.#context.env, [MARKER]: undefined };
    await deleteInBackground(path, env);
    await removeCopy(this.#context.home, path, env);
  }

  /** Throws if a piece names a commit that only its own copy of the submodule has. The branch would be of no use then. */
  async updateSubmodules(tree: string): Promise<void> {
    const { env, signal } = this.#context;
    const { worktree, submodules = [] } = this.record;
    for (const { repository, filters } of submodules) {
      const path = relative(worktree.path, repository.top);
      const [wanted, atStart] = await Promise.all(
        [tree, worktree.base].map((each) => resolveRevision(this.git, `${each}:${path}`)),
      );
      if (wanted === undefined) continue;
      const git = await openGit(repository, env, { filters, signal });
      if (await resolveRevision(git, `${wanted}^{commit}`)) {
        await git.run(['read-tree', '--reset', '-u', wanted]);
        await git.run(['update-ref', '--no-deref', 'HEAD', wanted]);
      } else if (wanted !== atStart) {
        const advice = "Fetch it there from the task's worktree, and land again.";
        throw new ErrandError(
          'git_failed',
          `It moves the submodule ${path} to ${wanted}, a commit that your copy lacks. ${advice}`,
        );
      }
    }
  }

  async #delete(files: string[]): Promise<void> {
    for (const file of files) await deleteAll(join(this.record.worktree.path, file));
  }
}
