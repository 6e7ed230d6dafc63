import { allows } from '../../core/access.ts';
import { SANDBOX_MODES } from '../options.ts';
import type { AgentSettings, ProjectSettings, UserSettings } from '../settings-file.ts';
import { digestOf } from './registry.ts';

type Digests = Record<string, string>;
type Rights = Pick<UserSettings, 'access' | 'sandbox'>;

/** Keys that run programs, send data elsewhere or grant rights, whatever their value. */
const SENSITIVE = [
  'command',
  'mcp_servers',
  'verify',
  'worktree_setup',
  'worktree_root',
  'base_url',
  'pool',
  'project',
  'api_key_env',
  'search_url',
  'env_allow',
  'web_allow_private',
  'prices',
] as const;

const FEWEST_RIGHTS: Rights = { access: 'read', sandbox: 'required' };

/** The digests of a project file's sensitive keys, which `errand project add` stores as trusted. */
export function digestsOf(settings: ProjectSettings): Digests {
  return Object.fromEntries(sensitiveKeys(settings, FEWEST_RIGHTS).map(([key, value]) => [key, digestOf(value)]));
}

/**
 * Lists the sensitive keys that are new or have changed since they were trusted. `access` and `sandbox` are sensitive
 * only where they grant more than the user's own settings.
 */
export function untrustedKeys(settings: ProjectSettings, trusted: (Digests | undefined)[], user: Rights): string[] {
  return sensitiveKeys(settings, user)
    .filter(([key, value]) => !trusted.some((digests) => digests?.[key] === digestOf(value)))
    .map(([key]) => key);
}

function sensitiveKeys(settings: ProjectSettings, user: Rights): (readonly [key: string, value: unknown])[] {
  const within = (prefix: string, section: AgentSettings) =>
    [...SENSITIVE.filter((key) => isSet(section[key])), ...widenedRights(section, user)].map(
      (key) => [prefix + key, section[key]] as const,
    );
  const agents = Object.entries(settings.agents ?? {});
  return [...within('', settings), ...agents.flatMap(([name, entry]) => within(`agents.${name}.`, entry))];
}

function widenedRights({ access, sandbox }: Rights, user: Rights): (keyof Rights)[] {
  const keys: (keyof Rights)[] = [];
  if (access && !allows(user.access ?? 'write', access)) keys.push('access');
  if (sandbox && SANDBOX_MODES.indexOf(sandbox) < SANDBOX_MODES.indexOf(user.sandbox ?? 'auto')) keys.push('sandbox');
  return keys;
}

function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}
