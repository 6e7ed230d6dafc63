import { once } from 'node:events';
import type { CommandResult, StageEvent } from '../../core/attempt/state.ts';
import type { StartingFiles } from '../../core/checks/evidence.ts';
import { LONGEST_TIMER_MS } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import { runShell, waitAtMost } from '../../processes/run-shell.ts';
import type { CheckedFolder, Comparison } from '../../workspace/checks/index.ts';
import type { BaselineShare } from '../baselines.ts';
import { fromTaskFolder, loadCheckFiles, runBaseline, withCopy } from './check-copies.ts';
import { type CheckName, runCheck, showingAsToolCall } from './commands.ts';
import { type AttemptContext, countingAsAlive } from './context.ts';
import { earlierWorkOf } from './earlier-work.ts';
import type { AttemptResources } from './resources.ts';
import { relocateCommand } from './worktree.ts';

type EventOf<Type> = Extract<StageEvent, { type: Type }>;

/**
 * How long an answered task waits for the run from before the task. It waits once before its own check, so that the two
 * seldom want the same port or database at once, and once after it.
 */
const BASELINE_WAIT_MS = 30_000;
/** A run in a copy starts with no caches, so it gets this many times as long as the task's own check took. */
const COLD_RUN_FACTOR = 5;

/** Performs the effects of an attempt that concern its `verify` and `verify_hidden` commands. */
export class CheckRunner {
  readonly #context: AttemptContext;
  readonly #resources: AttemptResources;
  /** Undefined if errand could not read the files that the task started from. */
  #files: { folder: CheckedFolder; start: StartingFiles } | undefined;
  #baseline: BaselineShare | undefined;
  #hasWaitedForBaseline = false;
  /** The last run of a check on the task's own files. */
  #last: { comparison: Comparison | undefined; durationMs: number } = { comparison: undefined, durationMs: 0 };
  #inCopy: Promise<unknown> | undefined;
  /** The processes of a check that is running in a copy, under the task's watchdog. */
  copyProcesses: TaskProcesses | undefined;

  constructor(context: AttemptContext, resources: AttemptResources) {
    this.#context = context;
    this.#resources = resources;
  }

  /** Notes the files that the task starts from, and starts the check on a copy of them without waiting for it. */
  async prepare(): Promise<EventOf<'checks_prepared'>> {
    const { verify, verify_hidden: hidden } = await this.#commands();
    const prepared = { type: 'checks_prepared', verify, hidden, protected: [] } satisfies EventOf<'checks_prepared'>;
    try {
      const files = await this.#whileAlive(() => this.#openFiles([verify ?? '', hidden ?? '']));
      this.#files = files;
      if (!verify) return { ...prepared, start: files.start };
      this.#joinBaseline(files, verify);
      return { ...prepared, start: files.start, protected: (await this.#protection(files, verify)).names };
    } catch (error) {
      this.#warn(`errand could not keep the files as they were, so nothing is protected: ${messageOf(error)}`);
      return prepared;
    }
  }

  async runVerify(command: string): Promise<EventOf<'verify_ended'>> {
    this.#context.recorder.currentStep.set('verifying', command);
    if (!this.#hasWaitedForBaseline) await this.#waitForBaseline(BASELINE_WAIT_MS);
    this.#hasWaitedForBaseline = true;
    return { type: 'verify_ended', command, ...(await this.#run('verify', command)) };
  }

  async runHidden(command: string): Promise<EventOf<'hidden_ended'>> {
    this.#context.recorder.currentStep.set('verifying', 'the hidden check');
    return { type: 'hidden_ended', command, ...(await this.#run('verify_hidden', command)) };
  }

  async awaitBaseline(): Promise<void> {
    const hasEnded = await this.#waitForBaseline(Math.max(BASELINE_WAIT_MS, this.#last.durationMs * COLD_RUN_FACTOR));
    if (!hasEnded) this.#warn('it is not known whether its check passed before the task: that run had not ended');
    await this.#leaveBaseline();
  }

  /** Runs the check in a copy, with the tests, fixtures and test settings as they were. */
  async rerun(command: string, isHidden: boolean): Promise<EventOf<'rerun_ended'>> {
    const { services, spec, recorder, signal: stopped } = this.#context;
    const { comparison, durationMs } = this.#last;
    if (!this.#files || !comparison) return { type: 'rerun_ended', passed: false };
    if (comparison.unrestorable.length > 0) {
      this.#warn(
        `errand cannot put back ${oneLine(fromTaskFolder(this.#files.folder, comparison.unrestorable).join(', '), 300)}`,
      );
      return { type: 'rerun_ended', passed: false };
    }
    recorder.currentStep.set('verifying', 'with the tests as they were');
    // A test that the task removed may be one that hangs, so the time is bounded even while the run is busy.
    const limit = this.#withinCeiling(Math.max(spec.settings.tool_inactivity, durationMs * COLD_RUN_FACTOR));
    const aborter = new AbortController();
    const abort = () => aborter.abort(stopped.reason ?? new Error(`that run did not end in ${formatDuration(limit)}`));
    const timer = setTimeout(abort, limit);
    stopped.addEventListener('abort', abort);
    const request = {
      folder: this.#files.folder,
      files: comparison.withOriginalChecks,
      command,
      signal: aborter.signal,
    };
    const run = withCopy(this.#context, request, (copy) =>
      showingAsToolCall(this.#context, isHidden ? 'verify_hidden' : 'verify_original', command, async (onOutput) => {
        const { redactor } = services.store.db;
        const result = await runShell(copy.processes, { command: copy.command, redactor, onOutput });
        if (result.passed) return result;
        aborter.signal.throwIfAborted();
        if (copy.lacks.length > 0)
          this.#warn(`a copy in which its check ran lacked ${oneLine(copy.lacks.join(', '), 300)}`);
        return result;
      }),
    );
    this.#inCopy = run;
    try {
      return { type: 'rerun_ended', passed: (await this.#whileAlive(() => run)).passed };
    } catch (error) {
      this.#warn(`its check could not be run with the checks as they were: ${messageOf(error)}`);
      return { type: 'rerun_ended', passed: false };
    } finally {
      clearTimeout(timer);
      stopped.removeEventListener('abort', abort);
    }
  }

  /** Call this once the attempt is aborted. It resolves when no copy needs the task's folder any longer. */
  async close(): Promise<void> {
    await Promise.allSettled([this.#leaveBaseline(), this.#inCopy]);
  }

  /** Runs a check in the task's folder, or in a copy if the task has changed a protected file. No edit is ever undone. */
  async #run(name: CheckName, command: string) {
    const context = this.#context;
    const files = this.#files;
    const comparison = files && (await this.#whileAlive(() => this.#compare(files, command)));
    const changes = files &&
      comparison && {
        tree: comparison.tree,
        hasAny: comparison.hasChanges,
        protected: fromTaskFolder(files.folder, comparison.withProtected.restored),
        checks: fromTaskFolder(files.folder, comparison.changedChecks),
      };
    const { processes, worktree } = this.#resources;
    const started = performance.now();
    const result = await (files && comparison?.withProtected.restored.length
      ? this.#runProtected(name, command, files.folder, comparison)
      : runCheck(context, { name, command, processes, worktree }));
    this.#last = { comparison, durationMs: performance.now() - started };
    return { result, changes };
  }

  async #runProtected(name: CheckName, command: string, folder: CheckedFolder, { withProtected }: Comparison) {
    const context = this.#context;
    let onCopied = () => {};
    const copied = new Promise<void>((resolve) => (onCopied = resolve));
    const request = { folder, files: withProtected, command, signal: context.signal };
    const run = withCopy(context, request, async ({ processes, command: relocated }): Promise<CommandResult> => {
      onCopied();
      this.copyProcesses = processes;
      return runCheck(context, { name, command: relocated, shown: command, processes }).finally(() => {
        this.copyProcesses = undefined;
      });
    });
    this.#inCopy = run;
    await this.#whileAlive(() => Promise.race([copied, run]));
    return run;
  }

  async #compare(files: { folder: CheckedFolder; start: StartingFiles }, command: string) {
    try {
      const { compareWithStart } = await loadCheckFiles();
      return await compareWithStart(files.folder, files.start, await this.#protection(files, command));
    } catch (error) {
      this.#warn(`errand could not compare the files with those from before the task: ${messageOf(error)}`);
      return undefined;
    }
  }

  async #protection({ folder, start }: { folder: CheckedFolder; start: StartingFiles }, command: string) {
    return (await loadCheckFiles()).protectionOf(folder, start.tree, command, this.#context.spec.settings.protect);
  }

  async #commands() {
    const { verify, settings } = this.#context.spec;
    const relocate = async (command: string | false | undefined) =>
      command ? relocateCommand(this.#context, this.#resources, command) : undefined;
    return { verify: await relocate(verify), verify_hidden: await relocate(settings.verify_hidden) };
  }

  async #openFiles(commands: string[]) {
    const { services, spec, signal, record } = this.#context;
    const { protect } = spec.settings;
    const checkFiles = await loadCheckFiles();
    const opened = await checkFiles.openCheckedFolder(
      this.#resources.spec.cwd,
      record().worktree,
      services.env,
      signal,
    );
    const folder = { ...opened, forced: checkFiles.candidatesForProtection(opened, commands, protect) };
    const { start } = record();
    if (start) return { folder, start };
    for (const glob of await checkFiles.globsThatMatchNothing(folder, protect ?? [])) {
      this.#warn(`protect names ${glob}, which matches no file`);
    }
    return { folder, start: await checkFiles.noteStartingFiles(folder, earlierWorkOf(this.#context)) };
  }

  #joinBaseline({ folder, start }: { folder: CheckedFolder; start: StartingFiles }, command: string): void {
    const context = this.#context;
    const { services, spec, signal, record, dispatch } = context;
    if (!spec.settings.verify_baseline || record().baseline || signal.aborted) return;
    const earlier = earlierWorkOf(context);
    const isSameRun = earlier?.start?.tree === start.tree && earlier.verify === spec.verify;
    if (isSameRun && earlier.baseline) {
      dispatch({ type: 'baseline_ended', baseline: earlier.baseline });
      return;
    }
    const { access, sandbox, env_allow, worktree_dependencies, worktree_include } = spec.settings;
    const preparation = folder.worktree && [worktree_dependencies, worktree_include, record().worktree?.setup];
    const key = JSON.stringify([
      spec.cwd,
      start.tree,
      start.head,
      spec.verify,
      access,
      sandbox,
      env_allow,
      preparation,
    ]);
    const share = services.baselines.join(key, (signal, onCopied) => {
      // The run may outlast this task, so it must not end with this task's signal.
      const source = { ...folder, git: folder.git.with({ signal }) };
      return runBaseline(context, { folder: source, start, command, signal, onCopied });
    });
    this.#baseline = share;
    void share.result.then(({ baseline, warnings }) => {
      if (this.#baseline !== share) return;
      for (const text of warnings) this.#warn(text);
      if (baseline) dispatch({ type: 'baseline_ended', baseline });
    });
  }

  /** Resolves with false if the run is still going on. */
  async #waitForBaseline(ms: number): Promise<boolean> {
    const { spec, signal } = this.#context;
    if (!this.#baseline) return true;
    let hasEnded = false;
    const ended = this.#baseline.result.then(() => (hasEnded = true));
    const limit = this.#withinCeiling(Math.min(ms, spec.settings.tool_inactivity));
    await this.#whileAlive(() => waitAtMost(limit, Promise.race([ended, once(signal, 'abort')])));
    return hasEnded;
  }

  async #leaveBaseline(): Promise<void> {
    const share = this.#baseline;
    this.#baseline = undefined;
    await share?.leave();
  }

  /** errand's extra runs use at most half of the time that the task has left, so that they never cost it its outcome. */
  #withinCeiling(ms: number): number {
    const { spec, monitor } = this.#context;
    return Math.min(ms, (spec.settings.ceiling - monitor.now()) / 2, LONGEST_TIMER_MS);
  }

  #whileAlive<T>(work: () => Promise<T>): Promise<T> {
    return countingAsAlive(this.#context, 'work on its check', work);
  }

  /** The warning goes to the transcript too, where it is seen at once. */
  #warn(text: string): void {
    const { recorder, signal, dispatch } = this.#context;
    if (signal.aborted) return;
    recorder.transcribe({ type: 'warning', text });
    dispatch({ type: 'warnings', warnings: [text] });
  }
}
