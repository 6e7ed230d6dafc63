import { resolve } from 'node:path';
import { requireFolder } from '../config/folders.ts';
import { expandHome } from '../config/home.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import { requireAccepted } from './acceptance.ts';
import { heldAccess } from './rights.ts';
import type { Scope } from './scope.ts';

/** Where a task runs, as a real path: `cwd`, resolved against the caller, or the caller's own folder. */
export async function chosenFolder(cwd: string | undefined, scope: Scope): Promise<string> {
  const { own, env } = scope;
  if (cwd === undefined) return requireFolder(own.folder, "The caller's folder");
  const folder = requireFolder(resolve(own.folder, expandHome(cwd, env.HOME)), 'cwd');
  // A front door's default is the user's choice, unless the front door itself runs inside a task.
  if (scope.parent || cwd !== scope.defaults.cwd) await requireReach(folder, scope);
  return folder;
}

/** An agent without full access works inside its own folder, or in a registered project that accepts it. */
export async function requireReach(folder: string, scope: Scope): Promise<void> {
  if (!scope.isAgent || heldAccess(scope) === 'full' || isWithin(scope.own.folder, folder)) return;
  const { project } = scope.locate(folder);
  if (project) return requireAccepted(project, scope);
  throw new ErrandError(
    'access_denied',
    `${folder} is outside the caller's folder, ${scope.own.folder}, and is no registered project. ` +
      'The user can allow it with `errand project add`, or with access: full.',
  );
}
