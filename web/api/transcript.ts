import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useRef, useState, useSyncExternalStore } from 'react';
import type { LogEntry } from '../../src/core/events.ts';
import { type Block, withEntries } from '../model/blocks.ts';
import { request } from './client.ts';

const RECONNECT_MS = 1000;
const RENDER_EVERY_MS = 50;

/**
 * Follows a task's transcript as it grows, from its last `tail` entries or from the start. A hidden tab closes its
 * stream, and catches up when it is shown again.
 */
export function useTranscript(id: string, tail: number | undefined): Block[] {
  const [blocks, setBlocks] = useState<Block[]>([]);
  const lastSeq = useRef<number>(undefined);
  const isVisible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);

  useEffect(() => {
    if (!isVisible) return;
    const closed = new AbortController();
    const path = `/events?${new URLSearchParams({ ids: id, ...(tail && { tail: String(tail) }) })}`;

    // Entries are collected and rendered together, because a render for each token would be too slow.
    const pending: LogEntry[] = [];
    function renderPending() {
      const entries = pending.splice(0);
      setBlocks((earlier) => withEntries(earlier, entries));
    }
    function onEntry(entry: LogEntry) {
      lastSeq.current = entry.seq;
      if (pending.length === 0) setTimeout(renderPending, RENDER_EVERY_MS);
      pending.push(entry);
    }

    async function readUntilEnded() {
      while (!closed.signal.aborted) {
        const hasEnded = await readStream(path, lastSeq.current, onEntry, closed.signal).catch(() => false);
        if (hasEnded) return;
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }
    void readUntilEnded();
    return () => closed.abort();
  }, [id, tail, isVisible]);

  return blocks;
}

/**
 * Reads one stream of server-sent events. Returns true if the task has ended, and false if the stream broke off. The
 * browser's `EventSource` is not used, because it cannot send the token in a header.
 */
async function readStream(
  path: string,
  after: number | undefined,
  onEntry: (entry: LogEntry) => void,
  signal: AbortSignal,
) {
  const { body } = await request(path, { signal, headers: after ? { 'Last-Event-ID': String(after) } : {} });
  const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (;;) {
    const message = (await events?.read())?.value;
    if (!message || message.event || signal.aborted) return message?.event === 'end';
    onEntry(JSON.parse(message.data));
  }
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}
