import { basename, relative, resolve } from 'node:path';
import type { AgentEvent } from '../../core/events.ts';
import type { Json } from '../../core/json.ts';
import { isWithin } from '../../core/paths.ts';
import type { ToolActivity, ToolActivityStore } from '../../core/tool-activity.ts';

type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

const MAX_INPUT_LENGTH = 4000;
/** How late an agent program's report of a tool's start is taken to be, at most. */
const REPORT_DELAY_MS = 2000;

/** What one task's tools did and when. It leaves the same as footprints, for other tasks and for recovery. */
export class ToolActivityRecorder {
  readonly written = new Set<string>();
  readonly runs: ToolRun[] = [];
  readonly #owner: Pick<ToolActivity, 'taskId' | 'folder'>;
  readonly #footprints: ToolActivityStore;
  readonly #openRuns = new Map<string, ToolRun>();
  readonly #openWrites = new Map<string, number>();
  #heldUntil = 0;

  constructor(owner: Pick<ToolActivity, 'taskId' | 'folder'>, footprints: ToolActivityStore) {
    this.#owner = owner;
    this.#footprints = footprints;
  }

  /** The agent has been waiting for errand, so no tool of its own began unreported before now. */
  release(): void {
    this.#heldUntil = Date.now();
    for (const run of this.#openRuns.values()) run.earliest = run.from;
  }

  start({ id, effect, input }: EventOf<'tool_start'>): void {
    if (effect === 'paths') this.#openWrites.set(id, Date.now());
    if (effect !== 'any' || this.#openRuns.has(id)) return;
    // A footprint is known by its start, so tools that start together need different ones.
    const from = Math.max(Date.now(), (this.runs.at(-1)?.from ?? 0) + 1);
    const footprint = { ...this.#owner, path: null, from, to: null, input: textOf(input).slice(0, MAX_INPUT_LENGTH) };
    const run = { ...footprint, earliest: Math.max(from - REPORT_DELAY_MS, this.#heldUntil) };
    this.runs.push(run);
    this.#openRuns.set(id, run);
    this.#footprints.leave(footprint);
  }

  /** True if the tool could have changed anything. */
  end({ id, failed, paths = [] }: EventOf<'tool_end'>): boolean {
    const to = Date.now();
    const from = this.#openWrites.get(id) ?? to;
    this.#openWrites.delete(id);
    for (const path of failed ? [] : paths.map((named) => resolve(this.#owner.folder, named))) {
      this.written.add(path);
      this.#footprints.leave({ ...this.#owner, path, from, to });
    }
    const run = this.#openRuns.get(id);
    if (run) this.#close(run);
    return this.#openRuns.delete(id);
  }

  endAll(): void {
    for (const run of this.runs) if (run.to === null) this.#close(run);
    this.#openRuns.clear();
  }

  /** Takes up the footprints from before a crash. A tool that was running then has been ended by now. */
  async restore(): Promise<void> {
    const startedAt = Date.now();
    for (const footprint of await this.#footprints.near(this.#owner.folder, 0)) {
      if (footprint.taskId !== this.#owner.taskId || footprint.from > startedAt) continue;
      if (footprint.path !== null) this.written.add(footprint.path);
      else if (!this.runs.some(({ from }) => from === footprint.from)) this.#adopt(footprint);
    }
  }

  #adopt(footprint: ToolActivity): void {
    const run = { ...footprint, earliest: footprint.from - REPORT_DELAY_MS };
    this.runs.unshift(run);
    if (run.to === null) this.#close(run);
  }

  #close(run: ToolRun): void {
    run.to = Math.max(run.from, Date.now());
    const { earliest: _, ...footprint } = run;
    this.#footprints.leave(footprint);
  }
}

/** The input's texts without JSON's escapes, and the names of the switches that are on. */
function textOf(input: Json | undefined): string {
  if (typeof input === 'string') return input.slice(0, MAX_INPUT_LENGTH);
  if (input === null || typeof input !== 'object') return '';
  return Object.entries(input)
    .map(([name, value]) => (value === true ? name : textOf(value)))
    .join(' ');
}

/** A time in which one of the task's own tools of effect `any` ran. */
export interface ToolRun extends ToolActivity {
  /** An agent program's report of a start can arrive late: the tool may have been running since then. */
  earliest?: number;
}

interface TimedChange {
  path: string;
  from: number;
  to: number;
}

export type Attribution = 'modified' | 'maybe' | 'other';

/** A run this short was over before its start was reported. */
const REPORTED_AT_ONCE_MS = 5;
const STARTS_BACKGROUND_WORK = /(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown|run_in_background)\b/;

/**
 * Whose change this is, given the task's own tool runs and every other task's footprints. No person edits a task's
 * worktree, so there a change just before a command was reported is that command's.
 */
export function attributeChange(
  change: TimedChange,
  own: ToolRun[],
  others: ToolActivity[],
  inWorktree = false,
): Attribution {
  const during = own.filter((run) => overlaps(change, inWorktree ? (run.earliest ?? run.from) : startOf(run), run.to));
  const candidates = during.length > 0 ? during : own.filter((run) => mayHaveBeenActive(run, change));
  if (candidates.length === 0) return 'other';

  const concurrent = others.filter(({ from, to }) => overlaps(change, from, to));
  if (concurrent.some(({ path }) => path === change.path)) return 'other';

  const isNamed = candidates.some((run) => mentionsFile(run, change.path));
  const otherCommands = concurrent.filter(
    ({ path, folder, input }) => path === null && (isWithin(folder, change.path) || input?.includes(change.path)),
  );
  if (otherCommands.some((command) => mentionsFile(command, change.path))) return isNamed ? 'maybe' : 'other';
  return isNamed || (during.length > 0 && otherCommands.length === 0) ? 'modified' : 'maybe';
}

function overlaps(change: TimedChange, from: number, to: number | null): boolean {
  return change.to >= from && change.from <= (to ?? Number.POSITIVE_INFINITY);
}

function startOf({ from, to, earliest = from }: ToolRun): number {
  return to !== null && to - from < REPORTED_AT_ONCE_MS ? earliest : from;
}

/** Whether the tool may have been at work outside its reported time: just before it, or in the background after it. */
function mayHaveBeenActive(run: ToolRun, change: TimedChange): boolean {
  return overlaps(change, run.earliest ?? run.from, STARTS_BACKGROUND_WORK.test(run.input ?? '') ? null : run.to);
}

/** `a.txt` is named by `cd src; rm a.txt`, but not by `rm data.txt` or `rm docs/a.txt` when it lies in `src`. */
function mentionsFile({ input = '', folder }: ToolActivity, path: string): boolean {
  if (!input.includes(basename(path))) return false;
  const spellings = [path, relative(folder, path), basename(path)].map((spelling) =>
    spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'),
  );
  const pattern = `(?<![\\p{L}\\p{N}_./-])(\\./)?(${spellings.join('|')})(?![\\p{L}\\p{N}_/-]|\\.\\w)`;
  return new RegExp(pattern, 'u').test(input);
}
