import type { JsonObject } from '../../core/json.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import type { Collected, Door, NextCall } from './door.ts';
import { bytesOf } from './encode.ts';
import { countBy, entryOf, withoutFigures } from './entries.ts';
import { pageOf } from './page.ts';
import { shortenEntries } from './shorten.ts';

type Format = Pick<Door, 'maxBytes' | 'more'>;

/** Kept free for what is known only once the entries are chosen: `next`, `omitted` and a note. */
const RESERVED_BYTES = 400;

/** Below this much room for each task, its words matter more than its figures. */
const ROOMY_ENTRY_BYTES = 1000;

const JOINED = 'You had made this call already, so it joined that work and started nothing new.';
const RUNNING = 'The work goes on. Make the call in `next` to wait for it; do not start it again.';

/** Outcomes in one reply, however many and however long they are. */
export function outcomeReply({ outcome, next }: Collected, format: Format, joined = false): JsonObject {
  const notes = [joined && JOINED, next && RUNNING].filter(Boolean);
  const head = { ...headOf(outcome), joined: joined || undefined, note: notes.join(' ') || undefined, next };
  const entries = outcome.results.map(entryOf);
  const whole = { ...head, results: entries };
  if (bytesOf(whole, format.maxBytes) <= format.maxBytes) return whole;

  const room = format.maxBytes - bytesOf(head) - RESERVED_BYTES;
  const crowded = room / entries.length < ROOMY_ENTRY_BYTES;
  const results = shortenEntries(crowded ? entries.map(withoutFigures) : entries, room, urgencyOf);
  const read = format.more('read', firstToRead(outcome, results), 0);
  const hint = read ? `${read.tool} gives any task or batch whole.` : '';
  return {
    ...head,
    note: [...notes, `Shortened to fit${crowded ? ', without figures' : ''}. ${hint}`].join(' ').trim(),
    next: next ?? read,
    omitted: entries.length - results.length || undefined,
    results,
  };
}

/** One page of outcomes, from which nothing is left out. */
export function outcomePage({ outcome, next }: Collected, id: string, offset: number, format: Format): JsonObject {
  const head = { ...headOf(outcome), next };
  const more = (from: number) => format.more('read', id, from);
  return pagedReply(head, 'results', outcome.results.map(entryOf), { offset, maxBytes: format.maxBytes, more });
}

export function pagedReply(
  head: JsonObject,
  key: string,
  all: JsonObject[],
  { offset, maxBytes, more }: { offset: number; maxBytes: number; more(offset: number): NextCall | undefined },
): JsonObject {
  const { entries, nextOffset } = pageOf(all, offset, maxBytes - bytesOf(head) - RESERVED_BYTES);
  return { ...head, next: nextOffset === undefined ? head.next : more(nextOffset), [key]: entries };
}

/** For a list that cannot be fetched again page by page. */
export function shortenedReply(head: JsonObject, key: string, all: JsonObject[], maxBytes: number): JsonObject {
  const entries = shortenEntries(all, maxBytes - bytesOf(head) - RESERVED_BYTES, urgencyOf);
  return { ...head, omitted: all.length - entries.length || undefined, [key]: entries };
}

function headOf({ batch_id, total_duration_seconds, results }: BatchOutcome): JsonObject {
  return { counts: countBy(results, ({ status }) => status), batch_id: batch_id ?? undefined, total_duration_seconds };
}

const CALM = ['completed', 'merged', 'discarded', 'unchanged', 'running', 'queued'];

/** What went wrong comes first, then what is finished, then what has nothing to say yet. */
function urgencyOf({ status, state }: JsonObject): number {
  return CALM.indexOf(String(status ?? state));
}

/** The only task that was cut, or else the whole batch. */
function firstToRead({ batch_id, results }: BatchOutcome, shown: JsonObject[]): string {
  const complete = new Set(shown.filter(({ cut }) => !cut).map(({ task_id }) => task_id));
  const lacking = results.filter(({ task_id }) => !complete.has(task_id));
  const { task_id = '' } = lacking[0] ?? results[0] ?? {};
  return lacking.length === 1 ? task_id : (batch_id ?? task_id);
}
