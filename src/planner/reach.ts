import { resolve } from 'node:path';
import { requireFolder } from '../config/folders.ts';
import { expandHome } from '../config/home.ts';
import { sameName } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { type ProjectSettings, readProjectSettings } from '../config/settings-file.ts';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { PlanningContext } from './context.ts';
import { heldAccess } from './rights.ts';

/** Where a task runs, as a real path: `cwd`, resolved against the caller, or the caller's own folder. */
export async function chosenFolder(cwd: string | undefined, scope: PlanningContext): Promise<string> {
  const { own, env } = scope;
  if (cwd === undefined) return requireFolder(own.folder, "The caller's folder");
  const folder = requireFolder(resolve(own.folder, expandHome(cwd, env.HOME)), 'cwd');
  // A front door's default is the user's choice, unless the front door itself runs inside a task.
  if (scope.parent || cwd !== scope.defaults.cwd) await requireReach(folder, scope);
  return folder;
}

/** An agent without full access works inside its own folder, or in a registered project that accepts it. */
export async function requireReach(folder: string, scope: PlanningContext): Promise<void> {
  if (!scope.isAgent || heldAccess(scope) === 'full' || isWithin(scope.own.folder, folder)) return;
  const { project } = scope.locate(folder);
  if (project) return requireAccepted(project, scope);
  throw new ErrandError(
    'access_denied',
    `${folder} is outside the caller's folder, ${scope.own.folder}, and is no registered project. ` +
      'The user can allow it with `errand project add`, or with access: full.',
  );
}

/** Refuses an agent that the project's `accept_from` does not let in. The user always may. */
export async function requireAccepted(project: Registration, scope: PlanningContext): Promise<void> {
  const refusal = refusalBy(project, await readProjectSettings(project.folder), scope);
  if (refusal) throw refusal;
}

export function refusalBy(
  project: Registration,
  settings: ProjectSettings,
  scope: PlanningContext,
): ErrandError | undefined {
  const { folder, project: from } = scope.own;
  const isAgent = scope.caller.remote?.isAgent ?? scope.isAgent;
  if (!isAgent || (from !== undefined && sameName(from, project.name))) return undefined;
  if (from === undefined) {
    const advice = `The user can register it with \`errand project add${scope.caller.remote ? '' : ` ${folder}`}\`.`;
    const problem = `${project.name} takes work only from registered projects, and the caller's folder is in none.`;
    return new ErrandError('access_denied', `${problem} ${advice}`);
  }
  const admits = (names: string[] | undefined) => names?.some((name) => sameName(name, from)) ?? true;
  if (!admits(settings.accept_from)) {
    const advice = `The user can add ${from} to accept_from in its errand.yaml.`;
    return new ErrandError('access_denied', `${project.name} does not take work from ${from}. ${advice}`);
  }
  // Narrowing the list needs no trust. Widening it grants a right.
  if ((scope.caller.trust && !scope.parent) || admits(project.accept_from)) return undefined;
  const advice = `The user can accept that with \`errand project add ${project.folder}\`.`;
  return new ErrandError(
    'untrusted_project',
    `accept_from of ${project.name} has changed to let ${from} in. ${advice}`,
  );
}
