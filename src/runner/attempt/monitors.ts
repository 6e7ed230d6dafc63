// The three things that watch a running task and can have it ended: for silence, for a loop, and for what it spends.
import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
import { costOf, priceOf } from '../../config/models.ts';
import type { Spending } from '../../core/budget.ts';
import type { AwakeTimeClock } from '../../core/clock.ts';
import type { AgentEvent } from '../../core/events.ts';
import {
  type FinishedCall,
  isComparable,
  LOOP_LIMIT,
  LoopDetector,
  wasIdle,
  wasWaiting,
} from '../../core/loop-detector.ts';
import type { Ending } from '../../core/outcome.ts';
import type { OpenCommands } from '../../core/processes.ts';
import { loopWarning } from '../../core/prompts.ts';
import type { Agent, Price, Settings } from '../../core/settings.ts';
import { commandOf } from '../../core/shell-command.ts';
import { Watchdog, type WatchdogLimits } from '../../core/watchdog.ts';
import { startTimeNow } from '../../processes/background-jobs.ts';

/** Ways to see that a task is working although its agent sends no events. */
export interface Probes {
  transcriptSize(): Promise<number> | undefined;
  toolCpuMs(commands?: OpenCommands): Promise<number>;
}

/** A probe that hangs must not keep a silent task alive. */
const PROBE_TIMEOUT_MS = 5000;

/** Gives one attempt's `Watchdog`, which is pure, the time and the probe readings that it asks for. */
export class WatchdogMonitor {
  readonly #clock: AwakeTimeClock;
  readonly #origin: number;
  readonly watchdog: Watchdog;
  #isProbing = false;

  /** `earlierMs` is the running time of the task's earlier attempts, which the ceiling counts too. */
  constructor(clock: AwakeTimeClock, limits: WatchdogLimits, agentName: string, earlierMs: number) {
    this.#clock = clock;
    this.#origin = clock.now() - earlierMs;
    this.watchdog = new Watchdog(limits, agentName, earlierMs, startTimeNow);
  }

  /** The task's running time so far, in milliseconds. */
  now(): number {
    return this.#clock.now() - this.#origin;
  }

  check(probes: Probes, end: (ending: Ending) => void): void {
    const verdict = this.watchdog.check(this.now());
    if (verdict !== 'probe') {
      if (verdict) end(verdict);
    } else if (!this.#isProbing) {
      void this.#probe(probes, end);
    }
  }

  /** The task counts as alive while `wait`, a wait for other tasks, lasts. */
  async whileWaiting<T>(wait: () => Promise<T>): Promise<T> {
    this.watchdog.waiting(1, this.now());
    try {
      return await wait();
    } finally {
      this.watchdog.waiting(-1, this.now());
    }
  }

  async #probe(probes: Probes, end: (ending: Ending) => void): Promise<void> {
    this.#isProbing = true;
    const { progress, toolMayRun, openCommands } = this.watchdog;
    // After this process has been held up, timers fire before the output that piled up meanwhile is read.
    await nextTick();
    const [transcriptSize, toolCpuMs] = await Promise.all([
      readProbe(probes.transcriptSize()),
      readProbe(toolMayRun ? probes.toolCpuMs(openCommands) : undefined),
    ]);
    if (this.watchdog.progress === progress) this.watchdog.read({ transcriptSize, toolCpuMs }, this.now());
    // This reading may be all that the watchdog needed to decide, so it does not wait for the next tick.
    this.check(probes, end);
    this.#isProbing = false;
  }
}

async function readProbe(probe: Promise<number> | undefined): Promise<number | undefined> {
  return probe && Promise.race([probe.catch(() => undefined), sleep(PROBE_TIMEOUT_MS, undefined, { ref: false })]);
}

interface LoopReactions {
  probes: Probes;
  tellAgent(text: string): void;
  /** Adds a warning to the task's outcome. */
  warn(text: string): void;
  end(ending: Ending): void;
  onToolCallFinished(): void;
}

interface OpenCall extends Omit<FinishedCall, 'result' | 'ms'> {
  name: string;
  /** The tool's name and input. */
  text: string;
  startedAt: number;
  /** Gives the CPU time that the call has used. Only a command that is a repeat is worth measuring. */
  cpuMs: (() => Promise<number>) | undefined;
}

/** Returns a listener that pairs each tool call with its result, and reacts when the same pair keeps coming. */
export function watchForLoops({
  probes,
  tellAgent,
  warn,
  end,
  onToolCallFinished,
}: LoopReactions): (event: AgentEvent) => void {
  const detector = new LoopDetector();
  const openCalls = new Map<string, OpenCall>();
  let incomparableCalls = 0;

  function count(call: OpenCall & FinishedCall, hasWaited: boolean): void {
    if (hasWaited) detector.noteWait();
    const { name, text, result } = call;
    const verdict = detector.see(isComparable(call) ? text : String(++incomparableCalls), result);
    if (verdict === 'warn') {
      tellAgent(loopWarning(name));
      warn(`it was warned for repeating one ${name} call with the same result`);
    } else if (verdict === 'end') {
      end({ reason: 'looping', error: `it made the same ${name} call ${LOOP_LIMIT} times, with the same result` });
    }
  }

  return (event) => {
    if (event.type === 'tool_start') {
      const { id, name, input, effect } = event;
      const text = name + JSON.stringify(input);
      const command = commandOf(event);
      const cpuMs = command !== undefined && detector.remembers(text) ? measureCpu(probes) : undefined;
      openCalls.set(id, { name, text, input, effect, command, cpuMs, startedAt: performance.now() });
    }
    if (event.type !== 'tool_end') return;
    const started = openCalls.get(event.id);
    if (!started) return;
    openCalls.delete(event.id);
    onToolCallFinished();
    const call = { ...started, result: event.output, ms: performance.now() - started.startedAt };
    const waiting = wasWaiting(call);
    if (waiting === 'if idle' && call.cpuMs) void call.cpuMs().then((cpuMs) => count(call, wasIdle(call, cpuMs)));
    else count(call, waiting !== false);
  };
}

/** Returns a function that gives the CPU time that tools have used from now on, without their background jobs. */
function measureCpu(probes: Probes): () => Promise<number> {
  const commands = { since: startTimeNow(), count: 0 };
  const before = readProbe(probes.toolCpuMs(commands));
  return async () => {
    const [start, end] = await Promise.all([before, readProbe(probes.toolCpuMs(commands))]);
    return start === undefined || end === undefined ? 0 : end - start;
  };
}

interface MeteredTask {
  /** The model that the agent has reported, if any. */
  model(): string | null;
  addCost(usd: number): void;
  /** Takes an amount from every budget that the task is under. */
  spend(spending: Spending): void;
}

/** Works out what a task costs. That is the agent's own figure, or until it gives one, an estimate from its tokens. */
export class CostMeter {
  readonly #task: MeteredTask;
  readonly #lookUpPrice: () => Promise<Price | undefined>;
  #price: Price | undefined;
  /** The tokens used since the agent last stated its cost, and the estimate that has been counted for them. */
  #unpriced = { input: 0, cachedInput: 0, output: 0 };
  #estimatedUsd = 0;
  /** Resolves once the model's price, if it has one, is known and the estimate is counted. */
  priceLookup: Promise<void> | undefined;

  constructor(prices: Settings['prices'], agent: Agent, task: MeteredTask) {
    this.#task = task;
    this.#lookUpPrice = () => priceOf(agent, task.model() ?? undefined, prices).catch(() => undefined);
  }

  count(usage: Extract<AgentEvent, { type: 'usage' }>): void {
    const { costUsd, input = 0, output = 0, cachedInput = 0 } = usage;
    if (usage.input !== undefined || usage.output !== undefined) {
      this.#unpriced.input += input;
      this.#unpriced.cachedInput += cachedInput;
      this.#unpriced.output += output;
      this.#task.spend({ tokens: input + output, costUsd: 0 });
      if (costUsd === undefined) this.#estimate();
    }
    if (costUsd === undefined) return;
    this.#replaceEstimate(costUsd);
    this.#unpriced = { input: 0, cachedInput: 0, output: 0 };
    this.#estimatedUsd = 0;
  }

  #estimate(): void {
    if (this.#price) this.#replaceEstimate(costOf(this.#price, this.#unpriced));
    this.priceLookup ??= this.#lookUpPrice().then((price) => {
      this.#price = price;
      this.#estimate();
    });
  }

  #replaceEstimate(costUsd: number): void {
    const added = costUsd - this.#estimatedUsd;
    this.#estimatedUsd = costUsd;
    this.#task.addCost(added);
    this.#task.spend({ tokens: 0, costUsd: added });
  }
}
