import { visibleLines } from '../../core/approval.ts';
import type { LogEntry } from '../../core/events.ts';
import { safeValue } from '../../core/safe-text.ts';
import { clipMiddle, formatDuration, oneLine, shortId } from '../../core/text.ts';
import type { Paint, Style } from '../terminal.ts';
import { STATUS_LOOK, statusText } from './format.ts';

interface Passage {
  label: string;
  text: string;
  style?: Style;
  /** Consecutive passages with the same value here, such as the tokens of one message, are printed under one label. */
  stream?: string;
}

const LABEL_WIDTH = 10;
const LONGEST_TOOL_TEXT = 2000;

/** Turns log entries into text one entry at a time, so that a message can be shown while it streams. */
export class TranscriptFormatter {
  readonly #paint: Paint;
  readonly #showIds: boolean;
  #openStream: string | undefined;
  #midLine = false;
  /** The tool calls whose output was printed as it arrived. Their output is not repeated when they end. */
  readonly #streamedCalls = new Set<string>();

  constructor(paint: Paint, { showIds }: { showIds: boolean }) {
    this.#paint = paint;
    this.#showIds = showIds;
  }

  add(unsafe: LogEntry): string {
    // `safeValue` drops escape sequences, and with them any part of a call that is written inside one.
    const entry = safeValue(
      unsafe.type === 'approval' ? { ...unsafe, text: visibleLines(unsafe.text).join('\n') } : unsafe,
    );
    const passage = this.#passageOf(entry);
    if (!passage) return this.end();

    const stamp = [clockTime(entry.at), ...(this.#showIds ? [shortId(entry.task_id)] : [])].join(' ');
    const margin = ' '.repeat(stamp.length + 1 + LABEL_WIDTH);
    const stream = passage.stream && `${entry.task_id} ${passage.stream}`;
    if (stream && stream === this.#openStream) return this.#indent(passage.text, margin);

    const label = this.#paint(passage.style ?? 'dim', passage.label.padEnd(LABEL_WIDTH));
    const opening = `${this.end()}${this.#paint('dim', stamp)} ${label}`;
    this.#openStream = stream;
    this.#midLine = true;
    return opening + this.#indent(passage.text, margin) + (stream ? '' : this.end());
  }

  /** Returns the newline that ends an unfinished line, or an empty text if no line is unfinished. */
  end(): string {
    const rest = this.#midLine ? '\n' : '';
    this.#openStream = undefined;
    this.#midLine = false;
    return rest;
  }

  #indent(text: string, margin: string): string {
    if (text === '') return '';
    const indented = (this.#midLine ? '' : margin) + text.replace(/\n(?!\n|$)/g, `\n${margin}`);
    this.#midLine = !text.endsWith('\n');
    return indented;
  }

  #passageOf(entry: LogEntry): Passage | undefined {
    if (entry.type === 'tool_output') this.#streamedCalls.add(entry.task_id + entry.id);
    if (entry.type !== 'tool_end' || !this.#streamedCalls.delete(entry.task_id + entry.id)) return passageOf(entry);
    if (!entry.failed) return undefined;
    // The output was already printed, so only its last line is repeated, to mark the failure.
    const lastLine = entry.output.trimEnd().split('\n').at(-1) ?? '';
    return passageOf({ ...entry, output: lastLine });
  }
}

function passageOf(entry: LogEntry): Passage | undefined {
  switch (entry.type) {
    case 'queued':
      return { label: 'queued', text: '' };
    case 'started':
      return { label: 'started', text: entry.agent };
    case 'prompt':
    case 'steer':
      return { label: entry.type, text: entry.text, style: 'magenta' };
    case 'text':
      return { label: 'agent', text: entry.text, style: 'bold', stream: 'text' };
    case 'reasoning':
      return { label: 'thinking', text: entry.text, stream: 'reasoning' };
    case 'text_void':
      return { label: 'void', text: 'The text above is no part of the answer.' };
    case 'tool_start':
      return { label: 'tool', text: `${entry.name} ${oneLine(JSON.stringify(entry.input), 400)}`, style: 'cyan' };
    case 'tool_output':
      return { label: 'output', text: entry.text, stream: entry.id };
    case 'tool_end': {
      const text = clipMiddle(entry.output, LONGEST_TOOL_TEXT);
      return entry.failed ? { label: 'error', text, style: 'red' } : { label: 'result', text };
    }
    case 'approval':
      return { label: 'approval', text: [entry.state, entry.text].filter(Boolean).join(': '), style: 'magenta' };
    case 'compaction':
      return { label: 'compact', text: entry.state };
    case 'backoff':
      return { label: 'backoff', text: `${formatDuration(entry.ms)}: ${entry.text}`, style: 'yellow' };
    case 'retry':
    case 'warning':
    case 'denied':
      return { label: entry.type, text: entry.text, style: 'yellow' };
    case 'ended': {
      const text = entry.error ? `${statusText(entry)}: ${entry.error}` : statusText(entry);
      return { label: 'ended', text, style: STATUS_LOOK[entry.status].style };
    }
    default:
      return undefined;
  }
}

function clockTime(at: number): string {
  return new Date(at).toTimeString().slice(0, 8);
}
