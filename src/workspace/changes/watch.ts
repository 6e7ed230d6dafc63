import { existsSync, realpathSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { FILE_CLOCK_LAG_MS } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent } from '../../core/events.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import type { ToolActivityStore } from '../../core/tool-activity.ts';
import { statOf } from '../files.ts';
import { attributeChange, ToolActivityRecorder, type ToolRun } from './attribution.ts';
import { FolderHistory } from './history.ts';

interface WatchOptions {
  taskId: string;
  folder: string;
  /** The top folder of the task's own worktree, if it has one. The whole worktree is then watched. */
  scope?: string;
  env: Environment;
  scratch(): Promise<string>;
  toolActivity: ToolActivityStore;
  recovering: boolean;
  /** After a scan that took longer than this, optional scans are skipped for a while. */
  slowScanMs?: number;
}

/**
 * The files that a task certainly modified, and those that it may have. Paths are relative to its folder, and sorted.
 */
export interface ModifiedFiles {
  modified: string[];
  maybe: string[];
  warnings: string[];
}

/** Measures which files one task modifies. No method throws or rejects: a failure to measure becomes a warning. */
export interface ChangeWatch {
  /** Takes the first scan. Await this before any tool of effect `any` can run. The folder is not scanned until then. */
  baseline(): Promise<void>;
  observe(event: AgentEvent): void;
  finish(): Promise<ModifiedFiles>;
  /** When the task's commands ran, and what they were. */
  runs(): ToolRun[];
  /** Whether one of the task's file tools wrote this file. The path is relative to the task's folder. */
  wasWritten(file: string): boolean;
  /** Those of `paths` that the task's commands may have changed where scans do not look, such as in ignored folders. */
  unverifiable(paths: string[]): Promise<string[]>;
}

const FRESH_SCAN_MS = 250;
const MAX_PATHS_LOOKED_UP = 50;

/** Scans of the folder tell what changed and when, and the recorded tool activity tells which task was working then. */
export function watchChanges(options: WatchOptions): ChangeWatch {
  const { taskId, folder, scope, env, scratch, toolActivity, recovering, slowScanMs } = options;
  const recorder = new ToolActivityRecorder({ taskId, folder }, toolActivity);
  const warnings: string[] = [];
  const warn = (error: unknown) => void warnings.push(`files_modified may be incomplete: ${messageOf(error)}`);
  let history: FolderHistory | undefined;
  let real: string | undefined;
  const realFolder = () => (real ??= existsSync(folder) ? realpathSync(folder) : folder);
  const firstRunStart = () =>
    recorder.runs.reduce((first, run) => Math.min(first, run.earliest ?? run.from), Date.now());
  const newHistory = () => new FolderHistory(scope ?? realFolder(), env, scratch, slowScanMs);
  const restored = recovering ? restore().catch(warn) : undefined;

  async function restore(): Promise<void> {
    await recorder.restore();
    const saved = newHistory();
    if (await saved.restore()) history = saved;
    else if (recorder.runs.length > 0) warn('the record of the folder from before the crash is lost.');
  }

  /**
   * Spells a path by way of the task's folder. That folder may be a link, while scans and some tools give real paths.
   */
  function underTaskFolder(path: string): string {
    if (isWithin(folder, path) || !isWithin(realFolder(), path)) return path;
    return join(folder, relative(realFolder(), path));
  }

  async function measure(scanned: FolderHistory, found: Record<'modified' | 'maybe', Set<string>>): Promise<void> {
    await scanned.scan();
    warnings.push(...scanned.warnings);
    const files = scanned.netChanges();
    if (files.length === 0) return;
    const others = (await toolActivity.near(scope ?? folder, firstRunStart())).filter(
      (activity) => activity.taskId !== taskId,
    );
    for (const change of files.flat()) {
      const path = underTaskFolder(change.path);
      const verdict = attributeChange({ ...change, path }, recorder.runs, others, scope !== undefined);
      if (verdict !== 'other') found[verdict].add(path);
    }
  }

  return {
    async baseline() {
      await restored;
      history ??= newHistory();
      await history.checkpoint();
      recorder.markAgentReleased();
    },

    observe(event) {
      if (event.type === 'tool_start') {
        recorder.start(event);
        if (event.effect === 'any') void history?.checkpoint(FRESH_SCAN_MS);
      } else if (event.type === 'tool_end' && recorder.end(event)) {
        void history?.checkpoint();
      }
    },

    async finish() {
      await restored;
      recorder.endAll();
      const found = { modified: new Set([...recorder.written].map(underTaskFolder)), maybe: new Set<string>() };
      if (history && recorder.runs.length > 0) await measure(history, found).catch(warn);
      if ((history || found.modified.size > 0) && !existsSync(folder)) warn(`the task's folder ${folder} is gone.`);
      const toRelative = (paths: string[]) => paths.map((path) => relative(folder, path)).sort();
      return {
        modified: toRelative([...found.modified]),
        maybe: toRelative([...found.maybe].filter((path) => !found.modified.has(path))),
        warnings,
      };
    },

    runs: () => recorder.runs,
    wasWritten: (file) => recorder.written.has(resolve(folder, file)),

    async unverifiable(paths) {
      if (recorder.runs.length === 0) return [];
      const found: string[] = [];
      for (const named of paths.slice(0, MAX_PATHS_LOOKED_UP)) {
        const path = resolve(realFolder(), relative(folder, underTaskFolder(resolve(folder, named))));
        const isOlder = (statOf(path)?.ctimeMs ?? Date.now()) < firstRunStart() - FILE_CLOCK_LAG_MS;
        if (!isOlder && (await history?.wouldMiss(path))) found.push(named);
      }
      return found;
    },
  };
}
