import type { LogEntry } from '../../src/core/events.ts';
import type { Json } from '../../src/core/json.ts';
import { formatDuration } from '../../src/core/text.ts';
import { capitalized, WHY_ENDED } from './format.ts';

interface Position {
  seq: number;
  at: number;
}

export interface Passage extends Position {
  type: 'text' | 'reasoning' | 'prompt' | 'steer' | 'event' | 'warning';
  text: string;
  /** More of it may come, or all of it may be withdrawn. */
  open?: boolean;
}

export interface ToolCall extends Position {
  type: 'tool';
  id: string;
  name: string;
  input: Json;
  output: string;
  end?: { at: number; failed: boolean };
}

/** One thing to read in a transcript. */
export type Block = Passage | ToolCall;

export const SUBMITTED = 'Submitted';

/** Joins streamed text, and each tool call with its output. A block that did not change stays the same object. */
export function withEntries(earlier: Block[], entries: LogEntry[]): Block[] {
  const blocks = [...earlier];
  for (const entry of entries) add(blocks, entry);
  return blocks;
}

function add(blocks: Block[], entry: LogEntry): void {
  const { seq, at } = entry;
  switch (entry.type) {
    case 'text':
    case 'reasoning': {
      const last = blocks.at(-1);
      if (last?.type === entry.type && last.open) blocks.splice(-1, 1, { ...last, text: last.text + entry.text });
      else blocks.push({ type: entry.type, seq, at, text: entry.text, open: true });
      return;
    }
    case 'text_void':
      takeOpen(blocks);
      return;
    case 'tool_output':
    case 'tool_end':
      addToCall(blocks, entry);
      return;
    default:
      blocks.push(...takeOpen(blocks).map((passage) => ({ ...passage, open: false })));
      if (entry.type === 'tool_start') blocks.push({ ...entry, type: 'tool', output: '' });
      else if (entry.type !== 'message_end') blocks.push({ seq, at, ...noteOf(entry) });
  }
}

function takeOpen(blocks: Block[]): Block[] {
  return blocks.splice(blocks.findLastIndex((block) => block.type === 'tool' || !block.open) + 1);
}

function addToCall(blocks: Block[], entry: Extract<LogEntry, { type: 'tool_output' | 'tool_end' }>): void {
  const index = blocks.findLastIndex((block) => block.type === 'tool' && block.id === entry.id);
  const call = blocks[index];
  if (call?.type !== 'tool') return;
  blocks[index] =
    entry.type === 'tool_output'
      ? { ...call, output: call.output + entry.text }
      : { ...call, output: entry.output || call.output, end: { at: entry.at, failed: entry.failed } };
}

function noteOf(entry: LogEntry): Pick<Passage, 'type' | 'text'> {
  switch (entry.type) {
    case 'prompt':
    case 'steer':
      return { type: entry.type, text: entry.text };
    case 'queued':
      return { type: 'event', text: SUBMITTED };
    case 'started':
      return { type: 'event', text: `Started by ${entry.agent}` };
    case 'compaction':
      return { type: 'event', text: `Compaction ${entry.state}` };
    case 'ended':
      return { type: 'event', text: `${capitalized(entry.status)}. ${WHY_ENDED[entry.exit_reason]}` };
    case 'backoff':
      return { type: 'warning', text: `Trying again in ${formatDuration(entry.ms)}: ${entry.text}` };
    default:
      return { type: 'warning', text: capitalized(entry.type) + ('text' in entry ? `: ${entry.text}` : '') };
  }
}
