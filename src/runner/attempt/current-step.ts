import type { AgentEvent } from '../../core/events.ts';
import { isRecord, type Json } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import type { Phase } from '../../core/views.ts';

const STEP_LENGTH = 120;

/** What a task is doing right now, in the words of `errand ps`. */
export class CurrentStep {
  readonly #openTools = new Map<string, string>();
  readonly #redact: (text: string) => string;
  phase: Phase = 'starting';
  step: string | null = null;

  constructor(redact: (text: string) => string) {
    this.#redact = redact;
  }

  set(phase: Phase, step: string | null = null): void {
    if (this.phase === 'ending') return;
    this.phase = phase;
    this.step = step && oneLine(this.#redact(step), STEP_LENGTH);
  }

  /** A turn begins. */
  reset(): void {
    this.#openTools.clear();
    this.set('thinking');
  }

  observe(event: AgentEvent): void {
    switch (event.type) {
      case 'tool_start':
        this.#openTools.set(event.id, describeCall(event.name, event.input));
        this.#showTools();
        break;
      case 'tool_end':
        this.#openTools.delete(event.id);
        this.#showTools();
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
        if (this.phase === 'backoff') this.#showTools();
    }
  }

  #showTools(): void {
    const latest = [...this.#openTools.values()].at(-1);
    this.set(latest ? 'tool' : 'thinking', latest);
  }
}

/** A tool's first text argument is nearly always the one that matters: its command, path or address. */
function describeCall(name: string, input: Json): string {
  const subject = (isRecord(input) ? Object.values(input) : [input]).find((value) => typeof value === 'string');
  return subject ? `${name}: ${subject}` : name;
}
