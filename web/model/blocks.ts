// Turns a task's log entries into the blocks that its transcript shows.

import { visibleLine } from '../../src/core/approval.ts';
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
  /** Whether the passage is still streaming. More text may be added to it, or a retry may withdraw it. */
  open?: boolean;
}

export interface ToolCall extends Position {
  type: 'tool';
  task_id: string;
  id: string;
  name: string;
  input: Json;
  output: string;
  end?: { at: number; failed: boolean };
}

/** One item of a transcript. */
export type Block = Passage | ToolCall;

export const SUBMITTED = 'Submitted';

/**
 * Adds entries to the blocks. Streamed text is joined into one passage, and a tool's output is joined to its call. A
 * block that did not change stays the same object, so that React need not render it again.
 */
export function withEntries(earlier: Block[], entries: LogEntry[]): Block[] {
  const blocks = [...earlier];
  for (const entry of entries) addEntry(blocks, entry);
  return blocks;
}

function addEntry(blocks: Block[], entry: LogEntry): void {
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
      removeOpenPassages(blocks);
      return;
    case 'tool_output':
    case 'tool_end':
      addToCall(blocks, entry);
      return;
    default:
      blocks.push(...removeOpenPassages(blocks).map((passage) => ({ ...passage, open: false })));
      if (entry.type === 'tool_start') blocks.push({ ...entry, type: 'tool', output: '' });
      else if (entry.type !== 'message_end') blocks.push({ seq, at, ...passageOf(entry) });
  }
}

function removeOpenPassages(blocks: Block[]): Block[] {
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

function passageOf(entry: LogEntry): Pick<Passage, 'type' | 'text'> {
  switch (entry.type) {
    case 'prompt':
    case 'steer':
      return { type: entry.type, text: entry.text };
    case 'queued':
      return { type: 'event', text: SUBMITTED };
    case 'started':
      return { type: 'event', text: `Started by ${entry.agent}` };
    case 'approval':
      return {
        type: 'event',
        text: `Approval ${entry.state}${entry.text && `: ${visibleLine(entry.text)}`}`,
      };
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
