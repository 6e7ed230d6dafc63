import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useRef, useState, useSyncExternalStore } from 'react';
import type { LogEntry } from '../../src/core/events.ts';
import { type Block, withEntries } from '../model/blocks.ts';
import { request } from './client.ts';

const RECONNECT_MS = 1000;
/** The server writes to a stream at least every ten seconds, so one that is silent for this long is dead. */
const DEAD_AFTER_MS = 30_000;
const RENDER_EVERY_MS = 50;

/**
 * Follows the transcript of the comma-separated `ids` as it grows, from its last `tail` entries or from the start. A
 * hidden tab closes its stream, and catches up when it is shown again.
 */
export function useTranscript(ids: string, tail: number | undefined): Block[] {
  const [blocks, setBlocks] = useState<Block[]>([]);
  const lastSeq = useRef<number>(undefined);
  const isVisible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);

  useEffect(() => {
    if (!isVisible) return;
    const closed = new AbortController();
    const path = `/events?${new URLSearchParams({ ids, ...(tail && { tail: String(tail) }) })}`;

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
  }, [ids, tail, isVisible]);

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
  const dead = new AbortController();
  let timer = 0;
  const expectMore = () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => dead.abort(), DEAD_AFTER_MS);
  };
  try {
    expectMore();
    const headers: HeadersInit = after ? { 'Last-Event-ID': String(after) } : {};
    const { body } = await request(path, { signal: AbortSignal.any([signal, dead.signal]), headers });
    const parser = new EventSourceParserStream({ onComment: expectMore });
    const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
    for (;;) {
      const message = (await events?.read())?.value;
      if (!message || message.event || signal.aborted) return message?.event === 'end';
      expectMore();
      onEntry(JSON.parse(message.data));
    }
  } finally {
    clearTimeout(timer);
  }
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}
