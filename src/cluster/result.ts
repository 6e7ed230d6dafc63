import { messageOf } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Outcome } from '../core/outcome.ts';
import type { RemoteProgress } from '../core/relay.ts';
import { clipMiddle, shortId } from '../core/text.ts';
import { pack, type TemporalConnection } from '../drivers/remote/connection.ts';
import type { ChunkedResult, PackedJson, TaskResult } from '../drivers/remote/protocol.ts';
import { shipWork } from '../workspace/worktree/index.ts';
import type { WorkerContext } from './worker-context.ts';

/** Under the size at which Temporal starts to warn of a payload. */
const PIECE_BYTES = 360_000;
const LARGEST_RESULT_BYTES = 16_000_000;
const LARGEST_PATCH_CHARACTERS = 100_000_000;
const KEPT_ANSWER = 1_000_000;

type Finished = Extract<TaskResult, { outcome: Outcome }>;

/** An ended task, with its worktree's changes. */
export async function resultWithChanges(
  outcome: Outcome,
  news: RemoteProgress,
  { env }: WorkerContext,
): Promise<Finished> {
  const result = { news, outcome };
  if (!outcome.worktree) return result;
  try {
    const shipment = await shipWork(outcome.worktree, env);
    if (shipment.patch.length > LARGEST_PATCH_CHARACTERS) return withoutChanges(result, 'are too large to send');
    return shipment.patch === '' ? result : { ...result, shipment };
  } catch (error) {
    return withoutChanges(result, `could not be read (${messageOf(error)})`);
  }
}

/** Sends ahead, piece by piece, what is too large for an activity's result. */
export async function sendInChunks(
  result: TaskResult,
  id: string,
  connection: TemporalConnection,
): Promise<ChunkedResult> {
  const parcel = Buffer.from(fitted(result));
  const label = newId();
  const pieces = Math.ceil(parcel.length / PIECE_BYTES);
  const piece = (index: number) => parcel.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
  for (let index = 0; index < pieces - 1; index++) {
    await connection.call((workflows) => workflows.getHandle(id).signal('piece', [label, index], piece(index)));
  }
  return { label, pieces, last: piece(pieces - 1).toString('base64') };
}

/** What does not fit a workflow's history stays on this machine, the least needed first, and a warning says so. */
function fitted(whole: TaskResult): PackedJson {
  let [result, parcel] = [whole, pack(whole)];
  for (const shed of [shedTranscript, shedChanges, shedAnswer]) {
    if (parcel.length <= LARGEST_RESULT_BYTES || 'refusal' in result) break;
    result = shed(result);
    parcel = pack(result);
  }
  return parcel;
}

function shedTranscript(result: Finished): Finished {
  if (pack(result.news).length < PIECE_BYTES) return result;
  const rest = { ...result, news: { ...result.news, entries: [] } };
  return withNote(rest, 'the end of its transcript is too large to send', 'logs');
}

function shedChanges(result: Finished): Finished {
  return result.shipment ? withoutChanges(result, 'are too large to send') : result;
}

function shedAnswer(result: Finished): Finished {
  const summary = clipMiddle(result.outcome.summary, KEPT_ANSWER);
  const outcome = { ...result.outcome, summary, output: undefined, report: { did: [], found: [], issues: [] } };
  return withNote({ ...result, outcome }, 'its whole answer is too large to send', 'show');
}

function withoutChanges(result: Finished, why: string): Finished {
  return withNote({ ...result, shipment: undefined }, `its worktree's changes ${why}`, 'diff');
}

function withNote(result: Finished, problem: string, command: string): Finished {
  const { outcome, news } = result;
  const warning = `${problem}; see \`errand ${command} ${shortId(outcome.task_id)}\` on ${news.seat.worker}`;
  return { ...result, outcome: { ...outcome, warnings: [warning, ...outcome.warnings] } };
}
