import type { AgentEvent, LogEvent } from '../../core/events.ts';
import type { Redactor } from '../../core/secrets.ts';
import { clipMiddle } from '../../core/text.ts';
import type { TimedEvent } from '../../store/events.ts';

type StreamEvent = Extract<AgentEvent, { type: 'text' | 'reasoning' | 'tool_output' }>;

const LONGEST_ENTRY = 64_000;
const ENTRY_OVERHEAD = 100;
/** Characters for one attempt. Past this many, streamed text is dropped, and past twice as many, every entry is. */
const STREAM_ALLOWANCE = 8_000_000;

/** Collects a task's transcript between two writes to the store. It joins runs of tokens, and bounds the size. */
export class TranscriptBuffer {
  readonly #redactor: Redactor;
  readonly #entries: TimedEvent[] = [];
  /** The run of tokens that is still growing. */
  #run: { at: number; event: StreamEvent } | undefined;
  #size = 0;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  observe(event: AgentEvent): void {
    if (isStream(event)) this.#stream(event);
    else if (event.type !== 'working' && event.type !== 'session' && event.type !== 'usage') this.add(event);
  }

  add(event: LogEvent): void {
    this.#endRun();
    if (this.#size < 2 * STREAM_ALLOWANCE) this.#push(Date.now(), event);
  }

  /** Empties the buffer. Unless this is the `last` call, text that could begin a secret stays, to be redacted whole. */
  take(last: boolean): TimedEvent[] {
    const run = this.#run;
    if (run) {
      const text = this.#redactor.text(run.event.text);
      const safe = text.length - (last ? 0 : this.#redactor.undecided(text));
      if (safe > 0) this.#push(run.at, { ...run.event, text: text.slice(0, safe) });
      this.#run = safe < text.length ? { at: Date.now(), event: { ...run.event, text: text.slice(safe) } } : undefined;
    }
    return this.#entries.splice(0);
  }

  #stream(event: StreamEvent): void {
    if (this.#size >= STREAM_ALLOWANCE || event.text === '') return;
    const run = this.#run?.event;
    if (run?.type === event.type && idOf(run) === idOf(event)) run.text += event.text;
    else {
      this.#endRun();
      this.#run = { at: Date.now(), event: { ...event } };
    }
    this.#size += event.text.length;
    if (this.#size >= STREAM_ALLOWANCE) {
      this.add({ type: 'warning', text: 'This transcript is very long, so further streamed text is left out of it.' });
    }
  }

  #endRun(): void {
    if (this.#run) this.#push(this.#run.at, this.#run.event);
    this.#run = undefined;
  }

  #push(at: number, event: LogEvent): void {
    const bounded = this.#bounded(event);
    // Streamed text was counted as it came.
    this.#size += isStream(event) ? ENTRY_OVERHEAD : Math.max(ENTRY_OVERHEAD, JSON.stringify(bounded).length);
    this.#entries.push({ at, event: bounded });
  }

  #bounded(event: LogEvent): LogEvent {
    const clip = (text: string) =>
      text.length > LONGEST_ENTRY ? clipMiddle(this.#redactor.text(text), LONGEST_ENTRY) : text;
    if (event.type === 'tool_end') return { ...event, output: clip(event.output) };
    if (event.type !== 'tool_start') return 'text' in event ? { ...event, text: clip(event.text) } : event;
    const input = JSON.stringify(event.input ?? null);
    return input.length > LONGEST_ENTRY ? { ...event, input: clip(input) } : event;
  }
}

function isStream(event: AgentEvent | LogEvent): event is StreamEvent {
  return event.type === 'text' || event.type === 'reasoning' || event.type === 'tool_output';
}

function idOf(event: StreamEvent): string | undefined {
  return event.type === 'tool_output' ? event.id : undefined;
}
