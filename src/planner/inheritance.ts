import type { TaskSpec } from '../core/task.ts';
import type { Scope } from './scope.ts';

/**
 * The changes of an earlier task's worktree can reach a later task only in a worktree of its own. So it gets one,
 * unless it says no, and either way its outcome tells.
 */
export function withInheritedWorktrees(specs: TaskSpec[], declines: (index: number) => boolean, scope: Scope) {
  const repositoryOf = ({ cwd }: TaskSpec) => scope.locate(cwd).repository;
  const planned = specs.map((spec) => ({ ...spec }));
  const heirs = specs.map((): number[] => []);
  for (const [index, { after }] of specs.entries()) for (const earlier of after) heirs[earlier]?.push(index);

  const isolated = new Set(specs.flatMap(({ worktree }, index) => (worktree ? [index] : [])));
  for (const index of isolated) {
    for (const at of heirs[index] ?? []) {
      const [earlier, heir] = [planned[index], planned[at]];
      if (!earlier || !heir || heir.worktree || repositoryOf(heir) !== repositoryOf(earlier)) continue;
      heir.worktree = !declines(at) && !heir.agent.remote;
      if (heir.worktree) isolated.add(at);
      const fate = heir.worktree ? 'ran in a worktree, to start from' : 'ran without a worktree, so it did not get';
      heir.warnings = [...heir.warnings, `it ${fate} the changes of "${earlier.name}"`];
    }
  }
  return planned;
}
