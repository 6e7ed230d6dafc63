import { type SSEStreamingApi, streamSSE } from 'hono/streaming';
import { z } from 'zod';
import type { Delegation, LogQuery } from '../../core/delegation.ts';
import { refusalOf } from '../../core/errors.ts';
import type * as Core from '../../core/events.ts';
import { isLive } from '../../core/outcome.ts';
import { commaSeparated, flag, wholeNumber } from '../schemas/parameters.ts';
import { LogEntry } from '../schemas/views.ts';
import { checked, operation } from './operation.ts';

const POLL_MS = 150;
const KEEP_ALIVE_MS = 10_000;
const MOST_ENTRIES = 10_000;

const POSITION = {
  descendants: flag.describe('With the entries of the tasks that they started.'),
  after: wholeNumber(0).describe('Only entries with a higher `seq`.'),
  tail: wholeNumber(0, MOST_ENTRIES).describe('Begin with this many of the latest entries.'),
};

export const FOLLOWING = [
  operation(
    {
      name: 'logs',
      route: 'GET /tasks/{id}/logs',
      summary: 'The transcript so far, 1,000 entries at a time',
      query: z.strictObject(POSITION),
      reply: z.object({ entries: z.array(LogEntry) }),
    },
    async ({ errand, id, query: { tail, ...query } }) => ({
      entries: await errand.logs({ ...query, ids: [id], tail: tail !== undefined, limit: tail }),
    }),
  ),
  operation(
    {
      name: 'events',
      route: 'GET /events',
      summary: 'Transcript entries as they are written',
      kind: 'stream',
      query: z.strictObject({ ids: commaSeparated(z.string()).describe('Default: every task.'), ...POSITION }),
      reply: LogEntry,
    },
    async ({ errand, query: { tail, ...query }, context }) => {
      const resumed = checked(wholeNumber(0), context.req.header('Last-Event-ID'), 'Last-Event-ID');
      // Read before the stream opens, so that a wrong id is refused with a status.
      const [beforeTail, ...rest] = await errand.logs({ ...query, tail: true, limit: (tail ?? 0) + 1 });
      const after = resumed ?? (rest.length === tail ? beforeTail?.seq : undefined) ?? query.after ?? 0;
      return streamSSE(context, (stream) =>
        follow(errand, { ...query, after }, stream).catch((error: unknown) =>
          stream.writeSSE({ event: 'refusal', data: JSON.stringify({ error: refusalOf(error) }) }),
        ),
      );
    },
  ),
];

/** Each stream reads the store at its client's pace, so a slow client misses nothing and holds no memory here. */
async function follow(errand: Delegation, query: LogQuery & { after: number }, stream: SSEStreamingApi): Promise<void> {
  let { after } = query;
  let idleMs = 0;
  await stream.write(`retry: 1000\nid: ${after}\n\n`);
  for (let ended = false; !stream.aborted; ) {
    const entries = await errand.logs({ ...query, after });
    after = entries.at(-1)?.seq ?? after;
    if (entries.length > 0) await stream.write(entries.map(eventOf).join(''));
    else if (ended) return stream.writeSSE({ event: 'end', data: '{}' });
    // One more read follows, so that the entries of a task's last moment are never missed.
    else
      ended = query.ids !== undefined && !(await errand.list({ ids: query.ids })).some(({ status }) => isLive(status));
    // Even a long backlog leaves turns for other requests.
    await stream.sleep(entries.length > 0 || ended ? 0 : POLL_MS);
    idleMs = entries.length > 0 ? 0 : idleMs + POLL_MS;
    if (idleMs < KEEP_ALIVE_MS) continue;
    idleMs = 0;
    await stream.write(': still here\n\n');
  }
}

function eventOf(entry: Core.LogEntry): string {
  return `id: ${entry.seq}\ndata: ${JSON.stringify(entry)}\n\n`;
}
