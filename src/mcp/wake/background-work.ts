import type { DelegationApi, Receipt } from '../../core/delegation.ts';
import { codeOf } from '../../core/errors.ts';
import { isLive } from '../../core/outcome.ts';
import type { TaskSummary } from '../../core/views.ts';
import type { Notice } from './notice.ts';

/** Keeps a notice short. What does not fit makes the next one. */
const MAX_IDS = 30;

export interface News {
  notice: Notice;
  /** Whether other work of the session is still running, and so might end in a moment too. */
  mayGrow: boolean;
  /** Records that the session has been told. */
  markTold(): void;
}

export interface WorkSource {
  delegation: Pick<DelegationApi, 'list' | 'approvals'>;
  /** Knows whether a tool call has already brought an approval to the host. */
  approvals: { hasShown(approvalId: string): boolean };
}

/**
 * The work that one session started and has not yet heard the end of. The store's mark of a fetched outcome cannot tell
 * this, because a person who looks at an outcome sets it too.
 */
export class BackgroundWork {
  /** For each of the session's calls in flight, what it waits for: ids as the model wrote them, or a landing's key. */
  readonly awaited = new Set<string[]>();
  readonly #source: WorkSource;
  readonly #batchOfTask = new Map<string, string>();
  readonly #landings = new Map<string, { hasEnded: boolean }>();
  readonly #toldApprovals = new Set<string>();

  constructor(source: WorkSource) {
    this.#source = source;
  }

  get isEmpty(): boolean {
    return this.#batchOfTask.size === 0 && this.#landings.size === 0;
  }

  has(taskId: string): boolean {
    return this.#batchOfTask.has(taskId);
  }

  addBatch({ batch_id, task_ids }: Receipt): void {
    for (const id of task_ids) this.#batchOfTask.set(id, batch_id);
  }

  async addLanding(key: string, outcome: Promise<unknown>): Promise<void> {
    const landing = { hasEnded: false };
    this.#landings.set(key, landing);
    await Promise.allSettled([outcome]);
    landing.hasEnded = true;
  }

  /** Takes the ids of tasks and the keys of landings that the session needs no wake-up for. */
  forget(keys: string[]): void {
    for (const key of keys) {
      this.#batchOfTask.delete(key);
      this.#landings.delete(key);
    }
  }

  /** Undefined if there is nothing to wake the session for. */
  async news(): Promise<News | undefined> {
    const batches = await Promise.all([...new Set(this.#batchOfTask.values())].map((id) => this.#read(id)));
    const ended = batches.flatMap(({ id, tasks }) => this.#endedIn(id, tasks)).slice(0, MAX_IDS);
    const asking = batches.filter(({ approvalIds }) => approvalIds.length > 0).slice(0, MAX_IDS);
    const landed = [...this.#landings].flatMap(([key, { hasEnded }]) => (hasEnded && !this.#isAwaited(key) ? key : []));
    if (ended.length + asking.length + landed.length === 0) return undefined;
    return {
      notice: { ended: ended.map(({ id }) => id), approvals: asking.map(({ id }) => id), landed: landed.length > 0 },
      mayGrow: batches.some(({ tasks }) => tasks.some(({ status }) => isLive(status))),
      markTold: () => {
        this.forget([...ended.flatMap(({ taskIds }) => taskIds), ...landed]);
        for (const id of asking.flatMap(({ approvalIds }) => approvalIds)) this.#toldApprovals.add(id);
      },
    };
  }

  /** The batch's tasks that the session has not heard the end of, and the approvals that it has not heard of. */
  async #read(id: string): Promise<{ id: string; tasks: TaskSummary[]; approvalIds: string[] }> {
    const { delegation, approvals: shown } = this.#source;
    try {
      const tasks = (await delegation.list({ ids: [id] })).filter(({ task_id }) => this.has(task_id));
      const unawaited = tasks.filter((task) => isLive(task.status) && !this.#isAwaited(task.task_id, id));
      const approvals = unawaited.length > 0 ? await delegation.approvals(unawaited.map((task) => task.task_id)) : [];
      const isNew = (approvalId: string) => !this.#toldApprovals.has(approvalId) && !shown.hasShown(approvalId);
      return { id, tasks, approvalIds: approvals.map(({ approval_id }) => approval_id).filter(isNew) };
    } catch (error) {
      if (codeOf(error) !== 'not_found') throw error;
      // The batch has been pruned.
      this.forget([...this.#batchOfTask].flatMap(([taskId, batchId]) => (batchId === id ? taskId : [])));
      return { id, tasks: [], approvalIds: [] };
    }
  }

  /** A batch is news once it has ended as a whole. A task that is blocked does not wait for the rest. */
  #endedIn(batchId: string, tasks: TaskSummary[]): { id: string; taskIds: string[] }[] {
    const unawaited = tasks.filter(({ task_id }) => !this.#isAwaited(task_id, batchId));
    if (tasks.some(({ status }) => isLive(status))) {
      return unawaited.flatMap(({ task_id, status }) =>
        status === 'blocked' ? { id: task_id, taskIds: [task_id] } : [],
      );
    }
    return unawaited.length > 0 ? [{ id: batchId, taskIds: unawaited.map(({ task_id }) => task_id) }] : [];
  }

  #isAwaited(...names: string[]): boolean {
    return [...this.awaited].flat().some((prefix) => names.some((name) => name.startsWith(prefix)));
  }
}
