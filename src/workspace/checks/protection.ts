// Works out which files a check always gets as they were, from the `protect` setting or from the check's command.
import { dirname, join, relative, resolve } from 'node:path';
import { packageScriptsIn } from '../../core/checks/mixed-files.ts';
import { type ScriptCall, scriptCallsOf } from '../../core/checks/scripts.ts';
import { isWithin } from '../../core/paths.ts';
import type { Git } from '../git/open.ts';
import { LINK_MODE } from '../git/trees.ts';
import type { CheckedFolder } from './checked-folder.ts';

/** Paths start at the top of the checkout. */
export interface Protection {
  /** Pathspecs of the files that are protected whole. */
  pathspecs: string[];
  /** The protected scripts of each package.json. */
  packageScripts: Map<string, string[]>;
  /** What is protected, in words for the agent. */
  names: string[];
  /** Scripts that the check runs and that are not protected. They count among its tests, wherever they lie. */
  otherScripts: { files: string[]; packageScripts: Map<string, string[]> };
}

type Place = Pick<CheckedFolder, 'git' | 'subfolder'>;

/** A package script may well run the project's own program, which is what the task is there to change. */
const SOURCE_FOLDER = /(^|\/)(src|lib|bin|app|dist|build)\//;

/** `tree` holds the files that the task started from. Only a script that was among them can be protected. */
export async function protectionOf(
  folder: Place,
  tree: string,
  command: string,
  globs: string[] | undefined,
): Promise<Protection> {
  const scripts = new ScriptFinder(folder, tree);
  for (const call of scriptCallsOf(command, folder.subfolder || '.')) await scripts.add(call, true);
  const { existing, others } = scripts;
  if (globs) {
    const files = [...existing.files, ...others.files];
    const packageScripts = new Map([...others.packageScripts, ...existing.packageScripts]);
    const pathspecs = pathspecsOf(folder, globs);
    return { pathspecs, packageScripts: new Map(), names: globs, otherScripts: { files, packageScripts } };
  }
  const shown = (path: string) => relative(folder.subfolder, path);
  const names = [
    ...existing.files.map(shown),
    ...[...existing.packageScripts].map(([file, [first]]) => `the "${first}" script of ${shown(file)}`),
  ];
  const pathspecs = existing.files.map((file) => `:(literal)${file}`);
  return { pathspecs, packageScripts: existing.packageScripts, names, otherScripts: others };
}

/** The pathspecs of whatever may turn out to be protected, before any file has been read. */
export function candidatesForProtection(folder: CheckedFolder, commands: string[], globs?: string[]): string[] {
  if (globs) return pathspecsOf(folder, globs);
  const { top } = folder.git.repository;
  const calls = commands.flatMap((command) => scriptCallsOf(command, folder.subfolder || '.'));
  const files = calls.flatMap((call) => ('file' in call ? (pathIn(top, call.folder, call.file) ?? []) : []));
  // An ignored file with no such ending is a program that was built or installed, such as `.venv/bin/pytest`.
  return files.filter((file) => /^[^/]+\.\w+$|\.sh$/.test(file)).map((file) => `:(literal)${file}`);
}

export async function globsThatMatchNothing(folder: CheckedFolder, globs: string[]): Promise<string[]> {
  const unmatched: string[] = [];
  for (const glob of globs) {
    const pathspecs = pathspecsOf(folder, [glob]);
    const matches = pathspecs.length > 0 && (await folder.git.text(['ls-files', '-c', '-o', '--', ...pathspecs]));
    if (!matches) unmatched.push(glob);
  }
  return unmatched;
}

/** As in a .gitignore file, a glob with no slash matches at any depth, and a folder stands for all that it holds. */
function pathspecsOf({ git, subfolder }: Place, globs: string[]): string[] {
  return globs.flatMap((glob) => {
    const isAnchored = /\/./.test(glob);
    const folder = subfolder.replace(/[*?[\\]/g, '\\$&');
    const path = pathIn(git.repository.top, folder, isAnchored ? glob : `**/${glob}`);
    return path === undefined ? [] : [`:(glob)${path}`, `:(glob)${join(path, '**')}`];
  });
}

/** The text of a file in a tree, or undefined if the tree has no such file. */
async function readFromTree(git: Git, tree: string, path: string): Promise<string | undefined> {
  const { code, stdout } = await git.run(['cat-file', 'blob', `${tree}:${path}`], { allow: [128] });
  return code === 0 ? stdout.toString() : undefined;
}

/** Follows a command's calls through links and package scripts. */
class ScriptFinder {
  readonly existing: Protection['otherScripts'] = { files: [], packageScripts: new Map() };
  readonly others: Protection['otherScripts'] = { files: [], packageScripts: new Map() };
  readonly #git: Git;
  readonly #tree: string;
  readonly #seen = new Set<string>();

  constructor({ git }: Place, tree: string) {
    this.#git = git;
    this.#tree = tree;
  }

  /** `isNamed` says that the check's own command names the script, and not a package script on the way. */
  async add(call: ScriptCall, isNamed: boolean): Promise<void> {
    const path = pathIn(this.#git.repository.top, call.folder, 'file' in call ? call.file : '.');
    const key = JSON.stringify([path, 'file' in call || call.packageScript]);
    if (path === undefined || this.#seen.has(key)) return;
    this.#seen.add(key);
    await ('file' in call ? this.#addFile(path, isNamed) : this.#addPackageScript(path, call.packageScript));
  }

  async #addFile(path: string, isNamed: boolean): Promise<void> {
    const [entry = ''] = await this.#git.fields(['ls-tree', '-z', this.#tree, '--', `:(literal)${path}`]);
    const [mode, type] = entry.split(' ');
    if (isNamed && type === 'blob') this.existing.files.push(path);
    else if (isNamed || !SOURCE_FOLDER.test(path)) this.others.files.push(path);
    const target = mode === LINK_MODE ? await readFromTree(this.#git, this.#tree, path) : undefined;
    if (target) await this.add({ folder: dirname(path), file: target }, isNamed);
  }

  /** Like npm, this takes the nearest package.json in the folder or above it. */
  async #addPackageScript(start: string, name: string): Promise<void> {
    let folder = start;
    let manifest = await readFromTree(this.#git, this.#tree, join(folder, 'package.json'));
    while (manifest === undefined && folder !== '.') {
      folder = dirname(folder);
      manifest = await readFromTree(this.#git, this.#tree, join(folder, 'package.json'));
    }
    const file = join(manifest === undefined ? start : folder, 'package.json');
    const scripts = packageScriptsIn(manifest ?? '');
    const names = [name, `pre${name}`, `post${name}`];
    const { packageScripts } = Object.hasOwn(scripts, name) ? this.existing : this.others;
    packageScripts.set(file, [...(packageScripts.get(file) ?? []), ...names]);
    for (const call of names.flatMap((each) => scriptCallsOf(scripts[each] ?? '', folder))) await this.add(call, false);
  }
}

/** A path from the top of the checkout, or undefined if it leads outside. */
function pathIn(top: string, folder: string, path: string): string | undefined {
  const full = resolve(top, folder, path);
  return isWithin(top, full) ? relative(top, full) || '.' : undefined;
}
