// What Copilot loads from a project. Over ACP it can be told neither to trust a folder, nor to leave its files out.

import { existsSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { isWithin } from '../../../../core/paths.ts';
import { isFolder, realPath } from '../../../../processes/folders.ts';
import { listAt } from '../../../shared/fields.ts';
import { findProjectFiles, folderTrust, untrustedReason } from '../../../shared/folder-trust.ts';
import type { OwnNotes } from '../../../shared/project-notes.ts';
import { requireInsideProject } from '../project-links.ts';
import { readJsonFile } from '../settings-files.ts';
import { copilotHome } from './settings.ts';

const NOTES = ['AGENTS.md', 'CLAUDE.md', 'GEMINI.md'];
const RULES_FOLDER = '.claude/rules';
/** Copilot loads these only in a folder on its own list of trusted folders. */
const SETTINGS = [
  '.mcp.json',
  '.github/mcp.json',
  '.github/copilot/settings.json',
  '.github/copilot/settings.local.json',
];

export const OWN_NOTES: OwnNotes = {
  loads: (files) => files.filter(({ name }) => NOTES.includes(name) || name.startsWith(RULES_FOLDER)),
  followsImports: true,
};

/** Throws if Copilot would run or follow something of an untrusted folder's, and warns of what it will leave out. */
export async function checkProject(context: DriverContext): Promise<{ trusted: boolean }> {
  const { agent, folder, emit } = context;
  const trust = folderTrust(context);
  const listed = listAt(await readJsonFile(join(copilotHome(context), 'config.json')), 'trustedFolders');
  if (listed.some((top) => typeof top === 'string' && isWithin(realPath(top) ?? top, trust.folder))) {
    return { trusted: true };
  }

  if (!trust.trusted) {
    requireNoHooks(context);
    const notes = [...NOTES, '.claude/CLAUDE.md', '.github/copilot-instructions.md'];
    const rules = filesUnder(context, [RULES_FOLDER, '.github/instructions']);
    requireInsideProject(context, [...findProjectFiles(context, notes), ...rules]);
  }
  const leftOut = findProjectFiles(context, SETTINGS).map((path) => relative(folder, path));
  if (leftOut.length > 0) {
    const remedy = `To allow that, run "copilot" in ${trust.checkout ?? trust.folder} and trust the folder there.`;
    const text = `${agent.name} ran without the project's ${leftOut.join(', ')}, because Copilot does not trust the folder. ${remedy}`;
    emit({ type: 'warning', text });
  }
  return trust;
}

function requireNoHooks(context: DriverContext): void {
  const hook = filesUnder(context, ['.github/hooks']).find((path) => /\.json$/i.test(path));
  if (!hook) return;
  const problem = `it would run the hooks in ${relative(context.folder, hook)}`;
  throw new Error(`${context.agent.name} was not started, because ${problem}, and ${untrustedReason(context)}`);
}

/** The project's folders of these names, and all that is in them. A link is listed, but is followed only at the top. */
function filesUnder(context: DriverContext, names: string[]): string[] {
  const list = (folder: string): string[] =>
    readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? list(join(folder, entry.name)) : join(folder, entry.name),
    );
  return findProjectFiles(context, names).filter(isFolder).flatMap(list).filter(existsSync);
}
