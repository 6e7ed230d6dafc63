import { existsSync, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { isWithin } from '../../../../core/paths.ts';
import { findProjectFiles, folderTrust, projectFolders } from '../../../shared/folder-trust.ts';
import { firstInEachFolder, type OwnNotes } from '../../../shared/project-notes.ts';

/** Hermes looks for these up to the top of the repository. If it finds one, it reads no other notes. */
export const OWN_NAMES = ['.hermes.md', 'HERMES.md'];
/** Otherwise it reads the first of these in its own folder. */
const COMMON_NAMES = ['AGENTS.md', 'agents.md', 'CLAUDE.md', 'claude.md', '.cursorrules'];
const BLOCKED = /Context file (.+) blocked: (.+)/;

/**
 * The project's notes that Hermes loads by itself. Returns `undefined` if it must load none, because it would follow an
 * untrusted folder's link to any file of the user's.
 */
export function ownNotes(context: DriverContext): OwnNotes | undefined {
  if (!folderTrust(context).trusted && hasUnsafeLink(context)) return undefined;
  const names = findProjectFiles(context, OWN_NAMES).length > 0 ? [] : COMMON_NAMES;
  return {
    loads: (files) => firstInEachFolder(names)(files).filter(({ folder }) => folder === context.folder),
    followsImports: false,
  };
}

/** Hermes drops a whole file in which it suspects hidden instructions, and tells only its log. */
export function warnIfNotesBlocked({ agent, emit }: DriverContext, logLine: string): void {
  const [, name, suspicion] = BLOCKED.exec(logLine) ?? [];
  if (name)
    emit({ type: 'warning', text: `${agent.name} ran without ${name}, which its own scan blocked (${suspicion}).` });
}

/** A link to the project's own Markdown, such as `CLAUDE.md` to `AGENTS.md`, is common and harmless. */
function hasUnsafeLink(context: DriverContext): boolean {
  const cursorRules = findProjectFiles(context, ['.cursor/rules']).flatMap(entriesOf);
  const paths = [
    ...findProjectFiles(context, [...OWN_NAMES, ...COMMON_NAMES, '.cursor', '.cursor/rules']),
    ...cursorRules,
  ];
  const top = realpathSync(projectFolders(context.folder)[0] ?? context.folder);
  const targets = paths
    .filter((path) => existsSync(path) && lstatSync(path).isSymbolicLink())
    .map((path) => realpathSync(path));
  return targets.some((target) => !isWithin(top, target) || !/\.mdc?$/i.test(target) || !lstatSync(target).isFile());
}

function entriesOf(folder: string): string[] {
  return lstatSync(folder).isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
}
