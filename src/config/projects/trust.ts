import { keysNeedingTrust } from '../../core/settings/values.ts';
import type { ProjectSettings, UserSettings } from '../settings-file.ts';
import { digestOf } from './registry.ts';

type Digests = Record<string, string>;

/** The digests of a project file's sensitive keys, which `errand project add` stores as trusted. */
export function digestsOf(settings: ProjectSettings): Digests {
  return Object.fromEntries(sensitiveKeys(settings).map(([key, value]) => [key, digestOf(value)]));
}

/**
 * Lists the sensitive keys that are new or have changed since they were trusted. `access` and `sandbox` are sensitive
 * only where they grant more than the user's own settings.
 */
export function untrustedKeys(
  settings: ProjectSettings,
  trusted: (Digests | undefined)[],
  user: UserSettings,
): string[] {
  return sensitiveKeys(settings, user)
    .filter(([key, value]) => !trusted.some((digests) => digests?.[key] === digestOf(value)))
    .map(([key]) => key);
}

function sensitiveKeys(settings: ProjectSettings, user?: UserSettings): [key: string, value: unknown][] {
  const within = (prefix: string, section: object) =>
    keysNeedingTrust(section, user).map((key): [string, unknown] => [prefix + key, Reflect.get(section, key)]);
  const agents = Object.entries(settings.agents ?? {});
  return [...within('', settings), ...agents.flatMap(([name, entry]) => within(`agents.${name}.`, entry))];
}
