import { sameName } from '../config/names.ts';
import type { Registration } from '../config/projects/registry.ts';
import { readProjectSettings } from '../config/settings-file.ts';
import type { ProjectSettings } from '../config/settings-keys.ts';
import { ErrandError } from '../core/errors.ts';
import type { Scope } from './scope.ts';

/** Refuses an agent that the project's `accept_from` does not let in. The user always may. */
export async function requireAccepted(project: Registration, scope: Scope): Promise<void> {
  const refusal = refusalBy(project, await readProjectSettings(project.folder), scope);
  if (refusal) throw refusal;
}

export function refusalBy(project: Registration, settings: ProjectSettings, scope: Scope): ErrandError | undefined {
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
