// What the user's own permission profile forbids. errand's profile replaces that one, so it must forbid the same.

import { isRecord } from '../../core/json.ts';
import { isWithin } from '../../core/paths.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';

type Table = Record<string, unknown>;

export interface Restrictions {
  /** The entries that deny a path, or that make a part of the task's folder read-only. */
  filesystem: Table;
  /** The profile's `network` table, if it switches the network off. */
  network?: Table;
}

/** Reads the default profile and those that it extends. Gives `undefined` if they forbid nothing of their own. */
export function usersRestrictions(config: unknown, folder: string): Restrictions | undefined {
  const profiles = at(config, 'permissions');
  const names = new Set([textAt(config, 'default_permissions')]);
  let profile: Table = {};
  for (const name of names) {
    const base = isRecord(profiles) ? profiles[name] : undefined;
    profile = mergeTables(base, profile);
    names.add(textAt(base, 'extends'));
  }
  const isInside = (path: string) => path.startsWith('/') && path !== folder && isWithin(folder, path);
  const filesystem = onlyRestrictions(profile.filesystem, isInside);
  const hasPaths = Object.keys(filesystem).length > 0;
  const depth = numberAt(profile, 'filesystem.glob_scan_max_depth');
  const isOffline = at(profile, 'network.enabled') === false;
  if (!hasPaths && !isOffline) return undefined;
  return {
    filesystem: depth && hasPaths ? { ...filesystem, glob_scan_max_depth: depth } : filesystem,
    ...(isOffline && { network: { enabled: false } }),
  };
}

/** Codex reports a field that is not set as null. */
function mergeTables(base: unknown, over: Table): Table {
  const merged = isRecord(base) ? { ...base } : {};
  for (const [key, value] of Object.entries(over)) {
    if (value !== null) merged[key] = isRecord(value) ? mergeTables(merged[key], value) : value;
  }
  return merged;
}

/**
 * An entry is a path with a mode, or a folder with a table of the paths inside it. Whether the task's folder as a whole
 * may be written is for the task's `access` to say, so `read` counts only for a path inside it.
 */
function onlyRestrictions(table: unknown, isInside: (path: string) => boolean): Table {
  const entries = Object.entries(isRecord(table) ? table : {}).flatMap(([path, value]): [string, unknown][] => {
    if (isRecord(value)) {
      const inner = onlyRestrictions(value, (name) => path === ':workspace_roots' && name !== '.');
      return Object.keys(inner).length > 0 ? [[path, inner]] : [];
    }
    return value === 'deny' || value === 'none' || (value === 'read' && isInside(path)) ? [[path, value]] : [];
  });
  return Object.fromEntries(entries);
}
