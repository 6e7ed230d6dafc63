import type { AgentEvent, LogEvent } from '../../core/events.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { Agent } from '../../core/settings.ts';
import { withSign } from '../../core/signs.ts';
import { appendEvents } from '../../store/events.ts';
import type { Store } from '../../store/store.ts';
import { saveRecord, type TaskRow } from '../../store/task-rows.ts';
import { isCurrent, saveActivity } from '../../store/transitions.ts';
import type { WriteOptions } from '../../store/writer.ts';
import { CurrentStep } from './current-step.ts';
import type { Guard } from './guard.ts';
import { Tally } from './tally.ts';
import { Transcript } from './transcript.ts';

interface Recorded {
  store: Store;
  task: TaskRow;
  record: TaskRecord;
  agent: Agent;
  guard: Guard;
  /** The task is no longer this attempt's, so its agent must do nothing more. */
  superseded(): void;
}

const SAVE_EVERY_MS = 200;

/** Everything that one attempt writes to the store. Each write is fenced, and follows those before it. */
export class Recorder {
  readonly #of: Recorded;
  readonly #transcript: Transcript;
  readonly tally: Tally;
  readonly current: CurrentStep;
  #savedProgress = -1;
  #savedAt = Number.NEGATIVE_INFINITY;
  #changed = false;
  #saving = false;

  constructor(of: Recorded) {
    const { redactor } = of.store.db;
    this.#of = of;
    this.#transcript = new Transcript(redactor);
    this.tally = new Tally(of.record);
    this.current = new CurrentStep((text) => redactor.text(text));
  }

  observe(event: AgentEvent): void {
    this.transcribe(event);
    this.current.observe(event);
    this.tally.observe(event);
  }

  transcribe(event: AgentEvent): void {
    this.#changed = true;
    this.#transcript.observe(event);
  }

  log(event: LogEvent): void {
    this.#changed = true;
    this.#transcript.add(event);
  }

  /** Saves what has changed, now and then: less often the more tasks there are, so that the total stays bounded. */
  tick(runningTasks: number): void {
    const { guard } = this.#of;
    if (this.#saving || (!this.#changed && guard.watchdog.progress === this.#savedProgress)) return;
    if (guard.now() - this.#savedAt < Math.max(SAVE_EVERY_MS, runningTasks)) return;
    this.#saving = true;
    void this.save().then(() => {
      this.#saving = false;
    });
  }

  /** Saves the record and the transcript so far. */
  async save(): Promise<void> {
    const { store, task, record } = this.#of;
    const { db } = store;
    await this.#withProgress(false, () => {
      const unsafe = record.answered ? 0 : db.redactor.undecided(record.text);
      saveRecord(db, task, unsafe > 0 ? { ...record, text: record.text.slice(0, -unsafe) } : record);
    });
  }

  /** The attempt's last write. `conclude` stores the record. */
  finish<T>(conclude: () => T): Promise<T | undefined> {
    return this.#withProgress(true, conclude, { durable: true, notify: true });
  }

  /** Gives `undefined`, with nothing written, once another attempt holds the task. */
  async write<T>(change: () => T, options?: WriteOptions): Promise<T | undefined> {
    const { store, task, superseded } = this.#of;
    const fenced = () => (isCurrent(store.db, task) ? { result: change() } : undefined);
    const written = await store.write(fenced, { ...options, patient: true });
    if (!written) superseded();
    return written?.result;
  }

  #withProgress<T>(last: boolean, change: () => T, options?: WriteOptions): Promise<T | undefined> {
    const { store, task, record, agent, guard } = this.#of;
    const { watchdog } = guard;
    const events = this.#transcript.take(last);
    record.activeMs = guard.now();
    this.#savedAt = record.activeMs;
    this.#savedProgress = watchdog.progress;
    this.#changed = false;
    const activity = {
      agent: agent.name,
      phase: watchdog.isWaiting ? ('waiting' as const) : this.current.phase,
      step: this.current.step,
      lastSign: watchdog.lastSign,
      lastSignAt: Date.now() - (record.activeMs - watchdog.lastSignAt),
      windowMs: watchdog.window,
    };
    record.signs = withSign(record.signs, activity.lastSignAt - task.created_at);
    return this.write(() => {
      appendEvents(store.db, task, events);
      saveActivity(store.db, task, activity, record);
      return change();
    }, options);
  }
}
