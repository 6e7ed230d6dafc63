// What an attempt does about the task's last try, before it begins the next.
import { basename } from 'node:path';
import type { AttemptEvent } from '../../core/attempt/state.ts';
import { isWithin } from '../../core/paths.ts';
import { removeScratch } from '../../processes/scratch.ts';
import { saveHandling } from '../../store/handlings.ts';
import { descendantsOf, worktreesOfDescendants } from '../../store/tasks.ts';
import { readRecord } from '../../workspace/worktree/records.ts';
import { type AttemptContext, countingAsAlive } from './context.ts';
import { loadWorktrees, markedEnvironment } from './worktree.ts';

/** Removes the worktrees of the last try and of its subtasks. After a crash it is done again from the start. */
export function discardTry(context: AttemptContext): Promise<AttemptEvent> {
  const { services, task, recorder } = context;
  const { store } = services;
  const env = markedEnvironment(context);
  recorder.currentStep.set('starting', 'discarding the last try');

  return countingAsAlive(context, 'work on its worktree', async () => {
    const { discardWorktree, discardWorktreeOfTry } = await loadWorktrees();
    const subtasks = descendantsOf(store.db, task);
    // An ask that answers a question goes on in a worktree that somebody else may have made.
    const theirs = worktreesOfDescendants(store.db, task).filter(({ path }) =>
      subtasks.some(({ id }) => id === basename(path)),
    );
    // A subtask's worktree is made from its lead's, so the latest go first.
    for (const worktree of theirs.toReversed()) await discardWorktree(worktree, env);

    const folders = [readRecord(task.id, env)?.worktree ?? [], theirs].flat();
    const discarded = subtasks.filter(
      ({ id, cwd }) => theirs.some((each) => each.id === id) || folders.some(({ path }) => isWithin(path, cwd)),
    );
    await recorder.write(() => {
      for (const subtask of discarded) saveHandling(store.db, subtask, { state: 'discarded' });
    });
    await discardWorktreeOfTry(task.id, env);
    await removeScratch(task.id);
    return { type: 'try_discarded', subtasks: subtasks.map(({ id }) => id) };
  });
}
