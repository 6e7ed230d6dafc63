import { shortId } from '../core/text.ts';
import type { Claim } from '../drivers/remote/protocol.ts';
import type { Carrier } from './carrier.ts';
import { type Station, type Ticket, ticketOf } from './station.ts';

/**
 * Stops the tasks that the cluster gave up, or that were stopped, while this worker was out of touch. Until the server
 * says so they go on: it may be the server that is away, and they may yet be wanted.
 */
export async function stopOrphans(station: Station, carrier: Carrier): Promise<void> {
  const { errand, log } = station;
  for (const task of await errand.list()) {
    const ticket = task.parent_id === null && task.ended_at === null ? ticketOf(task.name) : undefined;
    if (!ticket || carrier.carries(ticket) || (await isWanted(ticket, station))) continue;
    await errand.stop([task.task_id]);
    log(`${shortId(ticket.id)} was given up meanwhile, so it is stopped here`);
  }
}

async function isWanted({ id, offer }: Ticket, { connection }: Station): Promise<boolean> {
  if (!(await connection.look(id, 'carry'))?.isOpen) return false;
  const holder: Claim | null = await connection.call((workflows) => workflows.getHandle(id).query('holder'));
  return holder?.offer === offer;
}
