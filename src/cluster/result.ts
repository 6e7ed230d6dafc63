import type { RemoteProgress } from '../core/cluster/remote-task.ts';
import { messageOf } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Outcome } from '../core/outcome.ts';
import { clipMiddle, shortId } from '../core/text.ts';
import { pack, type TemporalConnection } from '../drivers/remote/connection.ts';
import type { ChunkedResult, PackedJson, TaskResult } from '../drivers/remote/protocol.ts';
import { exportChanges } from '../workspace/worktree/index.ts';
import { SETTINGS_READ } from './request.ts';
import type { WorkerContext } from './worker-context.ts';

// Builds the result of a task that has ended on this worker, and sends it within Temporal's limits on size.

/** Under the size at which Temporal starts to warn about a payload. */
const CHUNK_BYTES = 360_000;
const MAX_RESULT_BYTES = 16_000_000;
const MAX_PATCH_CHARACTERS = 100_000_000;
const SHORTENED_ANSWER_CHARACTERS = 1_000_000;

type OutcomeResult = Extract<TaskResult, { outcome: Outcome }>;

/** The result of an ended task, with its worktree's changes as a patch. */
export async function resultWithChanges(
  outcome: Outcome,
  progress: RemoteProgress,
  { env }: WorkerContext,
): Promise<OutcomeResult> {
  const result = { news: progress, outcome, reads: SETTINGS_READ };
  if (!outcome.worktree) return result;
  try {
    const changes = await exportChanges(outcome.worktree, env);
    if (changes.patch.length > MAX_PATCH_CHARACTERS) return withoutChanges(result, 'are too large to send');
    return changes.patch === '' ? result : { ...result, shipment: changes };
  } catch (error) {
    return withoutChanges(result, `could not be read (${messageOf(error)})`);
  }
}

/**
 * An activity's return value is limited in size. So all but the last chunk of a result are sent as signals to the
 * workflow, and the activity returns only the last chunk.
 */
export async function sendInChunks(
  result: TaskResult,
  workflowId: string,
  connection: TemporalConnection,
): Promise<ChunkedResult> {
  const packed = Buffer.from(packWithinLimit(result));
  const label = newId();
  const count = Math.ceil(packed.length / CHUNK_BYTES);
  const chunk = (index: number) => packed.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
  for (let index = 0; index < count - 1; index++) {
    await connection.call((workflows) => workflows.getHandle(workflowId).signal('piece', [label, index], chunk(index)));
  }
  return { label, pieces: count, last: chunk(count - 1).toString('base64') };
}

/**
 * Drops parts of a result, the least important first, until the result fits a workflow's history. What is dropped stays
 * on this machine, and a warning says how to read it there.
 */
function packWithinLimit(whole: TaskResult): PackedJson {
  let result = whole;
  let packed = pack(result);
  for (const shrink of [dropTranscript, dropChanges, shortenAnswer]) {
    if (packed.length <= MAX_RESULT_BYTES || 'refusal' in result) break;
    result = shrink(result);
    packed = pack(result);
  }
  return packed;
}

function dropTranscript(result: OutcomeResult): OutcomeResult {
  // Dropping a small transcript would not help.
  if (pack(result.news).length < CHUNK_BYTES) return result;
  const rest = { ...result, news: { ...result.news, entries: [] } };
  return withWarning(rest, 'the end of its transcript is too large to send', 'logs');
}

function dropChanges(result: OutcomeResult): OutcomeResult {
  return result.shipment ? withoutChanges(result, 'are too large to send') : result;
}

function shortenAnswer(result: OutcomeResult): OutcomeResult {
  const summary = clipMiddle(result.outcome.summary, SHORTENED_ANSWER_CHARACTERS);
  const outcome = { ...result.outcome, summary, output: undefined, report: { did: [], found: [], issues: [] } };
  return withWarning({ ...result, outcome }, 'its whole answer is too large to send', 'show');
}

function withoutChanges(result: OutcomeResult, why: string): OutcomeResult {
  return withWarning({ ...result, shipment: undefined }, `its worktree's changes ${why}`, 'diff');
}

/** `command` is the errand command that shows the missing part on this worker. */
function withWarning(result: OutcomeResult, problem: string, command: string): OutcomeResult {
  const { outcome, news: progress } = result;
  const warning = `${problem}; see \`errand ${command} ${shortId(outcome.task_id)}\` on ${progress.seat.worker}`;
  return { ...result, outcome: { ...outcome, warnings: [warning, ...outcome.warnings] } };
}
