import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useRef, useState, useSyncExternalStore } from 'react';
import type { LogEntry } from '../../src/core/events.ts';
import { type Block, withEntries } from '../model/blocks.ts';
import { request } from './client.ts';

const RECONNECT_MS = 1000;
const PAINT_MS = 50;

/** A task's transcript as it grows, from its last `tail` entries or from the start. A hidden tab catches up later. */
export function useTranscript(id: string, tail: number | undefined): Block[] {
  const [blocks, setBlocks] = useState<Block[]>([]);
  const lastSeq = useRef<number>(undefined);
  const isVisible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);

  useEffect(() => {
    if (!isVisible) return;
    const left = new AbortController();
    const pending: LogEntry[] = [];
    const paint = () => {
      const entries = pending.splice(0);
      setBlocks((earlier) => withEntries(earlier, entries));
    };
    const path = `/events?${new URLSearchParams({ ids: id, ...(tail && { tail: String(tail) }) })}`;
    const take = (entry: LogEntry) => {
      lastSeq.current = entry.seq;
      if (pending.push(entry) === 1) setTimeout(paint, PAINT_MS);
    };
    void (async () => {
      while (!left.signal.aborted && !(await readToEnd(path, lastSeq.current, take, left.signal).catch(() => false))) {
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    })();
    return () => left.abort();
  }, [id, tail, isVisible]);

  return blocks;
}

/** True once the task has ended, and false if the stream broke off. `EventSource` could not send the token. */
async function readToEnd(
  path: string,
  after: number | undefined,
  take: (entry: LogEntry) => void,
  signal: AbortSignal,
) {
  const { body } = await request(path, { signal, headers: after ? { 'Last-Event-ID': String(after) } : {} });
  const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (;;) {
    const message = (await events?.read())?.value;
    if (!message || message.event || signal.aborted) return message?.event === 'end';
    take(JSON.parse(message.data));
  }
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}
