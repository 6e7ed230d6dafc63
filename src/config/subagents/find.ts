// Finds the subagent files of Claude Code, Codex, Gemini CLI and OpenCode. Each list has the strongest file first.

import { readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { extname, join, relative, resolve } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import type { FileSource, Program, Subagent, SubagentFile, Unusable } from './file.ts';

/** A link may lead to any folder, however large, so the search of one folder of agents ends after so many entries. */
const MOST_ENTRIES = 5000;
const NO_AGENT = /^(\.|node_modules$|(README|LICENSE|CONTRIBUTING|CHANGELOG|AGENTS)\.md$|readme\.md$)/;

/** A folder in which one program looks for its subagents. */
type AgentFolder = FileSource;

type FolderEntry = { path: string; stats: Stats | undefined };

/** The page asks for every project's agents again and again, so a file is parsed only when it has changed. */
const parsed = new Map<string, { stamp: string; subagent: Promise<Subagent | Unusable> }>();

export function userSubagentFiles(env: Environment): Promise<SubagentFile[]> {
  return readFolders(userFolders(env));
}

/** `roots` are folders that may hold `.claude` and the like. */
export function projectSubagentFiles(roots: string[]): Promise<SubagentFile[]> {
  const folders = roots.flatMap((root) =>
    agentFolders((program) => [join(root, `.${program}`)]).map((folder) => ({ ...folder, root })),
  );
  return readFolders(folders);
}

function userFolders(env: Environment): AgentFolder[] {
  const home = env.HOME || homedir();
  const settingsFolders = {
    claude: [env.CLAUDE_CONFIG_DIR || join(home, '.claude')],
    codex: [env.CODEX_HOME || join(home, '.codex')],
    gemini: [join(env.GEMINI_CLI_HOME || home, '.gemini')],
    opencode: [
      env.OPENCODE_CONFIG_DIR || [],
      join(home, '.opencode'),
      join(env.XDG_CONFIG_HOME || join(home, '.config'), 'opencode'),
    ].flat(),
  };
  return agentFolders((program) => settingsFolders[program]);
}

function agentFolders(settingsFoldersOf: (program: Program) => string[]): AgentFolder[] {
  return (['claude', 'codex', 'gemini', 'opencode'] as const).flatMap((program) => {
    const names = program === 'opencode' ? ['agents', 'agent'] : ['agents'];
    return settingsFoldersOf(program).flatMap((folder) =>
      names.map((name) => ({ program, path: resolve(folder, name) })),
    );
  });
}

async function readFolders(folders: AgentFolder[]): Promise<SubagentFile[]> {
  const files: SubagentFile[] = [];
  for (const folder of folders) {
    for (const { path, stats } of filesIn(folder)) {
      const source = { ...folder, path };
      const stamp = `${folder.program} ${folder.path} ${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;
      let known = parsed.get(path);
      if (known?.stamp !== stamp) {
        const { readSubagent } = await import('./read.ts');
        known = { stamp, subagent: readSubagent(source, relative(folder.path, path).slice(0, -extname(path).length)) };
        parsed.set(path, known);
      }
      files.push({ ...source, ...(await known.subagent) });
    }
  }
  return files;
}

/** Follows links. A link that leads nowhere is listed without `stats`, so that it is reported like any broken file. */
function filesIn({ path: top, program }: AgentFolder): FolderEntry[] {
  const entries = program === 'gemini' ? entriesIn(top, /^_/) : entriesBelow(top);
  const extension = program === 'codex' ? '.toml' : '.md';
  // Reading a named pipe would wait for ever.
  return entries.filter(({ path, stats }) => extname(path) === extension && (stats?.isFile() ?? true));
}

function entriesBelow(top: string): FolderEntry[] {
  const entries = entriesIn(top);
  const visited = new Set([realPathOf(top)]);
  // The loop also visits the entries that it adds to the list.
  for (const { path, stats } of entries) {
    if (entries.length >= MOST_ENTRIES) break;
    if (!stats?.isDirectory() || visited.has(realPathOf(path))) continue;
    visited.add(realPathOf(path));
    entries.push(...entriesIn(path));
  }
  return entries;
}

function entriesIn(folder: string, alsoSkipped?: RegExp): FolderEntry[] {
  const names = unlessUnreadable(() => readdirSync(folder).sort()) ?? [];
  return names
    .filter((name) => !NO_AGENT.test(name) && !alsoSkipped?.test(name))
    .slice(0, MOST_ENTRIES)
    .map((name) => ({ path: join(folder, name), stats: unlessUnreadable(() => statSync(join(folder, name))) }));
}

function realPathOf(path: string): string | undefined {
  return unlessUnreadable(() => realpathSync.native(path));
}

/** Most of these folders do not exist, and one that cannot be read must not hide the others. */
function unlessUnreadable<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
