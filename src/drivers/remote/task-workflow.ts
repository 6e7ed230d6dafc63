import { serves } from '../../config/cluster.ts';
import type { RemoteTaskContext, RemoteTaskEnd } from '../../core/cluster/remote-task.ts';
import { type Destination, LARGEST_REQUEST_BYTES } from '../../core/cluster/types.ts';
import { ErrandError } from '../../core/errors.ts';
import type { ExitReason } from '../../core/outcome.ts';
import { formatDuration } from '../../core/text.ts';
import { pack, type TemporalConnection, unpack, type WorkflowState } from './connection.ts';
import { readDirectory, recentWorkers } from './directory.ts';
import { chooseRecentWorker, needsRecentWorker, withIgnoredSettings } from './earlier-workers.ts';
import {
  type ChunkedResult,
  type MessageToWorker,
  type PackedJson,
  type RemoteRequest,
  type Routing,
  TASK_WORKFLOW,
  type TaskResult,
  WORKFLOW_QUEUE,
  type WorkflowResult,
} from './protocol.ts';
import { queueOf, requestOf } from './request.ts';

// What a caller does with a task's workflow: start it, signal it, and read its result. The workflow itself is in
// `cluster/workflows.ts`.

const MAX_MESSAGE_BYTES = 1_000_000;
/** Temporal terminates a workflow whose history passes 50 MB or 51,200 events, and the result still needs room. */
const HISTORY_LIMIT = { bytes: 20_000_000, events: 20_000 };
/** A message adds a signal, an activity and their workflow tasks to the history. */
const EVENTS_PER_MESSAGE = 10;

/** Starts the task's workflow, unless an earlier attempt has started it. */
export async function startWorkflow(connection: TemporalConnection, context: RemoteTaskContext): Promise<void> {
  const { id, destination } = context;
  const request = requestOf(context);
  const packedRequest = pack(request);
  if (packedRequest.length > LARGEST_REQUEST_BYTES) {
    throw new ErrandError('limit_exceeded', 'with the reports of earlier tasks, it is too large to be sent');
  }
  const routing: Routing = {
    queue: queueOf(destination),
    preferred: await preferredWorker(connection, request, destination),
    isRepeatable: destination.pool !== undefined && request.access === 'read',
    lostAfterMs: destination.cluster.lost_after,
  };
  try {
    await connection.call((workflows) =>
      workflows.start(TASK_WORKFLOW, {
        workflowId: id,
        taskQueue: WORKFLOW_QUEUE,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        args: [routing, packedRequest],
      }),
    );
  } catch (error) {
    if (!connection.isError(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
  }
}

async function preferredWorker(
  connection: TemporalConnection,
  request: RemoteRequest,
  destination: Destination,
): Promise<string | undefined> {
  const lastWorker = request.seat?.worker;
  if (lastWorker === undefined && !needsRecentWorker(request)) return undefined;
  // A conversation is not given up on the word of a cache.
  const workers = await (lastWorker === undefined ? recentWorkers : readDirectory)(connection);
  const serving = workers.filter((worker) => worker.present && serves(worker, destination));
  if (serving.some(({ name }) => name === lastWorker)) return lastWorker;
  return needsRecentWorker(request) ? chooseRecentWorker(request, serving) : undefined;
}

/**
 * Keeps the messages for a task's worker, in order, until the server has accepted them. Sending a message again does no
 * harm, because the workflow ignores an id that it has seen.
 */
export class MessageOutbox {
  readonly #unsent = new Map<string, PackedJson>();
  readonly #knownIds = new Set<string>();

  /** Returns false if the message is too large ever to be sent. */
  add(id: string, message: MessageToWorker): boolean {
    if (this.#knownIds.has(id)) return true;
    const packed = pack(message);
    if (packed.length > MAX_MESSAGE_BYTES) return false;
    this.#knownIds.add(id);
    this.#unsent.set(id, packed);
    return true;
  }

  /** Sends as many messages as the workflow's history has room for. */
  async flush(connection: TemporalConnection, workflowId: string, state: WorkflowState): Promise<void> {
    let { historyBytes, historyEvents } = state;
    for (const [id, packed] of this.#unsent) {
      // The history stores each message twice: as a signal, and as an activity's input.
      historyBytes += 2 * packed.length;
      historyEvents += EVENTS_PER_MESSAGE;
      if (historyBytes > HISTORY_LIMIT.bytes || historyEvents > HISTORY_LIMIT.events) return;
      await connection.call((workflows) => workflows.getHandle(workflowId).signal('letter', id, packed));
      this.#unsent.delete(id);
    }
  }
}

/**
 * Turns a workflow's result into the end of its task. `hasStarted` says whether a worker is known to have started it.
 */
export async function readWorkflowResult(
  connection: TemporalConnection,
  context: RemoteTaskContext,
  { delivery: chunks, lost: lostWorkers }: WorkflowResult,
  hasStarted: boolean,
): Promise<RemoteTaskEnd> {
  if (!chunks) {
    const lastWorker = lostWorkers.at(-1);
    return lastWorker ? endWithLostWorker(lastWorker, context) : endWithoutOutcome('launch_error', 'no worker took it');
  }
  const result = unpack<TaskResult>(await joinChunks(connection, context.id, chunks));
  for (const worker of lostWorkers) context.warn(`the worker ${worker} was lost, so the task was begun again`);
  if ('refusal' in result) {
    const error = `the worker ${result.worker} refused it: ${result.refusal.message}`;
    return endWithoutOutcome(hasStarted ? 'runner_lost' : 'launch_error', error);
  }
  await context.onProgress(result.news);
  const outcome = withIgnoredSettings(result.outcome, requestOf(context), result.reads);
  return { type: 'outcome', outcome, shipment: result.shipment };
}

/** Reads the earlier chunks of a result from the `piece` signals in the workflow's history, and adds the last chunk. */
async function joinChunks(connection: TemporalConnection, workflowId: string, result: ChunkedResult): Promise<Buffer> {
  const events = result.pieces > 1 ? await connection.history(workflowId) : [];
  const chunks: Uint8Array[] = [];
  for (const event of events) {
    const { signalName, input } = event.workflowExecutionSignaledEventAttributes ?? {};
    if (signalName !== 'piece') continue;
    const [header, chunk] = input?.payloads ?? [];
    if (!header?.data || !chunk?.data) continue;
    const [label, index]: [string, number] = JSON.parse(Buffer.from(header.data).toString());
    // A worker that was interrupted while it sent a result has left chunks with another label.
    if (label === result.label) chunks[index] = chunk.data;
  }
  return Buffer.concat([...chunks, Buffer.from(result.last, 'base64')]);
}

/** Whether any worker may have started the task. A worker starts nothing until its claim is in the history. */
export async function wasClaimed(connection: TemporalConnection, workflowId: string): Promise<boolean> {
  for (const event of await connection.history(workflowId)) {
    if (event.workflowExecutionUpdateAcceptedEventAttributes) return true;
  }
  return false;
}

export function endWithLostWorker(worker: string, { destination }: RemoteTaskContext): RemoteTaskEnd {
  const lostAfter = formatDuration(destination.cluster.lost_after);
  const error = `the worker ${worker} was out of touch for over ${lostAfter}, so what it did is unknown`;
  return endWithoutOutcome('runner_lost', error);
}

export function endWithoutOutcome(reason: ExitReason, error: string): RemoteTaskEnd {
  return { type: 'ending', ending: { reason, error } };
}
