import type { AgentEvent } from './events.ts';
import type { Ending } from './outcome.ts';
import type { OpenCommands } from './processes.ts';
import type { Settings } from './settings.ts';
import { commandOf, startsJob, waitsForJobs } from './shell-command.ts';
import { formatDuration, oneLine } from './text.ts';

export type WatchdogLimits = Pick<Settings, 'inactivity' | 'tool_inactivity' | 'ceiling' | 'startup'>;

/** What the probes measure while a task is silent. Only a rise between two readings means anything. */
export interface ProbeReading {
  transcriptSize?: number;
  toolCpuMs?: number;
}

interface OpenTool {
  name: string;
  command: string | undefined;
  isJob: boolean;
  /** In the unit of a process's start time. */
  since: number;
}

const LONGEST_QUOTED_COMMAND = 200;
export const BUSY_SHARE_OF_CORE = 0.01;
/**
 * An opaque agent reports no tool calls, so all of its child processes count as tools. One of them may be the real agent
 * behind a wrapper script, which uses a little CPU even while it is stuck.
 */
const OPAQUE_BUSY_SHARE_OF_CORE = 0.05;
/** The first reading waits this long, so that what the last event wrote to the transcript is not taken for new work. */
const FIRST_READING_MS = 600;
const READINGS_PER_WINDOW = 8;
const LONGEST_READING_GAP_MS = 15_000;

/**
 * Decides whether one task is alive. Every `now` is in milliseconds of the task's own running time, which stands
 * still while it is queued or the machine sleeps.
 */
export class Watchdog {
  readonly #limits: WatchdogLimits;
  readonly #who: string;
  readonly #startTimeNow: () => number;
  readonly #openTools = new Map<string, OpenTool>();
  #ready = false;
  #opaque = false;
  #compacting = false;
  #waits = 0;
  #pausedMs = 0;
  #lastRetry: string | undefined;
  #mirroredWindow: number | undefined;
  #reading: (ProbeReading & { at: number }) | undefined;

  /** Rises with every sign of life. */
  progress = 0;
  lastSign = 'its launch';
  lastSignAt: number;

  /** `startTimeNow` reads the clock by which the system says when a process started. */
  constructor(limits: WatchdogLimits, who: string, now: number, startTimeNow = () => 0) {
    this.#startTimeNow = startTimeNow;
    this.#limits = limits;
    this.#who = who;
    this.lastSignAt = now;
  }

  /** The handshake begins, under the `startup` bound. An `opaque` agent reports no tool calls. */
  launch(now: number, opaque = false): void {
    this.#opaque = opaque;
    this.#ready = false;
    this.#sign('its launch', now);
  }

  /** A turn or a check begins. Tool calls that the previous turn left open no longer count. */
  begin(what: string, now: number): void {
    this.#ready = true;
    this.#compacting = false;
    this.#openTools.clear();
    this.#sign(what, now);
  }

  observe(event: AgentEvent, now: number): void {
    if (event.type === 'backoff') this.#pausedMs += event.ms;
    if (event.type === 'retry') this.#lastRetry = event.text;
    if (event.type === 'compaction') this.#compacting = event.state === 'started';
    if (event.type === 'tool_start') {
      const tool = { name: event.name, command: commandOf(event), isJob: startsJob(event) };
      this.#openTools.set(event.id, { ...tool, since: this.#startTimeNow() });
    }
    const sign = signOf(event, this.#openTools);
    if (event.type === 'tool_end') this.#openTools.delete(event.id);
    if (sign) this.#sign(sign, now);
  }

  /** The task begins or ends a wait for tasks of its own, which have their own watchdogs. */
  waiting(change: 1 | -1, now: number): void {
    this.#waits += change;
    this.#sign(change > 0 ? 'a wait for another task' : 'the end of a wait', now);
  }

  /** For a remote task, which the worker's watchdog judges. This watchdog then only shows what the worker's has seen. */
  mirror(seen: { lastSign: string; quietMs: number; windowMs: number }, now: number): void {
    this.#mirroredWindow = seen.windowMs;
    this.#sign(seen.lastSign, now - seen.quietMs);
  }

  get isWaiting(): boolean {
    return this.#waits > 0;
  }

  /** Whether the CPU time of the task's tools is worth reading. */
  get toolMayRun(): boolean {
    return this.#opaque || this.#hasOpenTool;
  }

  /**
   * The commands whose CPU time alone is a sign of life. Undefined while the agent may be waiting for its background
   * jobs, as it may in any call that is not a shell command.
   */
  get openCommands(): OpenCommands | undefined {
    const tools = [...this.#openTools.values()].filter(({ isJob }) => !isJob);
    if (tools.length === 0 || tools.some(({ command }) => command === undefined || waitsForJobs(command)))
      return undefined;
    return { since: Math.min(...tools.map(({ since }) => since)), count: tools.length };
  }

  get #hasOpenTool(): boolean {
    return this.#openTools.size > 0;
  }

  /** The silence that would end the task now. */
  get window(): number {
    if (this.#mirroredWindow !== undefined) return this.#mirroredWindow;
    const { startup, inactivity, tool_inactivity } = this.#limits;
    if (!this.#ready) return startup;
    if (this.#compacting) return Math.max(tool_inactivity, startup);
    return (this.#hasOpenTool ? tool_inactivity : inactivity) + this.#pausedMs;
  }

  /**
   * Gives the task's ending if it has timed out. `probe` means that the caller must measure the task's transcript and CPU
   * time, pass them to `read`, and ask again. A task is never ended for silence without such a reading.
   */
  check(now: number): Ending | 'probe' | undefined {
    if (this.#mirroredWindow !== undefined) return undefined;
    if (this.isWaiting) this.#sign('a wait for another task', now);
    const quiet = now - this.lastSignAt;
    if (now >= this.#limits.ceiling) return this.#atCeiling(quiet);
    const window = this.window;
    if (!this.#ready) return quiet >= window ? this.#neverReady() : undefined;
    if (!this.#reading) return quiet >= Math.min(FIRST_READING_MS, window / 4) ? 'probe' : undefined;
    if (this.#reading.at - this.lastSignAt >= window) return this.#silent();
    const gap = Math.min(window / READINGS_PER_WINDOW, LONGEST_READING_GAP_MS);
    return quiet >= window || now - this.#reading.at >= gap ? 'probe' : undefined;
  }

  read(reading: ProbeReading, now: number): void {
    const before = this.#reading;
    if (before) {
      const cpuMs = (reading.toolCpuMs ?? 0) - (before.toolCpuMs ?? Number.POSITIVE_INFINITY);
      const grew = (reading.transcriptSize ?? 0) > (before.transcriptSize ?? Number.POSITIVE_INFINITY);
      const busyMs = (now - before.at) * (this.#hasOpenTool ? BUSY_SHARE_OF_CORE : OPAQUE_BUSY_SHARE_OF_CORE);
      if (grew) this.#sign('growth of its transcript', now);
      else if (cpuMs > busyMs) this.#sign(`CPU use by ${this.#toolNames() || 'its child processes'}`, now);
    }
    this.#reading = { ...reading, at: now };
  }

  #sign(what: string, now: number): void {
    this.progress++;
    this.lastSign = what;
    this.lastSignAt = now;
    this.#pausedMs = 0;
    this.#lastRetry = undefined;
    this.#reading = undefined;
  }

  #toolNames(): string {
    return [...new Set([...this.#openTools.values()].map(({ name }) => name))].join(', ');
  }

  #silent(): Ending {
    const command = [...this.#openTools.values()].findLast((tool) => tool.command)?.command;
    const quoted = command ? ` \`${oneLine(command, LONGEST_QUOTED_COMMAND)}\`` : '';
    const during = this.#hasOpenTool ? ` while its tool ${this.#toolNames()} was running${quoted}` : '';
    const retries = this.#lastRetry ? `; since then only retry notices (${this.#lastRetry})` : '';
    const seen = `last seen: ${this.lastSign}, ${formatDuration(this.lastSignAt)} into the task`;
    return {
      reason: 'inactivity',
      error: `no sign of life from ${this.#who} for ${formatDuration(this.window)}${during}; ${seen}${retries}`,
    };
  }

  #atCeiling(quiet: number): Ending {
    const ceiling = formatDuration(this.#limits.ceiling);
    const seen = `last seen: ${this.lastSign}, ${formatDuration(quiet)} before`;
    return { reason: 'ceiling_active', error: `${this.#who} was still at work at its ceiling of ${ceiling}; ${seen}` };
  }

  #neverReady(): Ending {
    const startup = formatDuration(this.#limits.startup);
    return { reason: 'launch_error', error: `${this.#who} was not ready within ${startup} (the setting \`startup\`)` };
  }
}

function signOf(event: AgentEvent, openTools: Map<string, OpenTool>): string | undefined {
  switch (event.type) {
    case 'text':
    case 'reasoning':
      return event.type;
    case 'working':
      return event.what;
    case 'message_end':
      return 'a finished message';
    case 'tool_start':
      return `the start of ${event.name}`;
    case 'tool_output':
      return `output of ${openTools.get(event.id)?.name ?? 'a tool'}`;
    case 'tool_end':
      return `the result of ${openTools.get(event.id)?.name ?? 'a tool'}`;
    case 'compaction':
      return event.state === 'started' ? 'the start of a compaction' : 'the end of a compaction';
    default:
      return undefined;
  }
}
