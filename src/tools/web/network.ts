import { messageOf } from '../../core/errors.ts';
import { formatDuration } from '../../core/text.ts';

const DEADLINE_MS = 60_000;

/** Runs a web request with a signal that also aborts when it has taken too long. */
export async function withDeadline<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), DEADLINE_MS);
  try {
    return await work(AbortSignal.any([signal, deadline.signal]));
  } catch (error) {
    throw deadline.signal.aborted ? new Error(`no full answer within ${formatDuration(DEADLINE_MS)}`) : error;
  } finally {
    clearTimeout(timer);
  }
}

/** Node hides why a connection failed behind "fetch failed", or in a list with one error for each address. */
export function networkProblem(error: unknown): string {
  if (error instanceof AggregateError) return networkProblem(error.errors[0]);
  return error instanceof TypeError && error.cause ? networkProblem(error.cause) : messageOf(error);
}
