import type { Destination } from '../../../core/cluster.ts';
import type { Ending } from '../../../core/outcome.ts';
import { agentOf } from '../../../core/record.ts';
import { kindOf, sessionsOf } from '../../../store/conversations.ts';
import type { Assignment } from '../assignment.ts';
import { dependenciesOf } from '../dependencies.ts';
import { afterFailure, type Handover } from '../handover.ts';
import { Mirror } from './mirror.ts';
import { takeOutcome } from './outcome.ts';

/** The course of an attempt that a worker carries. It goes on after an abort, until the partial work has come back. */
export async function relayTask(of: Assignment, destination: Destination): Promise<Ending | Handover> {
  const { host, task, spec, record, recorder, steering, recovering, signal } = of;
  const { db, home } = host.store;
  const agent = agentOf(spec, record);
  const mirror = new Mirror(of);
  mirror.waiting('starting', 'sending it to the cluster');
  const dependencies = dependenciesOf(db, task);
  if (!Array.isArray(dependencies)) return dependencies;
  const driver = host.drivers.find(({ name }) => name === agent.driver);
  if (!driver || !('send' in driver)) throw new Error(`this build of errand has no driver called ${agent.driver}`);

  const relay = await driver.send({
    // A workflow's id is used once, and a fallback may be remote too.
    id: record.agentIndex === 0 ? task.id : `${task.id}-${record.agentIndex}`,
    spec: { ...spec, agent },
    destination,
    env: host.env,
    home,
    dependencies,
    session: sessionsOf(db, task.conversation_id).get(kindOf(agent)),
    recovered: recovering ? { earlier: record.relay } : undefined,
    signal,
    onAccepted: () => mirror.accepted(),
    onWaiting: (phase, step) => mirror.waiting(phase, step),
    onProgress: (news) => mirror.tell(news),
    warn: (text) => recorder.observe({ type: 'warning', text }),
  });
  const steer = (text: string, id = 0) => {
    relay.steer(text, id);
    return mirror.delivery(text);
  };
  const ended = steering.during({ steer }, relay.ended);
  steering.offerPending();
  const end = await ended;
  mirror.close();
  await steering.settled();

  const ending = end.type === 'outcome' ? await takeOutcome(of, destination, end) : end.ending;
  if (ending.reason !== 'launch_error' || signal.aborted) return ending;
  const next = afterFailure(spec, record, { type: 'failure', reason: 'launch_error', error: ending.error ?? '' });
  if ('cause' in next) record.relay = undefined;
  return next;
}
