import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isWithin } from '../../../core/paths.ts';
import type { Environment } from '../../../core/settings.ts';
import { resolveLinks } from '../../../disk/folders.ts';
import { isVirtualenv } from '../../files.ts';
import type { Git } from '../../git/open.ts';
import { installsFrom, otherPythons, poetryVirtualenv, siteFoldersOf, virtualenvsInUse } from './python.ts';

/** What a worktree needs so that Python runs its code and not the checkout's. */
export interface PythonPlan {
  /** Whether the project has any Python. */
  isUsed: boolean;
  /** Further folders of the checkout to copy, from its top. */
  inside: string[];
  /** Virtualenvs elsewhere that were installed from the checkout, and so are copied too. */
  outside: string[];
  /** The one of those to activate, since the project's tool would not find it from a worktree. */
  activate?: string;
  /** Whether an installation that is not copied has an editable install of the checkout. */
  isShared: boolean;
  warnings: string[];
}

interface Circumstances {
  /** The task's folder in the checkout. */
  project: string;
  /** The folders that are copied in any case. */
  chosen: string[];
  /** Whether errand may choose more. */
  isAuto: boolean;
  check: string | undefined;
  env: Environment;
}

export async function planPython(
  git: Git,
  { project, chosen, isAuto, check, env }: Circumstances,
): Promise<PythonPlan> {
  const { top } = git.repository;
  const plan: PythonPlan = { isUsed: false, inside: [], outside: [], isShared: false, warnings: [] };
  const inUse = virtualenvsInUse(env, check);
  const copied = chosen.map((path) => resolveLinks(join(top, path))).filter(isVirtualenv);
  plan.isUsed = (await git.text(['ls-files', '-c', '-o', '--exclude-standard', '--', '*.py'])) !== '';
  if (!plan.isUsed) return plan;

  const poetrys = isAuto ? poetryVirtualenv(top, project, env) : undefined;
  plan.activate = poetrys;
  const shared = await otherPythons(project, env);
  for (const virtualenv of new Set([...copied, ...inUse, ...(poetrys ? [poetrys] : [])])) {
    const sites = siteFoldersOf(virtualenv);
    const { editable, frozen } = installsFrom(top, sites);
    plan.warnings.push(...frozen.map(frozenWarning));
    // A build tool may have put what it imports from into an ignored folder, such as `build/__editable__.name`.
    if (isAuto) plan.inside.push(...editable.filter((path) => /^build\//.test(path) && existsSync(join(top, path))));
    if (copied.includes(virtualenv)) continue;
    if (!isAuto || isWithin(virtualenv, top)) shared.push([virtualenv, sites]);
    else if (isWithin(top, virtualenv)) plan.inside.push(relative(top, virtualenv));
    else if (editable.length + frozen.length > 0) plan.outside.push(virtualenv);
  }
  for (const [python, sites] of shared) {
    const { editable, frozen } = installsFrom(top, sites);
    plan.warnings.push(...frozen.map(frozenWarning), ...(editable.length > 0 ? [sharedWarning(python)] : []));
    plan.isShared ||= editable.length > 0;
  }
  return plan;
}

function frozenWarning(name: string): string {
  return `Python has a copy of ${name} that was installed from your checkout, so a check may run that and not the worktree's code; install it with \`pip install -e\`, or have the check install it`;
}

function sharedWarning(python: string): string {
  return `${python} has an editable install of your checkout and was not copied, so errand sends its imports to the worktree through PYTHONPATH; a command that drops that variable runs your checkout's code`;
}
