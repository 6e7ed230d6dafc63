import { needsOfAgent, quotaOf } from '../core/admission.ts';
import type { Receipt, SubmitOptions } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import type { TaskRecord } from '../core/record.ts';
import type { Redactor } from '../core/secrets.ts';
import type { BatchPlan, Caller, TaskSpec } from '../core/task.ts';
import { batchWithKey, insertBatch, joinableBatch, type NewTask } from '../store/batches.ts';
import { namedConversation } from '../store/conversations.ts';
import type { Database } from '../store/database.ts';
import { retryQuotas } from '../store/quotas.ts';
import { enrolRunner } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { tasksOfBatch } from '../store/task-rows.ts';
import { asAnswer } from './answers.ts';
import { admissibleParent, refuseCycle } from './tree-limits.ts';

/** A plan, with what ties a resume to the tasks that it continues. */
export interface Order extends BatchPlan {
  continuing?: Continuation[];
}

export interface Continuation {
  conversationId: string;
  /** Each is an index in this order, or the id of an earlier task. */
  after: (number | string)[];
  record: TaskRecord;
}

interface Submission extends SubmitOptions {
  /** What was asked for, by which a repeat is recognised. */
  request: unknown;
  plan(): Promise<Order>;
}

/** Plans a request and stores it for a runner, all or nothing. A repeat gets the first one's receipt. */
export async function submit(
  store: Store,
  launcher: Launcher,
  caller: Caller,
  submission: Submission,
): Promise<Receipt> {
  const { db } = store;
  // Tasks choose their keys without knowing of each other.
  const key = submission.key === undefined ? undefined : JSON.stringify([caller.task?.id ?? null, submission.key]);
  const fingerprint = key || submission.join ? await fingerprintOf(submission.request) : undefined;
  const repeat = () => findRepeat(db, caller, { key, fingerprint, join: submission.join });
  const known = repeat();
  if (known) return known;

  const order = await submission.plan();
  const specs = order.tasks.map((spec) => withoutSecrets(spec, db.redactor));
  let gone: RunnerRef | undefined;
  for (;;) {
    const runner = await launcher.runnerFor(order, gone);
    const accept = (): Receipt | undefined => {
      if (!enrolRunner(db, runner)) return undefined;
      const id = newId();
      const parent = admissibleParent(db, caller, specs.length);
      const tasks = newTasks(db, { ...order, tasks: specs }, order.ownPool ? id : caller.id);
      if (parent) for (const task of tasks) refuseCycle(db, parent, task);
      // The user may have bought more since, and one request is all that it costs to find out.
      if (caller.kind === 'user' && !parent) retryQuotas(db, new Set(specs.map(({ agent }) => quotaOf(agent))));
      const { max_tokens, max_cost_usd } = order;
      const batch = {
        id,
        callerId: caller.id,
        runnerId: runner.id,
        parent,
        key,
        fingerprint,
        max_tokens,
        max_cost_usd,
      };
      insertBatch(db, { ...batch, tasks }, Date.now());
      return { batch_id: id, task_ids: tasks.map((task) => task.id), joined: false };
    };
    const receipt = await store.write(() => repeat() ?? accept(), { durable: true, notify: true });
    if (receipt) return receipt;
    if (gone)
      throw new ErrandError('runner_unreachable', `No runner could be started. See the logs in ${store.home}/runners.`);
    gone = runner;
  }
}

function findRepeat(
  db: Database,
  caller: Caller,
  { key, join, fingerprint }: SubmitOptions & { fingerprint?: string },
) {
  const keyed = key === undefined ? undefined : batchWithKey(db, key);
  if (keyed && keyed.fingerprint !== fingerprint) {
    throw new ErrandError('invalid_input', `This key was already used for a different request (batch ${keyed.id}).`);
  }
  const batchId = keyed?.id ?? (join && fingerprint ? joinableBatch(db, caller.id, fingerprint) : undefined);
  if (batchId === undefined) return undefined;
  return { batch_id: batchId, task_ids: tasksOfBatch(db, batchId).map((task) => task.id), joined: true };
}

function newTasks(db: Database, order: Order, pool: string): NewTask[] {
  const drafts = order.tasks.map((spec, index) => ({ id: newId(), spec, continuing: order.continuing?.[index] }));
  return drafts.map(({ id, spec, continuing }) => {
    const { ask } = spec;
    const conversationId =
      continuing?.conversationId ?? (ask ? namedConversation(db, ask.conversationKey, id, ask.fresh) : id);
    const needs = {
      pool,
      poolSize: order.concurrency,
      locks: [...(ask ? [agentLock(ask.address)] : []), ...(continuing ? [`conversation ${conversationId}`] : [])],
      after: (continuing?.after ?? spec.after).flatMap((earlier) =>
        typeof earlier === 'string' ? earlier : (drafts[earlier]?.id ?? []),
      ),
      ...needsOfAgent(spec.agent, spec.fallbacks.length > 0, spec.settings.max_processes),
    };
    const work = ask && !continuing ? asAnswer(db, spec, conversationId) : { spec, record: continuing?.record };
    return { id, needs, conversationId, ...work };
  });
}

function agentLock(address: string): string {
  return `agent ${address.toLowerCase()}`;
}

/** A spec is stored, so a key that was pasted into its text has to go, even though the agent then never sees it. */
function withoutSecrets(spec: TaskSpec, redactor: Redactor): TaskSpec {
  redactor.include([spec.agent, ...spec.fallbacks].flatMap((agent) => agent.api_key_env ?? []));
  const { goal, context, name, verify, outputSchema, resumes, chosen } = spec;
  const texts = { goal, context, name, verify, outputSchema, resumes, chosen };
  const safe = redactor.json(texts);
  if (safe === JSON.stringify(texts)) return spec;
  const warning = 'a secret in its text was hidden; to give an agent one, name its variable in env_allow';
  return { ...spec, ...JSON.parse(safe), warnings: [...spec.warnings, warning] };
}

async function fingerprintOf(request: unknown): Promise<string> {
  const { createHash } = await import('node:crypto');
  return createHash('sha256').update(JSON.stringify(request)).digest('hex');
}
