import { constants, existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import { ErrandError } from '../../../core/errors.ts';
import { isWithin } from '../../../core/paths.ts';
import type { Environment, Settings } from '../../../core/settings.ts';
import type { Worktree } from '../../../core/worktree.ts';
import { deleteAll, resolveLinks } from '../../../disk/folders.ts';
import { supportFolderOf } from '../../../disk/worktree-roots.ts';
import { isByProduct, statOf } from '../../files.ts';
import { foldersAbove } from '../../git/capture.ts';
import { type Git, openGit } from '../../git/open.ts';
import { repositoryAt } from '../../git/repository.ts';
import { environmentIn, pathMappingsOf, pathsLeftInCheckout } from '../environment.ts';
import {
  type CopiedDependencies,
  type PathMapping,
  parentRecord,
  requireRecord,
  type WorktreeRecord,
  writeRecord,
} from '../records.ts';
import { relocatePath } from '../relocate.ts';
import { type Copy, cloneFolder, relocateCopy } from './copy.ts';
import { planPython } from './python.ts';
import { redirectCommands, redirectPython } from './redirects.ts';
import {
  chooseDependencies,
  hooksFolder,
  listUnversioned,
  neededFiles,
  outermost,
  type Unversioned,
} from './unversioned.ts';

interface CopyRequest {
  settings: Pick<Settings, 'worktree_dependencies' | 'worktree_include'>;
  /** The task's `verify`, which may name a virtualenv. */
  check?: string;
  env: Environment;
  signal?: AbortSignal;
  report?(step: string): void;
}

const INCLUDE_FILE = '.worktreeinclude';
const MAX_MISSING_PATHS = 200;

/**
 * Gives a worktree what its project needs and git does not keep. Whatever it has already stays as it is, so this can
 * be repeated after a crash, or with other settings for a resume. Gives warnings for the task's outcome.
 */
export async function copyDependencies(worktree: Worktree, request: CopyRequest): Promise<string[]> {
  const record = requireRecord(worktree, request.env);
  return existsSync(record.origin.gitDir) && existsSync(record.origin.top)
    ? new DependencyCopier(record, request).run()
    : [];
}

class DependencyCopier {
  readonly #record: WorktreeRecord;
  readonly #request: CopyRequest;
  /** The top of the checkout, and of the worktree. */
  readonly #from: string;
  readonly #to: string;
  readonly #supplies: CopiedDependencies;
  /** The environment that the task's caller has, which for a parent task is that of its worktree. */
  readonly #callersEnv: Environment;
  readonly #warnings: string[] = [];

  constructor(record: WorktreeRecord, request: CopyRequest) {
    this.#record = record;
    this.#request = request;
    this.#from = record.origin.top;
    this.#to = record.worktree.path;
    const parent = parentRecord(record.origin, request.env);
    this.#callersEnv = parent ? environmentIn(parent, request.env) : request.env;
    this.#supplies = record.supplies ?? {
      dependencies: [],
      included: {},
      moves: parent ? [...pathMappingsOf(parent)] : [],
      variables: {},
      lacks: [],
      sharesPython: false,
    };
    this.#addMove(this.#from, this.#to);
  }

  async run(): Promise<string[]> {
    const { settings, check, env, signal, report } = this.#request;
    const [from, to, supplies] = [this.#from, this.#to, this.#supplies];
    const wanted = settings.worktree_dependencies ?? ['auto'];
    const isAuto = wanted.includes('auto');

    report?.('looking for dependencies');
    const git = await openGit(this.#record.origin, env, { signal });
    const found = await listUnversioned(from, [git, ...(await this.#submodulesOfCheckout())]);
    const chosen = chooseDependencies(from, to, found, [...wanted, ...hooksFolder(git)]);
    const project = join(from, relative(to, this.#record.worktree.folder));
    const python = await planPython(git, { project, chosen, isAuto, check, env: this.#callersEnv });
    const folders = outermost([...chosen, ...python.inside]).filter((path) => this.#isVacant(path));
    const copies = [
      ...folders.map((path) => ({ source: this.#realSource(path), target: join(to, path) })),
      ...python.outside.map((source, at) => ({
        source,
        target: join(supportFolderOf(to), `virtualenv-${at + 1}`, basename(source)),
      })),
    ];
    for (const { source, target } of copies.filter((copy) => !isWithin(from, copy.source)))
      this.#addMove(source, target);
    supplies.dependencies = [...new Set([...supplies.dependencies, ...folders])];
    // Saved first, so that no copy that a crash leaves behind is ever taken for work.
    await this.#save();
    for (const copy of copies.filter(({ target }) => !statOf(target))) await this.#copyFolder(copy);
    for (const folder of found.installed.filter((path) => folders.includes(path))) await ignoreAll(join(to, folder));
    await this.#copyFiles([...(isAuto ? neededFiles(from, found) : []), ...(await this.#includedFiles(git))]);

    const checkouts = supplies.moves.filter(([, target]) => target === to);
    if (python.isUsed) await redirectPython(to, checkouts);
    await redirectCommands(to, checkouts, env);
    if (python.activate) supplies.variables.VIRTUAL_ENV = relocatePath(python.activate, supplies.moves);
    if (await sharesCargoTarget(project, env))
      supplies.variables.CARGO_TARGET_DIR = join(supportFolderOf(to), 'target');
    supplies.sharesPython = python.isShared;
    supplies.lacks = this.#lacks(found);
    await this.#save();
    return [...this.#warnings, ...python.warnings, ...this.#doubts(wanted, found)];
  }

  #save(): Promise<void> {
    return writeRecord({ ...this.#record, supplies: this.#supplies }, this.#request.env);
  }

  /** What led to `from` by an earlier move, as from the user's checkout to a parent's worktree, now leads on to `to`. */
  #addMove(from: string, to: string): void {
    const earlier = this.#supplies.moves.filter(([source]) => source !== from);
    const onward = earlier.map(([source, target]): PathMapping => [source, relocatePath(target, [[from, to]])]);
    this.#supplies.moves = [...onward, [from, to]];
  }

  #submodulesOfCheckout(): Promise<Git[]> {
    const { env, signal } = this.#request;
    const originals = (this.#record.submodules ?? []).flatMap(
      ({ repository }) => repositoryAt(join(this.#from, relative(this.#to, repository.top))) ?? [],
    );
    return Promise.all(originals.map((repository) => openGit(repository, env, { signal })));
  }

  /** Nothing is at this path of the worktree, and no link or file is in the way that would lead a copy elsewhere. */
  #isVacant(path: string): boolean {
    const isPassable = (folder: string) => statOf(join(this.#to, folder))?.isDirectory() ?? true;
    return !statOf(join(this.#to, path)) && foldersAbove(path).every(isPassable);
  }

  /** A link to a folder outside the checkout is copied as that folder, or a write would go through it. */
  #realSource(path: string): string {
    const real = resolveLinks(join(this.#from, path));
    const isElsewhere = !isWithin(this.#from, real) && !isWithin(real, this.#from);
    return isElsewhere ? real : join(this.#from, path);
  }

  /** It gets its name only when it is whole and leads nowhere near the checkout. */
  async #copyFolder({ source, target }: Omit<Copy, 'draft'>): Promise<void> {
    const { env, signal, report } = this.#request;
    const name = isWithin(this.#to, target) ? relative(this.#to, target) : source;
    const copy = { source, target, draft: join(supportFolderOf(this.#to), 'incoming') };
    report?.(`copying ${name}`);
    await deleteAll(copy.draft);
    await mkdir(dirname(copy.draft), { recursive: true, mode: 0o700 });
    const counted = (files: number) => report?.(`copying ${name}: ${files.toLocaleString('en')} files`);
    const problem = await cloneFolder(copy, { env, signal, counted });
    if (problem && /No space left|quota exceeded/.test(problem)) {
      await deleteAll(copy.draft);
      const advice = 'Free some space, or set worktree_root or worktree_dependencies.';
      throw new ErrandError('limit_exceeded', `The disk has no room for the worktree's copy of ${name}. ${advice}`);
    }
    if (problem) this.#warnings.push(`its worktree's copy of ${name} is incomplete: ${problem}`);
    if (!statOf(copy.draft)) return;
    await relocateCopy(copy, this.#supplies.moves);
    await mkdir(dirname(target), { recursive: true });
    await rename(copy.draft, target);
  }

  async #includedFiles(git: Git): Promise<string[]> {
    const pathspecs = this.#request.settings.worktree_include;
    const list = (...args: string[]) => git.fields(['ls-files', '-z', '--others', '--ignored', ...args]);
    const hasFile = statOf(resolveLinks(join(this.#from, INCLUDE_FILE)))?.isFile();
    return [
      ...(pathspecs.length > 0 ? await list('--exclude-standard', '--', ...pathspecs) : []),
      ...(hasFile ? await list(`--exclude-from=${INCLUDE_FILE}`) : []),
    ];
  }

  async #copyFiles(files: string[]): Promise<void> {
    const { dependencies, included, moves } = this.#supplies;
    for (const file of files.map((path) => path.replace(/\/$/, ''))) {
      if (dependencies.some((folder) => isWithin(folder, file)) || !this.#isVacant(file)) continue;
      this.#request.signal?.throwIfAborted();
      this.#request.report?.(`copying ${file}`);
      const [source, target] = [join(this.#from, file), join(this.#to, file)];
      const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };
      await cp(source, target, { ...options, mode: constants.COPYFILE_FICLONE });
      await relocateCopy({ source, target, draft: target }, moves);
      included[file] = statOf(target)?.ctimeMs ?? 0;
    }
  }

  #lacks({ ignored, installed, nested }: Unversioned): string[] {
    const absent = [...ignored, ...installed.map((folder) => `${folder}/`), ...nested]
      .filter((entry) => !isByProduct(entry) && !statOf(join(this.#to, entry)))
      // A folder that ignores itself, as a virtualenv does, is listed part by part.
      .map(
        (entry) =>
          foldersAbove(entry)
            .find((folder) => !statOf(join(this.#to, folder)))
            ?.concat('/') ?? entry,
      );
    return [...new Set(absent)].slice(0, MAX_MISSING_PATHS);
  }

  #doubts(wanted: string[], found: Unversioned): string[] {
    const isUnknown = (name: string) =>
      name !== 'auto' &&
      !statOf(join(this.#to, name)) &&
      chooseDependencies(this.#from, this.#to, found, [name]).length === 0;
    const record = { ...this.#record, supplies: this.#supplies };
    return [
      ...wanted
        .filter(isUnknown)
        .map((name) => `worktree_dependencies names ${name}, which your checkout does not have`),
      ...pathsLeftInCheckout(record, this.#request.env).map(
        ([name, path]) =>
          `${name} still leads to ${path} in your checkout; worktree_dependencies or worktree_include can give the worktree a copy`,
      ),
    ];
  }
}

/** Keeps the task's own `git add -A` from committing a virtualenv that the project forgot to ignore. */
async function ignoreAll(folder: string): Promise<void> {
  if (statOf(folder)?.isDirectory() && !statOf(join(folder, '.gitignore')))
    await writeFile(join(folder, '.gitignore'), '*\n');
}

/** In a target folder that two checkouts share, Cargo takes the one's build for the other's if it is newer. */
async function sharesCargoTarget(project: string, env: Environment): Promise<boolean> {
  if (env.CARGO_TARGET_DIR || env.CARGO_BUILD_TARGET_DIR) return true;
  const homes = [env.CARGO_HOME || join(env.HOME || homedir(), '.cargo'), join(project, '.cargo')];
  const settings = await Promise.all(homes.map((home) => readFile(join(home, 'config.toml'), 'utf8').catch(() => '')));
  return settings.some((text) => /^\s*(build\.)?target-dir\s*=\s*["'](\/|\.\.)/m.test(text));
}
