import { newId } from '../../src/core/ids.ts';
import { environmentIn } from '../../src/workspace/worktree/environment.ts';
import * as worktrees from '../../src/workspace/worktree/index.ts';
import { requireRecord } from '../../src/workspace/worktree/records.ts';
import { shellOf } from './shell.ts';

/** The worktree functions, tied to one world. */
export function tools(world) {
  const { env } = world;
  const sh = shellOf(world);
  return {
    sh,
    /** A worktree in which an agent has run `command`. */
    async make(command = '', { cwd = world.cwd, include = [], dependencies = undefined, ...more } = {}) {
      const snapshot = await worktrees.snapshotCheckout(cwd, env);
      const worktree = await worktrees.createWorktree({ snapshot, cwd, taskId: newId(), inherit: [], env, ...more });
      const settings = { worktree_include: include, worktree_dependencies: dependencies };
      await worktrees.copyDependencies(worktree, { settings, env });
      if (command) shellOf({ env: environmentIn(requireRecord(worktree, env), env) })(command, worktree.folder);
      return worktree;
    },
    keepIfChanged: (worktree) => worktrees.keepIfChanged(worktree, env),
    diff: (worktree) => worktrees.diffWorktree(worktree, env),
    merge: (worktree) => worktrees.mergeWorktree(worktree, env),
    discard: (worktree) => worktrees.discardWorktree(worktree, env),
    refs: () => sh("git for-each-ref --format='%(refname)'").trim(),
  };
}

/** The result of a merge onto `main` that has nothing else to say. */
export const merged = (...files) => ({ state: 'merged', files, branch: 'main' });
