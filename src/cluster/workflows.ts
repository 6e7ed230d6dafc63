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

// This runs in Temporal's sandbox and is replayed by every worker, old or new: a change in what it does needs `patched`.

/** Each offer stores the request again. An offer can fail unclaimed, by going to a worker that has just died. */
const MOST_OFFERS = 6;
const MOST_RETURNS = 100;
/** The worker's own ceiling ends a task. Temporal merely insists on a bound. */
const LONGEST_ACTIVITY = '3650 days';
const FORGOTTEN_AFTER = '7 days';

/** One task: offered to a queue, carried by the worker that claims it, and offered again only where that is safe. */
export async function errandTask(route: Routing, request: PackedJson): Promise<WorkflowResult> {
  const stop = CancellationScope.current();
  const post = new Post();
  const lost: string[] = [];
  let offer = 0;
  let holder: Claim | undefined;

  // A worker starts nothing until this has said yes, so an unclaimed offer has had no effect.
  setHandler(defineUpdate<boolean, [Claim]>('claim'), (claim: Claim) => {
    if (claim.offer !== offer || stop.consideredCancelled) return holder?.offer === claim.offer;
    holder ??= post.forwardTo(claim);
    return holder.worker === claim.worker;
  });
  setHandler(defineQuery('holder'), () => holder ?? null);
  setHandler(defineSignal<[string, PackedJson]>('letter'), (id: string, letter: PackedJson) => post.take(id, letter));
  // The caller reads these from the history.
  setHandler(defineSignal('piece'), () => {});

  const carry = (taskQueue: string, options: { scheduleToStartTimeout?: number; attempts: number }) =>
    activities({
      taskQueue,
      scheduleToStartTimeout: options.scheduleToStartTimeout,
      heartbeatTimeout: heartbeatTimeout(route.lostAfterMs),
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      retry: { maximumAttempts: options.attempts, backoffCoefficient: 1 },
    })
      .carry(offer, request)
      .catch(() => null);
  const atWorker = (worker: string, attempts: number) =>
    carry(workerQueue(worker), { scheduleToStartTimeout: route.lostAfterMs, attempts });

  async function makeOffer(): Promise<ChunkedResult | null> {
    const first = offer === 1 && route.preferred ? atWorker(route.preferred, 1) : carry(route.queue, { attempts: 1 });
    // Only its own machine has the running task, so that is where it waits to be taken up again.
    return (await first) ?? (holder ? atWorker(holder.worker, MOST_RETURNS) : null);
  }

  while (offer++ < MOST_OFFERS && !stop.consideredCancelled) {
    const delivery = await makeOffer();
    if (delivery) return { delivery, lost };
    if (!holder) continue;
    lost.push(holder.worker);
    holder = undefined;
    if (!route.isRepeatable) break;
  }
  return { lost };
}

/** A worker's entry in the directory. Retries add no history, so it lasts as long as the worker keeps coming back. */
export async function errandWorker(worker: string, lostAfterMs: number): Promise<void> {
  await activities({
    taskQueue: workerQueue(worker),
    scheduleToStartTimeout: FORGOTTEN_AFTER,
    heartbeatTimeout: heartbeatTimeout(lostAfterMs),
    retry: { backoffCoefficient: 1 },
  }).attend();
}

/** Hands the caller's letters to whichever worker holds the task, in order. A peer that takes over gets them all. */
class Post {
  readonly #letters = new Map<string, PackedJson>();
  #holder: Claim | undefined;
  #queue: Promise<void> = Promise.resolve();

  take(id: string, letter: PackedJson): void {
    if (this.#letters.has(id)) return;
    this.#letters.set(id, letter);
    if (this.#holder) this.#forward(letter, this.#holder);
  }

  forwardTo(holder: Claim): Claim {
    this.#holder = holder;
    this.#queue = Promise.resolve();
    for (const letter of this.#letters.values()) this.#forward(letter, holder);
    return holder;
  }

  #forward(letter: PackedJson, { worker, offer }: Claim): void {
    const there = activities({
      taskQueue: workerQueue(worker),
      startToCloseTimeout: '20s',
      retry: { maximumInterval: '2s' },
    });
    this.#queue = this.#queue
      .then(() => there.deliver(letter, { id: workflowInfo().workflowId, offer }))
      .catch(() => {});
  }
}

function activities(options: Parameters<typeof proxyActivities>[0]): Activities {
  return proxyActivities<Activities>({ startToCloseTimeout: LONGEST_ACTIVITY, ...options });
}

/** Missing it costs little: the same worker takes the task up again. */
function heartbeatTimeout(lostAfterMs: number): number {
  return Math.min(Math.max(lostAfterMs / 2, 3000), 10_000);
}
