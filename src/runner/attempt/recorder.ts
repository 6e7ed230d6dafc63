import { type AttemptState, type FinalEffect, isDecided } from '../../core/attempt/state.ts';
import type { AgentEvent, LogEvent } from '../../core/events.ts';
import { isRecord, type Json } from '../../core/json.ts';
import { agentOf, hasFallback, type TaskRecord } from '../../core/record.ts';
import { needsOfAgent } from '../../core/scheduling.ts';
import { withSign } from '../../core/signs.ts';
import type { TaskSpec } from '../../core/task.ts';
import { oneLine } from '../../core/text.ts';
import { tryLabel } from '../../core/tries.ts';
import type { Phase } from '../../core/views.ts';
import type { Database } from '../../store/database.ts';
import { appendEvents } from '../../store/events.ts';
import { exhaustQuota } from '../../store/quotas.ts';
import type { Store } from '../../store/store.ts';
import { queueEntryOf, saveRecord, type TaskRow } from '../../store/tasks.ts';
import { type Activity, endTask, isCurrent, requeueTask, saveActivity } from '../../store/transitions.ts';
import { forgetTry } from '../../store/tries.ts';
import type { WriteOptions } from '../../store/write-queue.ts';
import type { WatchdogMonitor } from './monitors.ts';
import { TranscriptBuffer } from './transcript.ts';

interface RecorderOptions {
  store: Store;
  task: TaskRow;
  monitor: WatchdogMonitor;
  state(): AttemptState;
  /** What to show as the task's step while one of its calls waits for a person. */
  approvalStep(): string | undefined;
  /** Called when a write shows that the task is no longer this attempt's, so that its agent must do nothing more. */
  onReplaced(): void;
}

/** The fields of the record that come from the clock, and are added as it is saved. */
type Timing = Pick<TaskRecord, 'activeMs' | 'signs'>;

const SAVE_EVERY_MS = 200;
const LONGEST_STEP = 120;

/**
 * Writes one attempt to the store: its transcript, its current step, its record and at last its outcome. The writes
 * keep their order, and none has any effect once a later attempt has taken the task over.
 */
export class AttemptRecorder {
  readonly #options: RecorderOptions;
  readonly #transcript: TranscriptBuffer;
  readonly currentStep: CurrentStep;
  #signs: TaskRecord['signs'];
  #savedProgress = -1;
  #savedAt = Number.NEGATIVE_INFINITY;
  #hasUnsavedEvents = false;
  #isSaving = false;

  constructor(options: RecorderOptions) {
    const { redactor } = options.store.db;
    this.#options = options;
    this.#transcript = new TranscriptBuffer(redactor);
    this.currentStep = new CurrentStep((text) => redactor.text(text));
    this.#signs = options.state().record.signs;
  }

  /** Adds an event of the agent's to the transcript, and lets it set the current step. */
  observe(event: AgentEvent): void {
    this.transcribe(event);
    this.currentStep.observe(event);
  }

  transcribe(event: AgentEvent): void {
    this.#hasUnsavedEvents = true;
    this.#transcript.observe(event);
  }

  /** Adds one of errand's own events to the transcript. */
  log(event: LogEvent): void {
    this.#hasUnsavedEvents = true;
    this.#transcript.add(event);
  }

  /** Saves what has changed. The more tasks are running, the less often each saves, so that the total stays bounded. */
  tick(runningTasks: number): void {
    const { monitor } = this.#options;
    const hasChanged = this.#hasUnsavedEvents || monitor.watchdog.progress !== this.#savedProgress;
    if (this.#isSaving || !hasChanged) return;
    if (performance.now() - this.#savedAt < Math.max(SAVE_EVERY_MS, runningTasks)) return;
    this.#isSaving = true;
    void this.save().then(() => {
      this.#isSaving = false;
    });
  }

  /** Saves the record and the transcript so far. */
  async save(): Promise<void> {
    const { store, task, state } = this.#options;
    const saveState = (timing: Timing) => {
      const { record } = state();
      // This is one write with the new try's record, so that no crash can leave that with the old conversation.
      if (record.isDiscarding) forgetTry(store.db, task);
      // A text that is still streaming may end in the first half of a secret, which could not be recognised later.
      const heldBack = record.answered ? 0 : store.db.redactor.undecided(record.text);
      const text = heldBack > 0 ? record.text.slice(0, -heldBack) : record.text;
      saveRecord(store.db, task, { ...record, ...timing, text });
    };
    // The last try's files are deleted next, so not even a power cut may bring back a record that names them.
    await this.#writeWithProgress(false, saveState, { durable: state().record.isDiscarding });
  }

  /** The attempt's last write. Gives the task's row if the task went back to the queue. */
  finish(effect: FinalEffect): Promise<TaskRow | undefined> {
    const { store, task, state } = this.#options;
    const { nextTry, evidence } = effect.record;
    if (effect.type === 'requeue' && nextTry) {
      const { reason, error } = nextTry.after;
      const cause = reason === 'completed' ? `with ${evidence}` : `as ${reason}${error ? `: ${error}` : ''}`;
      this.log({ type: 'warning', text: `Another try follows, because this one ended ${cause}` });
    }
    const conclude = (timing: Timing) => {
      const record = { ...effect.record, ...timing };
      return storeFinalEffect(store.db, task, state().spec, { ...effect, record }, Date.now());
    };
    return this.#writeWithProgress(true, conclude, { durable: true, notify: true });
  }

  /** Gives `undefined`, with nothing written, once the task is no longer this attempt's. */
  async write<T>(change: () => T, options?: WriteOptions): Promise<T | undefined> {
    const { store, task, onReplaced } = this.#options;
    const ifStillCurrent = () => (isCurrent(store.db, task) ? { result: change() } : undefined);
    const written = await store.write(ifStillCurrent, { ...options, retryForever: true });
    if (!written) onReplaced();
    return written?.result;
  }

  #writeWithProgress<T>(isLast: boolean, change: (timing: Timing) => T, options?: WriteOptions) {
    const { store, task, monitor, state } = this.#options;
    const events = this.#transcript.take(isLast);
    const activeMs = monitor.now();
    const activity = this.#activity(activeMs);
    const signs = withSign(this.#signs, activity.lastSignAt - task.created_at);
    this.#signs = signs;
    this.#savedAt = performance.now();
    this.#savedProgress = monitor.watchdog.progress;
    this.#hasUnsavedEvents = false;
    return this.write(() => {
      appendEvents(store.db, task, events);
      saveActivity(store.db, task, activity, state().record);
      return change({ activeMs, signs });
    }, options);
  }

  #activity(activeMs: number): Activity {
    const state = this.#options.state();
    const { watchdog } = this.#options.monitor;
    return {
      agent: agentOf(state.spec, state.record).name,
      ...this.#phaseAndStep(),
      lastSign: watchdog.lastSign,
      lastSignAt: Date.now() - (activeMs - watchdog.lastSignAt),
      windowMs: watchdog.window,
    };
  }

  #phaseAndStep(): Pick<Activity, 'phase' | 'step'> {
    const { store, monitor, state, approvalStep } = this.#options;
    const asking = approvalStep();
    if (asking) return { phase: 'approval', step: oneLine(store.db.redactor.text(asking), LONGEST_STEP) };
    const { phase, step } = isDecided(state()) ? { phase: 'ending' as const, step: null } : this.currentStep;
    const shownPhase = monitor.watchdog.isWaiting ? 'waiting' : phase;
    const label = tryLabel(state().spec, state().record);
    return { phase: shownPhase, step: label ? `${label}: ${step ?? shownPhase}` : step };
  }
}

/** Stores the task's outcome, or puts the task back in the queue and gives its row. Call it inside a write. */
export function storeFinalEffect(db: Database, task: TaskRow, spec: TaskSpec, effect: FinalEffect, now: number) {
  const { record } = effect;
  if (effect.type === 'store_outcome') return void endTask(db, task, effect.ending, record, now);
  if (effect.exhausted) exhaustQuota(db, effect.exhausted.quota, effect.exhausted.resetsAt);
  const { id: _id, parentId: _parentId, ...needs } = queueEntryOf(task);
  const next = record.nextTry ?? record;
  const agentNeeds = needsOfAgent(agentOf(spec, next), hasFallback(spec, next), spec.settings.max_processes);
  return requeueTask(db, task, { ...needs, ...agentNeeds }, record);
}

/** What a task is doing right now, in the words of `errand ps`. */
class CurrentStep {
  readonly #openTools = new Map<string, string>();
  readonly #redact: (text: string) => string;
  phase: Phase = 'starting';
  step: string | null = null;

  constructor(redact: (text: string) => string) {
    this.#redact = redact;
  }

  set(phase: Phase, step: string | null = null): void {
    this.phase = phase;
    this.step = step && oneLine(this.#redact(step), LONGEST_STEP);
  }

  beginTurn(): void {
    this.#openTools.clear();
    this.set('thinking');
  }

  observe(event: AgentEvent): void {
    switch (event.type) {
      case 'tool_start':
        this.#openTools.set(event.id, describeToolCall(event.name, event.input));
        this.#showLatestTool();
        break;
      case 'tool_end':
        this.#openTools.delete(event.id);
        this.#showLatestTool();
        break;
      case 'backoff':
        this.set('backoff', event.text);
        break;
      case 'compaction':
        this.set(event.state === 'started' ? 'compacting' : 'thinking');
        break;
      case 'text':
      case 'reasoning':
      case 'working':
        if (this.phase === 'backoff') this.#showLatestTool();
    }
  }

  #showLatestTool(): void {
    const latest = [...this.#openTools.values()].at(-1);
    this.set(latest ? 'tool' : 'thinking', latest);
  }
}

/** A tool's first text argument is nearly always the one that matters: its command, path or address. */
function describeToolCall(name: string, input: Json): string {
  const subject = (isRecord(input) ? Object.values(input) : [input]).find((value) => typeof value === 'string');
  return subject ? `${name}: ${subject}` : name;
}
