import { basename, relative, resolve } from 'node:path';
import type { AgentEvent } from '../../core/events.ts';
import type { Json } from '../../core/json.ts';
import { isWithin } from '../../core/paths.ts';
import type { ToolActivity, ToolActivityStore } from '../../core/tool-activity.ts';

// Decides whether a task made a change to a file, from the times at which its own tools and other tasks' tools ran.

type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

/** One run of a tool of the task that can change any file (effect `any`), such as a shell command. */
export interface ToolRun extends ToolActivity {
  /** The earliest moment at which the tool may have started, since an agent program can report a start late. */
  earliest?: number;
}

interface TimedChange {
  path: string;
  from: number;
  to: number;
}

/** The task certainly made the change, may have made it, or did not make it. */
export type Attribution = 'modified' | 'maybe' | 'other';

const MAX_INPUT_LENGTH = 4000;
/** errand assumes that an agent program reports the start of a tool at most this late. */
const REPORT_DELAY_MS = 2000;

/** If a run seems shorter than this, the tool had already finished when its start was reported. */
const REPORTED_AT_ONCE_MS = 5;
const STARTS_BACKGROUND_WORK = /(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown|run_in_background)\b/;

/** Records what one task's tools did and when, in memory and in the store, where other tasks and recovery read it. */
export class ToolActivityRecorder {
  readonly written = new Set<string>();
  readonly runs: ToolRun[] = [];
  readonly #owner: Pick<ToolActivity, 'taskId' | 'folder'>;
  readonly #store: ToolActivityStore;
  readonly #openRuns = new Map<string, ToolRun>();
  readonly #openWrites = new Map<string, number>();
  #releasedAt = 0;

  constructor(owner: Pick<ToolActivity, 'taskId' | 'folder'>, store: ToolActivityStore) {
    this.#owner = owner;
    this.#store = store;
  }

  /**
   * Agents report some tools late, so a tool may have started before its report. Call this when the agent has just been
   * waiting for errand: no tool that it reports from now on can have started before this moment.
   */
  markAgentReleased(): void {
    this.#releasedAt = Date.now();
    for (const run of this.#openRuns.values()) run.earliest = run.from;
  }

  start({ id, effect, input }: EventOf<'tool_start'>): void {
    if (effect === 'paths') this.#openWrites.set(id, Date.now());
    if (effect !== 'any' || this.#openRuns.has(id)) return;
    // The store identifies a record by its start time, so tools that start together are given different times.
    const from = Math.max(Date.now(), (this.runs.at(-1)?.from ?? 0) + 1);
    const activity = { ...this.#owner, path: null, from, to: null, input: textOf(input).slice(0, MAX_INPUT_LENGTH) };
    const run = { ...activity, earliest: Math.max(from - REPORT_DELAY_MS, this.#releasedAt) };
    this.runs.push(run);
    this.#openRuns.set(id, run);
    this.#store.save(activity);
  }

  /** Returns true if the tool was of the kind that can change any file. */
  end({ id, failed, paths = [] }: EventOf<'tool_end'>): boolean {
    const to = Date.now();
    const from = this.#openWrites.get(id) ?? to;
    this.#openWrites.delete(id);
    for (const path of failed ? [] : paths.map((named) => resolve(this.#owner.folder, named))) {
      this.written.add(path);
      this.#store.save({ ...this.#owner, path, from, to });
    }
    const run = this.#openRuns.get(id);
    if (run) this.#close(run);
    return this.#openRuns.delete(id);
  }

  endAll(): void {
    for (const run of this.runs) if (run.to === null) this.#close(run);
    this.#openRuns.clear();
  }

  /** Loads the task's activity from before a crash. Recovery has ended any tool that was running then. */
  async restore(): Promise<void> {
    const startedAt = Date.now();
    for (const activity of await this.#store.near(this.#owner.folder, 0)) {
      if (activity.taskId !== this.#owner.taskId || activity.from > startedAt) continue;
      if (activity.path !== null) this.written.add(activity.path);
      else if (!this.runs.some(({ from }) => from === activity.from)) this.#adopt(activity);
    }
  }

  #adopt(activity: ToolActivity): void {
    const run = { ...activity, earliest: activity.from - REPORT_DELAY_MS };
    this.runs.unshift(run);
    if (run.to === null) this.#close(run);
  }

  #close(run: ToolRun): void {
    run.to = Math.max(run.from, Date.now());
    const { earliest: _, ...activity } = run;
    this.#store.save(activity);
  }
}

/** A tool's input as plain text: its strings without JSON's escapes, and the names of its flags that are true. */
function textOf(input: Json | undefined): string {
  if (typeof input === 'string') return input.slice(0, MAX_INPUT_LENGTH);
  if (input === null || typeof input !== 'object') return '';
  return Object.entries(input)
    .map(([name, value]) => (value === true ? name : textOf(value)))
    .join(' ');
}

/**
 * Decides who made a change, given the task's own tool runs and the activity of all other tasks. No person edits a
 * task's worktree, so in a worktree a change just before a command was reported counts as that command's.
 */
export function attributeChange(
  change: TimedChange,
  own: ToolRun[],
  others: ToolActivity[],
  inWorktree = false,
): Attribution {
  const assumedStart = (run: ToolRun) => (inWorktree ? (run.earliest ?? run.from) : startOf(run));
  const during = own.filter((run) => overlaps(change, assumedStart(run), run.to));
  const candidates = during.length > 0 ? during : own.filter((run) => mayHaveBeenActive(run, change));
  if (candidates.length === 0) return 'other';

  const concurrent = others.filter(({ from, to }) => overlaps(change, from, to));
  if (concurrent.some(({ path }) => path === change.path)) return 'other';

  const isNamed = candidates.some((run) => mentionsFile(run, change.path));
  const otherCommands = concurrent.filter(
    ({ path, folder, input }) => path === null && (isWithin(folder, change.path) || input?.includes(change.path)),
  );
  if (otherCommands.some((command) => mentionsFile(command, change.path))) return isNamed ? 'maybe' : 'other';
  const ranAlone = during.length > 0 && otherCommands.length === 0;
  return isNamed || ranAlone ? 'modified' : 'maybe';
}

function overlaps(change: TimedChange, from: number, to: number | null): boolean {
  return change.to >= from && change.from <= (to ?? Number.POSITIVE_INFINITY);
}

function startOf({ from, to, earliest = from }: ToolRun): number {
  return to !== null && to - from < REPORTED_AT_ONCE_MS ? earliest : from;
}

/**
 * Whether the tool may have made the change outside its reported time: just before, or in the background afterwards.
 */
function mayHaveBeenActive(run: ToolRun, change: TimedChange): boolean {
  const end = STARTS_BACKGROUND_WORK.test(run.input ?? '') ? null : run.to;
  return overlaps(change, run.earliest ?? run.from, end);
}

/**
 * Whether a tool's input names the file.
 * `src/a.txt` is named by `cd src; rm a.txt`, but not by `rm data.txt` or `rm docs/a.txt`.
 */
function mentionsFile({ input = '', folder }: ToolActivity, path: string): boolean {
  if (!input.includes(basename(path))) return false;
  const spellings = [path, relative(folder, path), basename(path)].map((spelling) =>
    spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'),
  );
  const pattern = `(?<![\\p{L}\\p{N}_./-])(\\./)?(${spellings.join('|')})(?![\\p{L}\\p{N}_/-]|\\.\\w)`;
  return new RegExp(pattern, 'u').test(input);
}
