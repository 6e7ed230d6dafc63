import { serves } from '../../config/cluster.ts';
import { LARGEST_REQUEST_BYTES } from '../../core/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import type { RemoteTaskContext } from '../../core/relay.ts';
import type { Connection } from './connection.ts';
import { readDirectory } from './directory.ts';
import { pack } from './parcel.ts';
import { type Route, TASK_WORKFLOW, WORKFLOW_QUEUE } from './protocol.ts';
import { queueOf, requestOf } from './request.ts';

/** Starts the task's workflow, unless it has been started before. */
export async function startWorkflow(connection: Connection, context: RemoteTaskContext): Promise<void> {
  const { id, destination } = context;
  const request = requestOf(context);
  const parcel = pack(request);
  if (parcel.length > LARGEST_REQUEST_BYTES) {
    throw new ErrandError('limit_exceeded', 'with the reports of earlier tasks, it is too large to be sent');
  }
  const isThere = async (name: string) =>
    (await readDirectory(connection)).some((each) => each.name === name && each.present && serves(each, destination));
  const last = request.seat?.worker;
  const route: Route = {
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
