import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, isAbsolute, resolve } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { codeOf } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import { oneLine } from '../../core/text.ts';
import { isFolder, realPath, resolveLinks } from '../../processes/folders.ts';
import { policyFor } from '../../processes/sandbox/policy.ts';
import type { Policy } from '../../processes/sandbox/types.ts';
import { AccessDeniedError } from '../denial.ts';
import { type ErrorLine, errorLines } from './error-lines.ts';
import { findInOldFiles } from './old-files.ts';
import { readCommand, type ShellCommand } from './shell-command.ts';

export interface EndedCommand {
  /** Undefined for a tool that is not a shell, or whose command errand cannot see. */
  command: string | undefined;
  output: string;
  failed: boolean;
  /** In epoch milliseconds. */
  startedAt: number;
  /** Set if the command ran in the agent program's own sandbox, which has the same rules as errand's. */
  inOwnSandbox?: boolean;
}

interface Run extends ShellCommand {
  text: string;
  startedAt: number;
}

/**
 * Finds out whether the sandbox refused one of a task's commands. The system tells only the command, so an error in its
 * output is all there is to start from. That error counts only if the command was confined, could have written something, and did not
 * merely repeat the text, and if the sandbox's rules do forbid what the error names.
 */
export class RefusalWatcher {
  readonly #context: DriverContext;
  /** Every folder that a command may be in. Some agents keep a `cd` for the next command, and some do not. */
  readonly #folders: Set<string>;
  /** The commands that sent their output to a file, by the file's name. Their errors show when the file is printed. */
  readonly #redirected = new Map<string, Run>();

  constructor(context: DriverContext) {
    this.#context = context;
    this.#folders = new Set([context.folder]);
  }

  /** Call this for every command, in order. It never rejects. */
  async refusalOf(ended: EndedCommand): Promise<AccessDeniedError | undefined> {
    const run = this.#follow(ended);
    // A tool that shows no command may be one that fetches logs, so only its failure is looked into.
    if (ended.command === undefined ? !ended.failed : run.writers.length === 0) return undefined;
    const errors = errorLines(ended.output).filter(({ core }) => !run.text.includes(core));
    if (errors.length === 0) return undefined;
    try {
      if (!ended.inOwnSandbox && !(await this.#context.processes.canConfine())) return undefined;
      const error = await this.#firstRefusal(errors, run, ended.failed || run.hidesStatus);
      return error && this.#denialFor(error);
    } catch {
      // The task is being ended, or its folder is gone.
      return undefined;
    }
  }

  /** Notes what later commands depend on. A command that prints an earlier one's output is judged together with it. */
  #follow({ command = '', startedAt }: EndedCommand): Run {
    const own = { ...readCommand(command, this.#context.env.HOME), text: command, startedAt };
    let current = this.#context.folder;
    for (const folder of own.folders) {
      current = resolve(current, folder);
      this.#folders.add(current);
    }
    const earlier = own.inputs.flatMap((file) => this.#redirected.get(file) ?? []);
    for (const file of own.outputs) this.#redirected.set(file, own);
    return {
      ...own,
      writers: [own, ...earlier].flatMap(({ writers }) => writers),
      startedAt: Math.min(...[own, ...earlier].map((run) => run.startedAt)),
    };
  }

  async #firstRefusal(errors: ErrorLine[], run: Run, mayHaveFailed: boolean): Promise<ErrorLine | undefined> {
    const policy = policyFor({ ...this.#context, settings: this.#context.spec.settings });
    const words = new Set(run.writers.flatMap((word) => [word, ...word.split(/[\s'"=,()]+/)]));
    const suspects: ErrorLine[] = [];
    for (const error of errors) {
      // A bare word before an error is often no path at all, so it counts only if the command has it too.
      const paths = error.paths.filter((path) => path.includes('/') || words.has(path));
      if (paths.some((path) => this.#locate(path).every(isOnReadOnlyDisk))) continue;
      const forbidden = paths.filter((path) => this.#locate(path).some((real) => isForbidden(real, error, policy)));
      if (forbidden.some((path) => words.has(path))) return error;
      if (forbidden.length > 0 || (mayHaveFailed && needsNoPath(error, policy))) suspects.push(error);
    }
    if (suspects.length === 0) return undefined;
    const namedFiles = [...words]
      .flatMap((word) => this.#locate(word))
      .filter((path) => realPath(path) && !isFolder(path));
    const places = [...run.inputs.flatMap((path) => this.#locate(path)), ...namedFiles];
    const repeated = await findInOldFiles(
      suspects.map(({ core }) => core),
      { places, before: run.startedAt, context: this.#context },
    );
    return suspects.find(({ core }) => !repeated.has(core));
  }

  #locate(path: string): string[] {
    return [...new Set([...this.#folders].map((folder) => resolve(folder, path)))];
  }

  #denialFor({ kind, line }: ErrorLine): AccessDeniedError {
    const quoted = oneLine(line, 200);
    if (kind === 'nested_sandbox') {
      const remedy = "the program's own sandbox turned off, as by --disable-sandbox or --no-sandbox, or access: full";
      return new AccessDeniedError(`macOS starts no sandbox inside another (${quoted})`, remedy);
    }
    const isReadOnly = this.#context.spec.settings.access === 'read';
    const setting = isReadOnly ? 'access: write, or full outside its folder' : 'access: full';
    const what = kind === 'not_permitted' ? 'a command' : "a command's write";
    return new AccessDeniedError(`The sandbox refused ${what} (${quoted})`, setting);
  }
}

/** Whether the sandbox would answer a write to `path` with this error. */
function isForbidden(path: string, { kind, line }: ErrorLine, { rules, temp }: Policy): boolean {
  const real = resolveLinks(path);
  const rule = rules.findLast((each) => isWithin(each.path, real));
  // A path that has a rule of its own is a mount point, which cannot be replaced or removed.
  if (kind === 'busy') return rule?.path === real;
  if (rule?.mode === 'write' || isWithin(temp, real)) return false;
  // In a folder that does not exist, the error would have been another, unless the command makes folders.
  return existsSync(dirname(real)) || /mkdir|director|folder/i.test(line);
}

/** Such a path cannot be written outside the sandbox either, so no setting would help. */
function isOnReadOnlyDisk(path: string): boolean {
  try {
    accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
    return false;
  } catch (error) {
    return codeOf(error) === 'EROFS';
  }
}

/** Whether the error points at the sandbox although it names no path that errand can look up. */
function needsNoPath({ kind, paths }: ErrorLine, { rules }: Policy): boolean {
  if (kind === 'git') return rules.some(({ path, mode }) => mode === 'read' && path.endsWith('/HEAD'));
  // A script may have changed to any folder, so a relative path proves nothing either way.
  if (kind === 'read_only') return paths.length === 0 || !paths.every(isAbsolute);
  return kind === 'nested_sandbox';
}
