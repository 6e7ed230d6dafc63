import { serves } from '../../config/cluster.ts';
import { LARGEST_REQUEST_BYTES } from '../../core/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import type { ExitReason } from '../../core/outcome.ts';
import type { RemoteTaskContext, RemoteTaskEnd } from '../../core/relay.ts';
import { formatDuration } from '../../core/text.ts';
import { pack, type TemporalConnection, unpack, type WorkflowState } from './connection.ts';
import { readDirectory } from './directory.ts';
import {
  type ChunkedResult,
  type MessageToWorker,
  type PackedJson,
  type Routing,
  TASK_WORKFLOW,
  type TaskResult,
  WORKFLOW_QUEUE,
  type WorkflowResult,
} from './protocol.ts';
import { queueOf, requestOf } from './request.ts';

/** Starts the task's workflow, unless it has been started before. */
export async function startWorkflow(connection: TemporalConnection, context: RemoteTaskContext): Promise<void> {
  const { id, destination } = context;
  const request = requestOf(context);
  const parcel = pack(request);
  if (parcel.length > LARGEST_REQUEST_BYTES) {
    throw new ErrandError('limit_exceeded', 'with the reports of earlier tasks, it is too large to be sent');
  }
  const isThere = async (name: string) =>
    (await readDirectory(connection)).some((each) => each.name === name && each.present && serves(each, destination));
  const last = request.seat?.worker;
  const route: Routing = {
    queue: queueOf(destination),
    preferred: last !== undefined && (await isThere(last)) ? last : undefined,
    isRepeatable: destination.pool !== undefined && request.access === 'read',
    lostAfterMs: destination.cluster.lost_after,
  };
  try {
    await connection.call((workflows) =>
      workflows.start(TASK_WORKFLOW, {
        workflowId: id,
        taskQueue: WORKFLOW_QUEUE,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        args: [route, parcel],
      }),
    );
  } catch (error) {
    if (!connection.is(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
  }
}

const LARGEST_LETTER_BYTES = 1_000_000;
/** Temporal ends a workflow whose history passes 50 MB or 51,200 events, and the result needs its room. */
const FULLEST_HISTORY = { bytes: 20_000_000, events: 20_000 };
/** A signal, an activity and their workflow tasks. */
const EVENTS_PER_LETTER = 10;

/** Letters for a task's worker, kept in order until the server has them. The workflow takes each id once. */
export class Outbox {
  readonly #waiting = new Map<string, PackedJson>();
  readonly #posted = new Set<string>();

  /** False if it can never be sent. */
  post(id: string, letter: MessageToWorker): boolean {
    if (this.#posted.has(id)) return true;
    const parcel = pack(letter);
    if (parcel.length > LARGEST_LETTER_BYTES) return false;
    this.#posted.add(id);
    this.#waiting.set(id, parcel);
    return true;
  }

  async flush(connection: TemporalConnection, workflowId: string, seen: WorkflowState): Promise<void> {
    let { historyBytes: bytes, historyEvents: events } = seen;
    for (const [id, parcel] of this.#waiting) {
      // It is stored twice: as a signal, and as an activity's input.
      bytes += 2 * parcel.length;
      events += EVENTS_PER_LETTER;
      if (bytes > FULLEST_HISTORY.bytes || events > FULLEST_HISTORY.events) return;
      await connection.call((workflows) => workflows.getHandle(workflowId).signal('letter', id, parcel));
      this.#waiting.delete(id);
    }
  }
}

export function ending(reason: ExitReason, error: string): RemoteTaskEnd {
  return { type: 'ending', ending: { reason, error } };
}

export function lostWorker(worker: string, { destination }: RemoteTaskContext): RemoteTaskEnd {
  const away = formatDuration(destination.cluster.lost_after);
  return ending('runner_lost', `the worker ${worker} was out of touch for over ${away}, so what it did is unknown`);
}

/** What a workflow's conclusion means for its task. `began` says whether a worker is known to have started it. */
export async function readConclusion(
  { delivery, lost }: WorkflowResult,
  { connection, context, began }: { connection: TemporalConnection; context: RemoteTaskContext; began: boolean },
): Promise<RemoteTaskEnd> {
  const last = lost.at(-1);
  if (!delivery) return last ? lostWorker(last, context) : ending('launch_error', 'no worker took it');
  const result = unpack<TaskResult>(await assemble(delivery, connection, context.id));
  for (const worker of lost) context.warn(`the worker ${worker} was lost, so the task was begun again`);
  if ('refusal' in result) {
    const error = `the worker ${result.worker} refused it: ${result.refusal.message}`;
    return ending(began ? 'runner_lost' : 'launch_error', error);
  }
  await context.onProgress(result.news);
  return { type: 'outcome', outcome: result.outcome, shipment: result.shipment };
}

/** A worker starts nothing before its claim is in the history. */
export async function wasClaimed(connection: TemporalConnection, id: string): Promise<boolean> {
  for (const event of await connection.history(id))
    if (event.workflowExecutionUpdateAcceptedEventAttributes) return true;
  return false;
}

async function assemble(
  { label, pieces, last }: ChunkedResult,
  connection: TemporalConnection,
  id: string,
): Promise<Buffer> {
  const ahead: Uint8Array[] = [];
  for (const event of pieces > 1 ? await connection.history(id) : []) {
    const { signalName, input } = event.workflowExecutionSignaledEventAttributes ?? {};
    const [header, piece] = signalName === 'piece' ? (input?.payloads ?? []) : [];
    if (!header?.data || !piece?.data) continue;
    const [of, index]: [string, number] = JSON.parse(Buffer.from(header.data).toString());
    if (of === label) ahead[index] = piece.data;
  }
  return Buffer.concat([...ahead, Buffer.from(last, 'base64')]);
}
