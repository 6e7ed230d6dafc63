import type { DelegationApi } from '../core/delegation.ts';
import { type BatchOutcome, isLive } from '../core/outcome.ts';
import { safeValue } from '../core/safe-text.ts';
import { shortId } from '../core/text.ts';
import { print, printJson, wantsJson } from './output.ts';
import { titleOf } from './views/format.ts';
import { type OutcomeReport, outcomeReport } from './views/outcomes.ts';

/** Prints the outcomes of a batch, with the command that the user will probably want next. */
export async function printOutcomes(delegation: DelegationApi, outcome: BatchOutcome): Promise<void> {
  const next = waitCommand(outcome);
  if (wantsJson) return printJson({ ...outcome, next });
  return print({ ...(await withTitles(delegation, outcome)), next: next ?? followUpCommand(outcome) }, outcomeReport);
}

/** Looks up each task's title, because an outcome does not repeat what the task was asked to do. */
export async function withTitles(delegation: DelegationApi, outcome: BatchOutcome): Promise<OutcomeReport> {
  const tasks = safeValue(await delegation.list({ ids: outcome.results.map(({ task_id }) => task_id) }));
  return { ...outcome, titles: Object.fromEntries(tasks.map((task) => [task.task_id, titleOf(task)])) };
}

function waitCommand({ batch_id, results }: BatchOutcome): string | undefined {
  const live = results.filter(({ status }) => isLive(status));
  if (live.length === 0) return undefined;
  const ids = batch_id && results.length > 1 ? [batch_id] : live.map(({ task_id }) => task_id);
  return `errand wait ${ids.map(shortId).join(' ')}`;
}

/** A single task's own command. In a batch each task shows its own, and this one lands all that is ready. */
function followUpCommand({ batch_id, results }: BatchOutcome): string | undefined {
  if (results.length === 1) return results[0]?.next;
  const ready = results.filter(({ next }) => next?.startsWith('errand land '));
  if (ready.length === 0) return undefined;
  const ids = batch_id ? [batch_id] : ready.map(({ task_id }) => task_id);
  return `errand land ${ids.map(shortId).join(' ')}`;
}
