import { enter } from '../compose/enter.ts';
import type { Entrance } from '../compose/entrance.ts';
import type { Delegation } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { enclosingTask } from '../processes/enclosing-task.ts';

/** Runs `use` with errand as the person at the keyboard, or inside a task as that task. */
export async function withDelegation<Result>(
  use: (errand: Delegation, entrance: Entrance) => Promise<Result>,
  { env = process.env, cwd = currentFolder(), trust }: { env?: Environment; cwd?: string; trust?: boolean } = {},
): Promise<Result> {
  const entrance = await enter({ env });
  try {
    return await use(entrance.as({ kind: 'user', cwd, trust }), entrance);
  } finally {
    await entrance.close();
  }
}

/** For what is the user's alone to do. */
export function refuseInsideTask(action: string): void {
  if (!enclosingTask(process.env)) return;
  throw new ErrandError('access_denied', `A task cannot ${action}. Ask the user to run this command.`);
}

export function currentFolder(): string {
  try {
    return process.cwd();
  } catch (cause) {
    throw new ErrandError('not_found', 'The current folder no longer exists. Change to another one.', { cause });
  }
}
