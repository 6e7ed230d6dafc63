import { ErrandError } from '../core/errors.ts';
import type { Options } from '../core/settings.ts';
import type { PlanningContext } from './context.ts';
import { firstOf, type TaskInput } from './layers.ts';

/**
 * How many tries a task gets. `layers` are all of its settings, the strongest first. A call that asks for tries which
 * the task cannot have is refused. A default in the settings holds only for the tasks that can have them.
 */
export function triesOf(input: TaskInput, layers: Options[], isRemote: boolean, planning: PlanningContext): number {
  const tries = firstOf(layers, 'tries') ?? 1;
  if (tries === 1) return 1;
  const obstacle = obstacleToTries(input, layers);
  if (firstOf(input.calls, 'tries') === undefined) {
    const hasRepository = isRemote || planning.locate(input.cwd).repository !== undefined;
    return hasRepository && !obstacle ? tries : 1;
  }
  if (obstacle) throw new ErrandError('invalid_input', obstacle);
  return tries;
}

function obstacleToTries({ kind }: TaskInput, layers: Options[]): string | undefined {
  if (kind === 'ask') {
    return 'An ask goes on in its conversation, so it cannot have separate tries. Leave tries out, or delegate the work.';
  }
  if (!firstOf(layers, 'verify')) {
    return 'tries needs verify, the command that tells which try has worked. Set verify, or leave tries out.';
  }
  const noWeakerThanTries = layers.slice(0, layers.findIndex((layer) => layer.tries !== undefined) + 1);
  if (firstOf(noWeakerThanTries, 'worktree') !== false) return undefined;
  return 'Each of the tries needs a clean worktree, but worktree is false. Leave worktree out, or set tries to 1.';
}
