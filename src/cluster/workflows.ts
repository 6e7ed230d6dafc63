import {
  ActivityCancellationType,
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type Activities,
  type ChunkedResult,
  type Claim,
  type PackedJson,
  type Routing,
  type WorkflowResult,
  workerQueue,
} from '../drivers/remote/protocol.ts';

// This file runs in Temporal's sandbox, and any worker, old or new, may replay its workflows. So a change in what a
// workflow does needs Temporal's `patched`, and the names of workflows, signals, queries and updates must not change.

/**
 * An offer can fail unclaimed, if it goes to a worker that has just died. The number is small because each offer stores
 * the request in the history again.
 */
const MAX_OFFERS = 6;
/** How often a worker may be restarted or reconnect while it runs one task. */
const MAX_RECONNECTS = 100;
/** Temporal requires a timeout. The real limit is the task's ceiling, which the worker enforces. */
const ACTIVITY_TIMEOUT = '3650 days';
/** How long a worker that has gone away stays in the directory. */
const DIRECTORY_ENTRY_TIMEOUT = '7 days';

/**
 * The workflow of one task. It offers the task on a queue, and waits for the result from the worker that claims it. If
 * that worker is lost, the task is offered again only if running it twice is safe.
 */
export async function errandTask(routing: Routing, request: PackedJson): Promise<WorkflowResult> {
  const cancellation = CancellationScope.current();
  const messages = new MessageForwarder();
  const lostWorkers: string[] = [];
  let offer = 0;
  let acceptedClaim: Claim | undefined;

  // A worker starts nothing until this update has returned true, so an unclaimed offer has had no effect.
  setHandler(defineUpdate<boolean, [Claim]>('claim'), (claim: Claim) => {
    // No new claim is accepted for an old offer or after a stop, but a worker may repeat a claim that was accepted.
    if (claim.offer !== offer || cancellation.consideredCancelled) return acceptedClaim?.offer === claim.offer;
    if (!acceptedClaim) {
      acceptedClaim = claim;
      messages.forwardTo(claim);
    }
    return acceptedClaim.worker === claim.worker;
  });
  setHandler(defineQuery('holder'), () => acceptedClaim ?? null);
  setHandler(defineSignal<[string, PackedJson]>('letter'), (id: string, message: PackedJson) =>
    messages.add(id, message),
  );
  // These signals hold the chunks of a large result. The caller reads them from the history.
  setHandler(defineSignal('piece'), () => {});

  /** Resolves with `null` if the activity fails or times out. */
  const runOnQueue = (taskQueue: string, options: { scheduleToStartTimeout?: number; attempts: number }) =>
    activities({
      taskQueue,
      scheduleToStartTimeout: options.scheduleToStartTimeout,
      heartbeatTimeout: heartbeatTimeout(routing.lostAfterMs),
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      retry: { maximumAttempts: options.attempts, backoffCoefficient: 1 },
    })
      .carry(offer, request)
      .catch(() => null);
  const runOnWorker = (worker: string, attempts: number) =>
    runOnQueue(workerQueue(worker), { scheduleToStartTimeout: routing.lostAfterMs, attempts });

  async function makeOffer(): Promise<ChunkedResult | null> {
    const preferred = offer === 1 ? routing.preferred : undefined;
    const result = await (preferred ? runOnWorker(preferred, 1) : runOnQueue(routing.queue, { attempts: 1 }));
    if (result || !acceptedClaim) return result;
    // The activity failed, but the task may still be running on the worker's machine. Wait for that worker to return.
    return runOnWorker(acceptedClaim.worker, MAX_RECONNECTS);
  }

  while (offer++ < MAX_OFFERS && !cancellation.consideredCancelled) {
    const result = await makeOffer();
    if (result) return { delivery: result, lost: lostWorkers };
    if (!acceptedClaim) continue;
    lostWorkers.push(acceptedClaim.worker);
    acceptedClaim = undefined;
    if (!routing.isRepeatable) break;
  }
  return { lost: lostWorkers };
}

/**
 * The workflow that is a worker's entry in the directory. Retrying an activity adds nothing to the history, so the
 * workflow can stay open for as long as the worker keeps coming back.
 */
export async function errandWorker(worker: string, lostAfterMs: number): Promise<void> {
  await activities({
    taskQueue: workerQueue(worker),
    scheduleToStartTimeout: DIRECTORY_ENTRY_TIMEOUT,
    heartbeatTimeout: heartbeatTimeout(lostAfterMs),
    retry: { backoffCoefficient: 1 },
  }).attend();
}

/**
 * Forwards the caller's steers and receipts, in order, to the worker that is running the task. If another worker starts
 * the task again, that worker gets all the messages from the beginning.
 */
class MessageForwarder {
  readonly #messages = new Map<string, PackedJson>();
  #claim: Claim | undefined;
  #lastDelivery: Promise<void> = Promise.resolve();

  add(id: string, message: PackedJson): void {
    if (this.#messages.has(id)) return;
    this.#messages.set(id, message);
    if (this.#claim) this.#forward(message, this.#claim);
  }

  forwardTo(claim: Claim): void {
    this.#claim = claim;
    this.#lastDelivery = Promise.resolve();
    for (const message of this.#messages.values()) this.#forward(message, claim);
  }

  #forward(message: PackedJson, { worker, offer }: Claim): void {
    const onWorker = activities({
      taskQueue: workerQueue(worker),
      startToCloseTimeout: '20s',
      retry: { maximumInterval: '2s' },
    });
    this.#lastDelivery = this.#lastDelivery
      .then(() => onWorker.deliver(message, { id: workflowInfo().workflowId, offer }))
      .catch(() => {});
  }
}

function activities(options: Parameters<typeof proxyActivities>[0]): Activities {
  return proxyActivities<Activities>({ startToCloseTimeout: ACTIVITY_TIMEOUT, ...options });
}

/** The timeout can be short because a missed heartbeat costs little: the activity is retried on the same worker. */
function heartbeatTimeout(lostAfterMs: number): number {
  return Math.min(Math.max(lostAfterMs / 2, 3000), 10_000);
}
