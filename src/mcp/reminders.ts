import type { JsonObject } from '../core/json.ts';
import type { TaskSummary } from '../core/views.ts';
import { startOf } from '../tools/delegation/encode.ts';
import { countBy } from '../tools/delegation/entries.ts';

/** The most that a reminder adds to a reply. */
export const REMINDER_BYTES = 900;

const BATCHES_AT_ONCE = 3;
const GOAL_BYTES = 60;

/** Tells a client, once, of work that ended while it was not waiting. */
export class Reminders {
  #mentioned = new Set<string>();

  /** `awaited` are ids whose outcomes are on their way in a reply of their own. */
  about(unfetched: TaskSummary[], awaited: Set<string>): JsonObject | undefined {
    const fresh = unfetched.filter(
      ({ task_id, batch_id }) => !this.#mentioned.has(task_id) && !awaited.has(task_id) && !awaited.has(batch_id),
    );
    const batchIds = [...new Set(fresh.map(({ batch_id }) => batch_id))].slice(0, BATCHES_AT_ONCE);
    if (batchIds.length === 0) return undefined;
    const batches = batchIds.map((id) => fresh.filter(({ batch_id }) => batch_id === id));
    for (const { task_id } of batches.flat()) this.#mentioned.add(task_id);
    return { note: 'Earlier work has ended. read_task gives the outcome.', ended: batches.map(describe) };
  }
}

function describe(tasks: TaskSummary[]): JsonObject {
  const [only] = tasks;
  return only && tasks.length === 1
    ? { id: only.task_id, status: only.status, goal: startOf(only.goal, GOAL_BYTES) }
    : { id: only?.batch_id, counts: countBy(tasks, ({ status }) => status) };
}
