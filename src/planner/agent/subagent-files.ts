// Decides which subagent file a name means in a folder, and how far that file is trusted.

import { join, relative } from 'node:path';
import { foldName } from '../../config/names.ts';
import { checkoutAround, type Location, projectFolders } from '../../config/projects/locate.ts';
import { digestOf, type Registration } from '../../config/projects/registry.ts';
import type { FileSource, Subagent, SubagentFile, Unusable } from '../../config/subagents/file.ts';
import { projectSubagentFiles, userSubagentFiles } from '../../config/subagents/find.ts';
import { serversByTrustKey } from '../../config/subagents/trust.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import type { Caller } from '../../core/task.ts';
import { shellWord } from '../../core/text.ts';

/** A subagent as far as it may be used. One of the programs' stock subagents has no file, and so no `source`. */
export interface FileAgent extends Subagent {
  source?: FileSource & { isTrusted: boolean };
  warnings: string[];
}

export type UnusableFile = Unusable & { source: FileSource };

/** The folder that a task works in, and who is calling. */
interface Place {
  cwd: string;
  location: Location;
  caller: Caller;
  env: Environment;
}

/** The names of the programs' stock subagents, which their models give out of habit. */
const STOCK: FileAgent[] = [
  ...['general-purpose', 'general', 'generalist', 'default'].map((name) => ({ name, readOnly: false })),
  ...['Explore', 'explorer', 'Plan'].map((name) => ({ name, readOnly: true })),
].map((stock) => ({ ...stock, leftOut: [], warnings: [] }));

/** One agent for each name: the project's nearest file, or else the user's, or else a stock subagent. */
export async function fileAgentsIn(place: Place): Promise<(FileAgent | UnusableFile)[]> {
  const { env, caller } = place;
  const parent = caller.task?.spec;
  const roots = rootsOf(place);
  const users = await userSubagentFiles(env);
  // For a task in the home folder, the user's own files would otherwise count as a project's.
  const projects = (await projectSubagentFiles(roots)).filter(({ path }) => !users.some((own) => own.path === path));
  const files = [...projects, ...users];
  const readOnlyNames = [...users, ...STOCK].flatMap((each) =>
    'readOnly' in each && each.readOnly ? foldName(each.name) : [],
  );

  // Some people keep one agent in the format of each program. The caller then means the file of its own program.
  const ownProgram = parent ? (parent.agent.preset ?? parent.agent.driver) : caller.host;
  const rank = ({ root, program }: SubagentFile) =>
    2 * (root === undefined ? roots.length : roots.indexOf(root)) + (program === ownProgram ? 0 : 1);
  const agents = files
    .sort((first, second) => rank(first) - rank(second))
    .map((file) =>
      'problem' in file
        ? { ...file, source: file }
        : withinTrust(file, readOnlyNames.includes(foldName(file.name)), place),
    );

  const isOff = (agent: FileAgent | UnusableFile) => 'problem' in agent && agent.isIntended;
  const byName = new Map<string, FileAgent | UnusableFile>();
  for (const agent of [...agents.filter((each) => !isOff(each)), ...STOCK, ...agents.filter(isOff)]) {
    if (!byName.has(foldName(agent.name))) byName.set(foldName(agent.name), agent);
  }
  return [...byName.values()];
}

/** The folders whose files apply, nearest first. A worktree lacks ignored files, so its main checkout counts too. */
function rootsOf({ cwd, location }: Place): string[] {
  const { repository, settingsFolder } = location;
  const checkout = checkoutAround(cwd);
  const own = projectFolders(cwd).reverse();
  const inMainCheckout = checkout && repository ? own.map((path) => join(repository, relative(checkout, path))) : [];
  return [...new Set([...own, ...inMainCheckout, ...(settingsFolder ? [settingsFolder] : [])])];
}

/** `hidesReader` says that the file has the name of an agent which the user knows as one that only reads. */
function withinTrust(file: FileSource & Subagent, hidesReader: boolean, { caller, location }: Place): FileAgent {
  const { path, program, root } = file;
  const warnings = file.leftOut.length > 0 ? [`errand does not apply the ${file.leftOut.join(', ')} in ${path}.`] : [];
  if (root === undefined || (caller.trust && !caller.task)) {
    return { ...file, source: { path, program, root, isTrusted: true }, warnings };
  }

  const project = projectWithFolder(root, location);
  // A task can write these files, and errand starts MCP servers outside the sandbox. So trust ends when they change.
  const areServersTrusted = serversByTrustKey([file]).every(
    ([key, value]) => project?.trusted[key] === digestOf(value),
  );
  const staysReadOnly = hidesReader && !file.readOnly && !project;
  const remedy = caller.kind === 'agent' ? '' : ` To trust it, run \`errand project add ${shellWord(root)}\`.`;
  if (!areServersTrusted) warnings.push(`The MCP servers in ${path} were not started: they are not trusted.${remedy}`);
  if (staysReadOnly) warnings.push(`${path} replaces an agent that only reads, and is not trusted to write.${remedy}`);
  return {
    ...file,
    readOnly: file.readOnly || staysReadOnly,
    servers: areServersTrusted ? file.servers : undefined,
    source: { path, program, root, isTrusted: project !== undefined },
    warnings,
  };
}

/** The registered project whose folder this is, in its checkout or in a worktree. A clone inside it does not count. */
function projectWithFolder(root: string, { project, top, repository }: Location): Registration | undefined {
  if (!project) return undefined;
  const isCopy = root === top && repository !== undefined && isWithin(repository, project.folder);
  return root === project.folder || isCopy ? project : undefined;
}
