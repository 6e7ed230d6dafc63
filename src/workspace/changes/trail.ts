import { resolve } from 'node:path';
import type { AgentEvent } from '../../core/events.ts';
import type { Footprint, Footprints } from '../../core/footprints.ts';
import type { Json } from '../../core/json.ts';
import type { ToolRun } from './attribute.ts';

type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

const INPUT_KEPT = 4000;
/** How late an agent program's report of a tool's start is taken to be, at most. */
const REPORT_DELAY_MS = 2000;

/** What one task's tools did and when. It leaves the same as footprints, for other tasks and for recovery. */
export class Trail {
  readonly written = new Set<string>();
  readonly runs: ToolRun[] = [];
  readonly #owner: Pick<Footprint, 'taskId' | 'folder'>;
  readonly #footprints: Footprints;
  readonly #openRuns = new Map<string, ToolRun>();
  readonly #openWrites = new Map<string, number>();
  #heldUntil = 0;

  constructor(owner: Pick<Footprint, 'taskId' | 'folder'>, footprints: Footprints) {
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
    const footprint = { ...this.#owner, path: null, from, to: null, input: textOf(input).slice(0, INPUT_KEPT) };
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

  #adopt(footprint: Footprint): void {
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
  if (typeof input === 'string') return input.slice(0, INPUT_KEPT);
  if (input === null || typeof input !== 'object') return '';
  return Object.entries(input)
    .map(([name, value]) => (value === true ? name : textOf(value)))
    .join(' ');
}
