import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { deleteAll } from '../../processes/folders.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { isVirtualenv, statOf } from '../files.ts';
import { foldersAbove } from '../git/capture.ts';
import { pathMappingsOf, redirectFolders } from './environment.ts';
import { COMPILED_EXTENSION, isDependency } from './prepare/unversioned.ts';
import type { WorktreeRecord } from './records.ts';
import { relocateCommand } from './relocate.ts';

// Makes sure that a check in a worktree tests the worktree's code, and tells the agent and the caller what the worktree
// lacks.

/** Tells afterwards whether a check imported the user's checkout. */
export interface ImportWatch {
  /** Variables for the check. */
  env: Environment;
  /** The reason why the check's success must not count, or undefined if it may. */
  objection(): Promise<string | undefined>;
}

/** Matches a command that makes Python ignore errand's variables, so that it cannot be redirected or watched. */
const ISOLATES_PYTHON = /\bpython[\d.]*(\s+-\w+)*?\s+-[A-Za-ln-z]*[IEB]|\benv\s+-i\b|PYTHONDONTWRITEBYTECODE/;
const SOMETHING_MISSING = /command not found|Cannot find (module|package)|No module named|\[exit code 127\]$/;
const COMPILED_SOURCE = /\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|rs|f|f90)$/;

/** Replaces the checkout's paths in a check's command with the worktree's. */
export function relocateCheck(record: WorktreeRecord, command: string, env: Environment): string {
  const { origin, supplies } = record;
  // A virtualenv that was not copied can only be run where it is.
  const uncopied = (supplies?.lacks ?? [])
    .map((entry) => join(origin.top, entry).replace(/\/$/, ''))
    .filter(isVirtualenv);
  return relocateCommand(
    command,
    [...pathMappingsOf(record), ...uncopied.map((path): [string, string] => [path, path])],
    env.HOME,
  );
}

/**
 * Watches what a check imports in a Python project, since the check may start an installation that errand has not
 * found. With PYTHONPYCACHEPREFIX set, Python writes a bytecode file under that folder for each module that it imports,
 * at the module's own path.
 */
export async function watchImports(record: WorktreeRecord, command: string): Promise<ImportWatch | undefined> {
  const { path } = record.worktree;
  if (!existsSync(redirectFolders(path).PYTHONPATH)) return undefined;
  const cache = join(supportFolderOf(path), 'bytecode');
  const checkouts = pathMappingsOf(record).flatMap(([from, to]) => (to === path ? from : []));
  for (const checkout of checkouts) await deleteAll(join(cache, checkout));
  const advice = 'Keep PYTHONPATH in the check, or install the project into a virtualenv, which errand copies.';
  return {
    env: { PYTHONPYCACHEPREFIX: cache, PYTHONDONTWRITEBYTECODE: undefined },
    async objection() {
      for (const checkout of checkouts) {
        const module = await importedModule(checkout, cache, path);
        if (module) return `The check imported ${module} from your checkout, not from the worktree. ${advice}`;
      }
      const cannotTell =
        'errand cannot tell whether this check ran the worktree or your checkout, since it isolates Python.';
      return record.supplies?.sharesPython && ISOLATES_PYTHON.test(command) ? `${cannotTell} ${advice}` : undefined;
    },
  };
}

/** Finds a module that was imported from the checkout's own code. Modules of dependencies do not count. */
async function importedModule(checkout: string, cache: string, worktree: string): Promise<string | undefined> {
  const compiled = await readdir(join(cache, checkout), { recursive: true }).catch(() => []);
  return compiled
    .filter((file) => file.endsWith('.pyc') && !isWithin(worktree, join(checkout, file)))
    .map((file) => file.replace(/\.[^./]+(-pytest[^/]*)?\.pyc$/, '.py'))
    .find((file) => !foldersAbove(file).some((folder) => isDependency(checkout, folder)));
}

/** What the agent is told about its worktree. */
export function describeWorktree(record: WorktreeRecord): string {
  const { worktree, supplies } = record;
  const missing = missingPaths(record);
  const copies = (supplies?.dependencies ?? []).filter((path) => !path.endsWith('.egg-info'));
  return [
    `The worktree is ${worktree.path}, and you may write all of it. It is a copy of ${worktree.origin}: change nothing there, and use the same path in the worktree instead.`,
    copies.length > 0 && `It has its own copy of ${listOf(copies)}. What you change in those is not kept.`,
    missing.length > 0 &&
      `It lacks these, which git does not keep: ${listOf(missing)}. If you need one, build it or say so.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Warnings about what a failed check may have lacked, each with the setting that would provide it. */
export function explainCheckFailure(
  record: WorktreeRecord,
  { command, output }: { command: string; output: string },
): string[] {
  const missing = missingPaths(record);
  const isNamed = (entry: string) => `${command}\n${output}`.split(/[^\p{L}\p{N}_.@-]+/u).includes(basename(entry));
  const likely = [...missing.filter(isNamed), ...missing.filter((entry) => !isNamed(entry))];
  const folders = likely.filter((entry) => entry.endsWith('/'));
  const files = likely.filter((entry) => !entry.endsWith('/'));
  const notes: string[] = [];
  if (folders.length > 0) {
    notes.push(
      `its worktree lacks ${listOf(folders)}; if the check needs such a folder, add it to worktree_dependencies, or build it with worktree_setup`,
    );
  }
  if (files.length > 0) {
    notes.push(
      `its worktree lacks ${listOf(files)}; if the check needs such a file, add it to worktree_include or .worktreeinclude`,
    );
  }
  if (/: read-only file system|\bEROFS\b/i.test(output))
    notes.push('the sandbox may have refused a write of its check; access: full allows it');
  if (notes.length > 0 || !SOMETHING_MISSING.test(output)) return notes;
  return ['if the check needs something that your checkout has not installed either, worktree_setup can install it'];
}

/**
 * Warns if the task changed C or similar sources but rebuilt none of the extensions that were copied from the checkout.
 */
export function staleExtensionWarnings({ worktree, supplies }: WorktreeRecord, modified: string[]): string[] {
  const extensions = Object.entries(supplies?.included ?? {}).filter(([file]) => COMPILED_EXTENSION.test(file));
  const isRebuilt = extensions.some(([file, time]) => statOf(join(worktree.path, file))?.ctimeMs !== time);
  const source = modified.find((file) => COMPILED_SOURCE.test(file));
  if (source === undefined || extensions.length === 0 || isRebuilt) return [];
  const names = listOf(extensions.map(([file]) => relative(worktree.folder, join(worktree.path, file))));
  return [`it changed ${source} but did not rebuild ${names}, so what ran there was your checkout's build`];
}

function missingPaths({ worktree, supplies }: WorktreeRecord): string[] {
  return (supplies?.lacks ?? []).filter((entry) => !existsSync(join(worktree.path, entry)));
}

function listOf(paths: string[]): string {
  return oneLine(paths.join(', '), 400);
}
