import { constants, existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import { ErrandError } from '../../../core/errors.ts';
import { isWithin } from '../../../core/paths.ts';
import type { Environment, Settings } from '../../../core/settings.ts';
import type { Worktree } from '../../../core/worktree.ts';
import { deleteAll, resolveLinks } from '../../../processes/folders.ts';
import { supportFolderOf } from '../../../processes/worktree-roots.ts';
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
import { cloneFolder, saysDiskIsFull } from './clone.ts';
import { type Copy, relocateCopy } from './copy.ts';
import { type PythonPlan, planPython, usesPython } from './python.ts';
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
 * Copies into a worktree what its project needs and git does not track, and returns warnings for the task's outcome.
 * Whatever the worktree already has is left alone, so this can be repeated after a crash, or with other settings for a
 * resume.
 */
export async function copyDependencies(worktree: Worktree, request: CopyRequest): Promise<string[]> {
  const record = requireRecord(worktree, request.env);
  if (!existsSync(record.origin.gitDir) || !existsSync(record.origin.top)) return [];
  return new DependencyCopier(record, request).run();
}

/** Carries out one call of `copyDependencies`, and keeps the worktree's record of what has been copied up to date. */
class DependencyCopier {
  readonly #record: WorktreeRecord;
  readonly #request: CopyRequest;
  /** The top folders of the checkout and of the worktree. */
  readonly #checkout: string;
  readonly #worktree: string;
  readonly #copied: CopiedDependencies;
  /**
   * The environment of the task's caller. If the caller is a task in a worktree, this is that worktree's environment.
   */
  readonly #callersEnv: Environment;
  readonly #warnings: string[] = [];

  constructor(record: WorktreeRecord, request: CopyRequest) {
    this.#record = record;
    this.#request = request;
    this.#checkout = record.origin.top;
    this.#worktree = record.worktree.path;
    const parent = parentRecord(record.origin, request.env);
    this.#callersEnv = parent ? environmentIn(parent, request.env) : request.env;
    this.#copied = record.supplies ?? {
      dependencies: [],
      included: {},
      moves: parent ? [...pathMappingsOf(parent)] : [],
      variables: {},
      lacks: [],
      sharesPython: false,
    };
    this.#addMapping(this.#checkout, this.#worktree);
  }

  async run(): Promise<string[]> {
    const { settings, check, env, signal, report } = this.#request;
    const wanted = settings.worktree_dependencies ?? ['auto'];
    const isAuto = wanted.includes('auto');

    report?.('looking for dependencies');
    const git = await openGit(this.#record.origin, env, { signal });
    const checkouts = [git, ...(await this.#submodulesOfCheckout())];
    const [found, isUsed] = await Promise.all([listUnversioned(this.#checkout, checkouts), usesPython(git)]);
    const chosen = chooseDependencies(this.#checkout, this.#worktree, found, [...wanted, ...hooksFolder(git)]);
    const project = join(this.#checkout, relative(this.#worktree, this.#record.worktree.folder));
    const python = await planPython(git, { isUsed, project, chosen, isAuto, check, env: this.#callersEnv });
    const folders = outermost([...chosen, ...python.inside]).filter((path) => this.#isVacant(path));

    await this.#copyFolders(folders, python.outside);
    for (const folder of found.installed.filter((path) => folders.includes(path))) {
      await ignoreAll(join(this.#worktree, folder));
    }
    const needed = isAuto ? neededFiles(this.#checkout, found) : [];
    await this.#copyFiles([...needed, ...(await this.#includedFiles(git))]);
    await this.#redirectTools(project, python);
    this.#copied.lacks = this.#missingPaths(found);
    await this.#save();
    return [...this.#warnings, ...python.warnings, ...this.#settingWarnings(wanted, found)];
  }

  /** Copies these folders of the checkout into the worktree, and these outside virtualenvs into its support folder. */
  async #copyFolders(folders: string[], virtualenvs: string[]): Promise<void> {
    const copies = [
      ...folders.map((path) => ({ source: this.#realSource(path), target: join(this.#worktree, path) })),
      ...virtualenvs.map((source, at) => ({
        source,
        target: join(supportFolderOf(this.#worktree), `virtualenv-${at + 1}`, basename(source)),
      })),
    ];
    for (const { source, target } of copies) {
      if (!isWithin(this.#checkout, source)) this.#addMapping(source, target);
    }
    this.#copied.dependencies = [...new Set([...this.#copied.dependencies, ...folders])];
    // The list is saved before copying, so that a copy left by a crash is never taken for the task's change.
    await this.#save();
    for (const copy of copies.filter(({ target }) => !statOf(target))) await this.#copyFolder(copy);
  }

  /** Makes Python, linked commands and Cargo use the worktree where they would use the checkout. */
  async #redirectTools(project: string, python: PythonPlan): Promise<void> {
    const { env } = this.#request;
    const { moves, variables } = this.#copied;
    const checkouts = moves.filter(([, target]) => target === this.#worktree);
    if (python.isUsed) await redirectPython(this.#worktree, checkouts);
    await redirectCommands(this.#worktree, checkouts, env);
    if (python.activate) variables.VIRTUAL_ENV = relocatePath(python.activate, moves);
    if (await sharesCargoTarget(project, env)) {
      variables.CARGO_TARGET_DIR = join(supportFolderOf(this.#worktree), 'target');
    }
    this.#copied.sharesPython = python.isShared;
  }

  #save(): Promise<void> {
    return writeRecord({ ...this.#record, supplies: this.#copied }, this.#request.env);
  }

  /**
   * Maps `from` to `to`. An earlier mapping that led to `from`, as from the user's checkout to a parent task's
   * worktree, is extended to lead to `to`.
   */
  #addMapping(from: string, to: string): void {
    const earlier = this.#copied.moves.filter(([source]) => source !== from);
    const onward = earlier.map(([source, target]): PathMapping => [source, relocatePath(target, [[from, to]])]);
    this.#copied.moves = [...onward, [from, to]];
  }

  #submodulesOfCheckout(): Promise<Git[]> {
    const { env, signal } = this.#request;
    const originals = (this.#record.submodules ?? []).flatMap(
      ({ repository }) => repositoryAt(join(this.#checkout, relative(this.#worktree, repository.top))) ?? [],
    );
    return Promise.all(originals.map((repository) => openGit(repository, env, { signal })));
  }

  /** Whether this path of the worktree is free, with no link or file above it that would send a copy elsewhere. */
  #isVacant(path: string): boolean {
    const isPassable = (folder: string) => statOf(join(this.#worktree, folder))?.isDirectory() ?? true;
    return !statOf(join(this.#worktree, path)) && foldersAbove(path).every(isPassable);
  }

  /**
   * Resolves a link to a folder outside the checkout. If only the link were copied, the task would write through it.
   */
  #realSource(path: string): string {
    const real = resolveLinks(join(this.#checkout, path));
    const isElsewhere = !isWithin(this.#checkout, real) && !isWithin(real, this.#checkout);
    return isElsewhere ? real : join(this.#checkout, path);
  }

  /** Copies to a temporary name first, and renames the copy only when it is complete and its paths are relocated. */
  async #copyFolder({ source, target }: Omit<Copy, 'draft'>): Promise<void> {
    const { env, signal, report } = this.#request;
    const name = isWithin(this.#worktree, target) ? relative(this.#worktree, target) : source;
    const copy = { source, target, draft: join(supportFolderOf(this.#worktree), 'incoming') };
    report?.(`copying ${name}`);
    await deleteAll(copy.draft);
    await mkdir(dirname(copy.draft), { recursive: true, mode: 0o700 });
    const counted = (files: number) => report?.(`copying ${name}: ${files.toLocaleString('en')} files`);
    const problem = await cloneFolder(copy, { env, signal, counted });
    if (problem && saysDiskIsFull(problem)) {
      await deleteAll(copy.draft);
      const advice = 'Free some space, or set worktree_root or worktree_dependencies.';
      throw new ErrandError('limit_exceeded', `The disk has no room for the worktree's copy of ${name}. ${advice}`);
    }
    if (problem) this.#warnings.push(`its worktree's copy of ${name} is incomplete: ${problem}`);
    if (!statOf(copy.draft)) return;
    await relocateCopy(copy, this.#copied.moves);
    await mkdir(dirname(target), { recursive: true });
    await rename(copy.draft, target);
  }

  async #includedFiles(git: Git): Promise<string[]> {
    const pathspecs = this.#request.settings.worktree_include;
    const list = (...args: string[]) => git.fields(['ls-files', '-z', '--others', '--ignored', ...args]);
    const hasFile = statOf(resolveLinks(join(this.#checkout, INCLUDE_FILE)))?.isFile();
    return [
      ...(pathspecs.length > 0 ? await list('--exclude-standard', '--', ...pathspecs) : []),
      ...(hasFile ? await list(`--exclude-from=${INCLUDE_FILE}`) : []),
    ];
  }

  async #copyFiles(files: string[]): Promise<void> {
    const { dependencies, included, moves } = this.#copied;
    for (const file of files.map((path) => path.replace(/\/$/, ''))) {
      if (dependencies.some((folder) => isWithin(folder, file)) || !this.#isVacant(file)) continue;
      this.#request.signal?.throwIfAborted();
      this.#request.report?.(`copying ${file}`);
      const source = join(this.#checkout, file);
      const target = join(this.#worktree, file);
      const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };
      await cp(source, target, { ...options, mode: constants.COPYFILE_FICLONE });
      await relocateCopy({ source, target, draft: target }, moves);
      included[file] = statOf(target)?.ctimeMs ?? 0;
    }
  }

  #missingPaths({ ignored, installed, nested }: Unversioned): string[] {
    // git lists a folder that ignores itself, as a virtualenv does, part by part. Such parts are named as one folder.
    const outermostMissing = (entry: string) => {
      const folder = foldersAbove(entry).find((above) => !statOf(join(this.#worktree, above)));
      return folder === undefined ? entry : `${folder}/`;
    };
    const absent = [...ignored, ...installed.map((folder) => `${folder}/`), ...nested]
      .filter((entry) => !isByProduct(entry) && !statOf(join(this.#worktree, entry)))
      .map(outermostMissing);
    return [...new Set(absent)].slice(0, MAX_MISSING_PATHS);
  }

  #settingWarnings(wanted: string[], found: Unversioned): string[] {
    const isUnknown = (name: string) =>
      name !== 'auto' &&
      !statOf(join(this.#worktree, name)) &&
      chooseDependencies(this.#checkout, this.#worktree, found, [name]).length === 0;
    const record = { ...this.#record, supplies: this.#copied };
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

/**
 * Whether Cargo builds into a folder that other checkouts share. Cargo would then take one checkout's build for
 * another's, if that build is newer.
 */
async function sharesCargoTarget(project: string, env: Environment): Promise<boolean> {
  if (env.CARGO_TARGET_DIR || env.CARGO_BUILD_TARGET_DIR) return true;
  const homes = [env.CARGO_HOME || join(env.HOME || homedir(), '.cargo'), join(project, '.cargo')];
  const settings = await Promise.all(homes.map((home) => readFile(join(home, 'config.toml'), 'utf8').catch(() => '')));
  return settings.some((text) => /^\s*(build\.)?target-dir\s*=\s*["'](\/|\.\.)/m.test(text));
}
