// Which folders and projects a caller may work in.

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
export async function chosenFolder(cwd: string | undefined, planning: PlanningContext): Promise<string> {
  const { own, env } = planning;
  if (cwd === undefined) return requireFolder(own.folder, "The caller's folder");
  const folder = requireFolder(resolve(own.folder, expandHome(cwd, env.HOME)), 'cwd');
  // An entry point's default is the user's choice, unless the entry point itself runs inside a task.
  if (planning.parent || cwd !== planning.defaults.cwd) await requireReach(folder, planning);
  return folder;
}

/** An agent without full access works inside its own folder, or in a registered project that accepts it. */
export async function requireReach(folder: string, planning: PlanningContext): Promise<void> {
  if (!planning.isAgent || heldAccess(planning) === 'full' || isWithin(planning.own.folder, folder)) return;
  const { project } = planning.locate(folder);
  if (project) return requireAccepted(project, planning);
  throw new ErrandError(
    'access_denied',
    `${folder} is outside the caller's folder, ${planning.own.folder}, and is no registered project. ` +
      'The user can allow it with `errand project add`, or with access: full.',
  );
}

/** A request from another machine starts in a project of this machine, so that project must accept it too. */
export async function requireAcceptedHere(planning: PlanningContext): Promise<void> {
  if (planning.requester.machine === undefined) return;
  const { project } = planning.locate(planning.own.folder);
  if (project) await requireAccepted(project, planning);
}

/** Refuses an agent that the project's `accept_from` does not let in. A person is always let in. */
export async function requireAccepted(project: Registration, planning: PlanningContext): Promise<void> {
  const refusal = refusalBy(project, await readProjectSettings(project.folder), planning);
  if (refusal) throw refusal;
}

/** Why a project does not take work from this caller, or undefined if it does. */
export function refusalBy(
  project: Registration,
  settings: ProjectSettings,
  planning: PlanningContext,
): ErrandError | undefined {
  const { folder, project: from } = planning.own;
  const { isAgent, machine } = planning.requester;
  if (!isAgent || (from !== undefined && sameName(from, project.name))) return undefined;
  if (from === undefined) {
    const command = machine === undefined ? `errand project add ${folder}` : 'errand project add';
    const advice = `The user can register it with \`${command}\`.`;
    const problem = `${project.name} takes work only from registered projects, and the caller's folder is in none.`;
    return new ErrandError('access_denied', `${problem} ${advice}`);
  }
  const admits = (names: string[] | undefined) => names?.some((name) => sameName(name, from)) ?? true;
  if (!admits(settings.accept_from)) {
    const advice = `The user can add ${from} to accept_from in its errand.yaml.`;
    return new ErrandError('access_denied', `${project.name} does not take work from ${from}. ${advice}`);
  }
  // A name that has joined the list since the project was registered grants a right, and so needs trust.
  if ((planning.caller.trust && !planning.parent) || admits(project.accept_from)) return undefined;
  const advice = `The user can accept that with \`errand project add ${project.folder}\`.`;
  return new ErrandError(
    'untrusted_project',
    `accept_from of ${project.name} has changed to let ${from} in. ${advice}`,
  );
}
