import type { Json, JsonObject } from '../../core/json.ts';
import { type BatchOutcome, type Outcome, wasRefused } from '../../core/outcome.ts';
import type { DelegationToolContext, NextCall, WaitResult } from './context.ts';
import { nextFields } from './next.ts';
import { bytesOf, pageOf, shortenEntries } from './shorten.ts';

// The results that the delegation tools give to a model. Each must fit the size that the model's host allows.

type Format = Pick<DelegationToolContext, 'maxBytes' | 'callFor'>;

/** Kept free for what is known only once the entries are chosen: `next`, `omitted` and a note. */
const RESERVED_BYTES = 400;

/** With less room than this for each task, the figures are dropped so that more of the text fits. */
const ROOMY_ENTRY_BYTES = 1000;

const JOINED = 'You had made this call already, so it joined that work and started nothing new.';
const RUNNING = 'The work goes on. Make the call in `next` to wait for it; do not start it again.';
const WILL_WAKE =
  'The work goes on; do not start it again. You may end your turn: you will be woken when it ends or needs an ' +
  'answer. To wait for it now instead, make the call in `next`.';
/** Such an error says what to install or where to log in, which a model would take for its own next task. */
const COULD_NOT_START =
  'An agent could not start. Leave any install or login to the user: name another agent, or do that task yourself.';

/** Puts any number of outcomes into one reply, and shortens them if they do not fit. */
export function outcomeReply(
  { outcome, next, willWake, approvals }: WaitResult,
  format: Format,
  joined = false,
): JsonObject {
  const notes = [
    joined && JOINED,
    outcome.results.some(couldNotStart) && COULD_NOT_START,
    next && (willWake ? WILL_WAKE : RUNNING),
  ].filter(Boolean);
  const head = { ...headOf(outcome), joined: joined || undefined, note: notes.join(' ') || undefined, approvals, next };
  const entries = outcome.results.map((result) => entryOf(result, format));
  const whole = { ...head, results: entries };
  if (bytesOf(whole, format.maxBytes) <= format.maxBytes) return whole;

  const room = format.maxBytes - bytesOf(head) - RESERVED_BYTES;
  const crowded = room / entries.length < ROOMY_ENTRY_BYTES;
  const results = shortenEntries(crowded ? entries.map(withoutFigures) : entries, room, urgencyOf);
  const read = format.callFor('read', { id: firstToRead(outcome, results), offset: 0 });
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
export function outcomePage({ outcome, next }: WaitResult, id: string, offset: number, format: Format): JsonObject {
  const head = { ...headOf(outcome), next };
  const more = (from: number) => format.callFor('read', { id, offset: from });
  const entries = outcome.results.map((result) => entryOf(result, format));
  return pagedReply(head, 'results', entries, { offset, maxBytes: format.maxBytes, more });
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

/** Shortens a list that cannot be fetched again page by page, such as the results of a merge. */
export function shortenedReply(
  head: JsonObject,
  key: string,
  all: JsonObject[],
  maxBytes: number,
  rank = urgencyOf,
): JsonObject {
  const entries = shortenEntries(all, maxBytes - bytesOf(head) - RESERVED_BYTES, rank);
  return { ...head, omitted: all.length - entries.length || undefined, [key]: entries };
}

function couldNotStart(outcome: Outcome): boolean {
  return outcome.exit_reason === 'launch_error' || wasRefused(outcome);
}

function headOf({ batch_id, total_duration_seconds, results }: BatchOutcome): JsonObject {
  return { counts: countBy(results, ({ status }) => status), batch_id: batch_id ?? undefined, total_duration_seconds };
}

/** The states in which nothing has gone wrong, most urgent first. */
const ORDINARY_STATES = ['completed', 'landed', 'merged', 'discarded', 'unchanged', 'running', 'queued'];

/** Lower is more urgent. An entry that went wrong gets -1, and so comes before the finished and the live ones. */
function urgencyOf({ status, state }: JsonObject): number {
  return ORDINARY_STATES.indexOf(String(status ?? state));
}

/** The id to suggest reading in full: the task's if only one was cut, and otherwise the batch's. */
function firstToRead({ batch_id, results }: BatchOutcome, shown: JsonObject[]): string {
  const complete = new Set(shown.filter(({ cut }) => !cut).map(({ task_id }) => task_id));
  const lacking = results.filter(({ task_id }) => !complete.has(task_id));
  const { task_id = '' } = lacking[0] ?? results[0] ?? {};
  return lacking.length === 1 ? task_id : (batch_id ?? task_id);
}

/**
 * An outcome as a model sees it. The fields that matter most come first, because the last are the first to be cut.
 * `report` is left out, since it only repeats `summary`.
 */
function entryOf(outcome: Outcome, format: Format): JsonObject {
  const { output, summary, verify, worktree, descendants, tokens } = outcome;
  const entry = withoutEmpty({
    task_index: outcome.task_index,
    task_id: outcome.task_id,
    status: outcome.status,
    exit_reason: outcome.exit_reason,
    evidence: outcome.evidence,
    error: outcome.error,
    latest: outcome.latest && withoutEmpty(outcome.latest),
    activity: outcome.activity,
    summary: output !== undefined && isJsonOf(output, summary) ? undefined : summary,
    // This holds the field's place in the order. Its value is set below.
    output: undefined,
    name: outcome.name,
    continues: outcome.continues,
    warnings: outcome.warnings,
    files_modified: outcome.files_modified,
    files_maybe_modified: outcome.files_maybe_modified,
    // A warning says why an outdated check is left out, and names the files.
    ...(!outcome.outdated_evidence && {
      verify: verify && withoutEmpty({ ...verify }),
      verify_hidden: outcome.verify_hidden && withoutEmpty({ ...outcome.verify_hidden }),
    }),
    tries: outcome.tries?.map(({ agent, status, exit_reason, evidence }) => ({ agent, status, exit_reason, evidence })),
    denied: outcome.denied,
    missed_steer: outcome.missed_steer,
    worktree,
    descendants:
      descendants && withoutEmpty({ ...descendants, tokens: descendants.tokens && { ...descendants.tokens } }),
    agent: outcome.agent,
    model: outcome.model,
    api_calls: outcome.api_calls,
    tool_calls: outcome.tool_calls,
    tokens: tokens && { ...tokens },
    cost_usd: outcome.cost_usd,
    duration_seconds: outcome.duration_seconds,
  });
  // `output` is kept even if it is empty, since that may be the right answer.
  return Object.assign(entry, { output }, nextFields(outcome.next, format));
}

const FIGURES = new Set(['agent', 'model', 'api_calls', 'tool_calls', 'tokens', 'cost_usd', 'duration_seconds']);

function withoutFigures(entry: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => !FIGURES.has(key)));
}

export function withoutEmpty(fields: JsonObject): JsonObject {
  const isEmpty = (value: Json | undefined) =>
    value === null || value === '' || (Array.isArray(value) && !value.length);
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, isEmpty(value) ? undefined : value]));
}

export function countBy<Item>(items: Item[], keyOf: (item: Item) => string): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const key of items.map(keyOf)) counts[key] = (counts[key] ?? 0) + 1;
  return counts;
}

function isJsonOf(value: Json, text: string): boolean {
  try {
    return JSON.stringify(JSON.parse(text)) === JSON.stringify(value);
  } catch {
    return false;
  }
}
