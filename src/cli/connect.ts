import { type ErrandHandle, openErrand } from '../compose/open-errand.ts';
import type { DelegationApi } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { enclosingTask } from '../processes/enclosing-task.ts';

/**
 * Opens a `DelegationApi`, runs `use` with it, and closes it. The caller is the person at the keyboard, unless the command
 * runs inside a task: then the caller is that task.
 */
export async function withDelegation<Result>(
  use: (delegation: DelegationApi, handle: ErrandHandle) => Promise<Result>,
  { env = process.env, cwd = currentFolder(), trust }: { env?: Environment; cwd?: string; trust?: boolean } = {},
): Promise<Result> {
  const handle = await openErrand({ env });
  try {
    return await use(handle.delegationFor({ kind: 'user', cwd, trust }), handle);
  } finally {
    await handle.close();
  }
}

/** Guards an action that only the user may take, by throwing if the command runs inside a task. */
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
