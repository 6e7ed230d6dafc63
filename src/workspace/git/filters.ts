import { shellQuote } from '../../core/text.ts';
import type { Repository } from './repository.ts';

/** The clean and smudge filters, such as git-crypt and Git LFS, that the user had configured at one moment. */
export interface GitFilters {
  /** The user's checkout, in which the filters run. */
  checkout: Repository;
  /** git's `filter.*` settings. */
  settings: Record<string, string>;
}

type GitSettings = ReadonlyMap<string, string>;

const FILTER_KEY = /^(filter\..*)\.(clean|smudge|process|required)$/s;
/** These filters read the file on disk as well as their input, so they must run where the file is. */
const READS_THE_FILE = /^\S*\bgit[- ](lfs|annex)\b/;
const ERRAND_GIT_VARIABLES = 'GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG_COUNT';

export function configuredFilters({
  repository,
  settings,
}: {
  repository: Repository;
  settings: GitSettings;
}): GitFilters {
  return { checkout: repository, settings: Object.fromEntries([...settings].filter(([key]) => FILTER_KEY.test(key))) };
}

/** The settings that make git run only the `trusted` filters, as they were saved, whatever is configured now. */
export function filterOverrides(current: GitSettings, trusted: GitFilters | undefined): [string, string][] {
  const overrides = new Map<string, string>();
  for (const key of current.keys()) {
    const [, filter] = FILTER_KEY.exec(key) ?? [];
    if (filter) overrides.set(key, '').set(`${filter}.required`, 'false');
  }
  if (!trusted) return [...overrides];

  for (const [key, value] of Object.entries(trusted.settings)) {
    const [, filter, kind] = FILTER_KEY.exec(key) ?? [];
    if (kind === 'required') continue;
    overrides.set(key, value && commandInCheckout(value, trusted.checkout, kind === 'process'));
    // git skips `clean` once `process` is set, even to an empty value. In that case git must fail rather than store
    // plain text.
    const isShadowed = current.has(`${filter}.process`) && !(`${filter}.process` in trusted.settings);
    overrides.set(`${filter}.required`, isShadowed ? 'true' : (trusted.settings[`${filter}.required`] ?? 'false'));
  }
  return [...overrides];
}

/**
 * The settings that run these filters as required ones. A failing filter then stops git, which would otherwise store
 * plain text.
 */
export function requiredFilters(filters: GitFilters): [string, string][] {
  const settings = new Map(filterOverrides(new Map(), filters));
  for (const name of new Set([...settings.keys()].map(filterNameIn))) {
    // A required filter must work in both directions.
    for (const key of [`filter.${name}.clean`, `filter.${name}.smudge`]) settings.set(key, settings.get(key) || 'cat');
    settings.set(`filter.${name}.required`, 'true');
  }
  return [...settings];
}

/** `lfs` for the key `filter.lfs.clean`. */
export function filterNameIn(key: string): string {
  return key.slice('filter.'.length, key.lastIndexOf('.'));
}

/**
 * Makes a filter's command run in the user's checkout. The filter may be a script of the project, and in a worktree the
 * task's version of that script would run, outside the sandbox.
 */
function commandInCheckout(command: string, { top, gitDir }: Repository, isProcess: boolean): string {
  if (READS_THE_FILE.test(command)) return command;
  const place = `GIT_DIR=${shellQuote(gitDir)} GIT_WORK_TREE=${shellQuote(top)}`;
  const enter = `unset ${ERRAND_GIT_VARIABLES}; export ${place}; cd "$GIT_WORK_TREE" || exit; `;
  // git expands `%` in `clean` and `smudge` commands, so it is escaped there.
  return (isProcess ? enter : enter.replaceAll('%', '%%')) + command;
}
