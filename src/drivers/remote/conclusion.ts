import type { ExitReason } from '../../core/outcome.ts';
import type { RemoteTaskContext, RemoteTaskEnd } from '../../core/relay.ts';
import { formatDuration } from '../../core/text.ts';
import type { Connection } from './connection.ts';
import { unpack } from './parcel.ts';
import type { Conclusion, Delivery, Result } from './protocol.ts';

export function ending(reason: ExitReason, error: string): RemoteTaskEnd {
  return { type: 'ending', ending: { reason, error } };
}

export function lostWorker(worker: string, { destination }: RemoteTaskContext): RemoteTaskEnd {
  const away = formatDuration(destination.cluster.lost_after);
  return ending('runner_lost', `the worker ${worker} was out of touch for over ${away}, so what it did is unknown`);
}

/** What a workflow's conclusion means for its task. `began` says whether a worker is known to have started it. */
export async function readConclusion(
  { delivery, lost }: Conclusion,
  { connection, context, began }: { connection: Connection; context: RemoteTaskContext; began: boolean },
): Promise<RemoteTaskEnd> {
  const last = lost.at(-1);
  if (!delivery) return last ? lostWorker(last, context) : ending('launch_error', 'no worker took it');
  const result = unpack<Result>(await assemble(delivery, connection, context.id));
  for (const worker of lost) context.warn(`the worker ${worker} was lost, so the task was begun again`);
  if ('refusal' in result) {
    const error = `the worker ${result.worker} refused it: ${result.refusal.message}`;
    return ending(began ? 'runner_lost' : 'launch_error', error);
  }
  await context.onProgress(result.news);
  return { type: 'outcome', outcome: result.outcome, shipment: result.shipment };
}

/** A worker starts nothing before its claim is in the history. */
export async function wasClaimed(connection: Connection, id: string): Promise<boolean> {
  for (const event of await connection.history(id))
    if (event.workflowExecutionUpdateAcceptedEventAttributes) return true;
  return false;
}

async function assemble({ label, pieces, last }: Delivery, connection: Connection, id: string): Promise<Buffer> {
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
