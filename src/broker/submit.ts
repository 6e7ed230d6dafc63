import type { Receipt, SubmitOptions } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import { paragraphs } from '../core/prompts.ts';
import { newRecord, type TaskRecord } from '../core/record.ts';
import { findWaitCycle, needsOfAgent, quotaOf } from '../core/scheduling.ts';
import type { Redactor } from '../core/secrets.ts';
import type { BatchPlan, Caller, TaskSpec } from '../core/task.ts';
import { clipMiddle, shortId } from '../core/text.ts';
import { batchWithKey, insertBatch, joinableBatch, type NewBatch, type NewTask } from '../store/batches.ts';
import { namedConversation } from '../store/conversations.ts';
import type { Database } from '../store/database.ts';
import { latestTaskOfPiece, REPEATED_TEXT_LENGTH } from '../store/piece-of-work.ts';
import { retryQuotas } from '../store/quotas.ts';
import { registerRunner } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import {
  countTasksInTree,
  findTask,
  lastTaskOfConversation,
  liveTasks,
  queueEntryOf,
  recordOf,
  specOf,
  type TaskRow,
  tasksOfBatch,
} from '../store/tasks.ts';
import { attend } from './approvals.ts';
import { requireUnlocked } from './attach/lock.ts';

export interface SubmissionPlan extends BatchPlan {
  /** For a resume: one for each of `tasks`. */
  continuations?: Continuation[];
}

/** What ties a new task to the piece of work that it resumes. */
export interface Continuation {
  /** The piece's latest task at the time of planning. */
  previous: TaskRow;
  /** The tasks to wait for. Each is an index into the plan's own tasks, or the id of a stored task. */
  after: (number | string)[];
  record: TaskRecord;
}

interface Submission extends SubmitOptions {
  /** The request as the caller made it, by which a repeat is recognised. */
  request: unknown;
  /** May be called more than once. */
  plan(): Promise<SubmissionPlan>;
}

/** What makes a submission a repeat of an earlier one. */
type RepeatIdentity = Pick<NewBatch, 'key' | 'fingerprint'> & Pick<SubmitOptions, 'join'>;

/** Plans a request and stores its tasks for a runner, all or none. A repeated request gets the first one's receipt. */
export async function submit(
  store: Store,
  launcher: Launcher,
  caller: Caller,
  submission: Submission,
): Promise<Receipt> {
  const { db } = store;
  // Tasks choose their keys without knowing of each other, so each calling task's keys are kept apart.
  const key = submission.key === undefined ? undefined : JSON.stringify([caller.task?.id ?? null, submission.key]);
  const fingerprint = key || submission.join ? await fingerprintOf(submission.request) : undefined;
  const identity = { key, fingerprint, join: submission.join };
  const earlier = findRepeat(db, caller, identity);
  if (earlier) return earlier;

  let plan = await submission.plan();
  let closedRunner: RunnerRef | undefined;
  for (;;) {
    const safePlan = { ...plan, tasks: plan.tasks.map((spec) => withoutSecrets(spec, db.redactor)) };
    const runner = await launcher.runnerFor(plan, closedRunner);
    const accept = () => {
      const repeated = findRepeat(db, caller, identity);
      if (repeated) return repeated;
      if (isOutdated(db, safePlan)) return 'plan outdated';
      if (!registerRunner(db, runner)) return 'runner closed';
      const receipt = storeBatch(db, caller, safePlan, { runnerId: runner.id, key, fingerprint });
      if (submission.attended) attend(db, caller, receipt.task_ids);
      return receipt;
    };
    const result = await store.write(accept, { durable: true, notify: true });
    if (result === 'plan outdated') {
      plan = await submission.plan();
    } else if (result !== 'runner closed') {
      return result;
    } else if (closedRunner) {
      throw new ErrandError('runner_unreachable', `No runner could be started. See the logs in ${store.home}/runners.`);
    } else {
      closedRunner = runner;
    }
  }
}

function findRepeat(db: Database, caller: Caller, { key, join, fingerprint }: RepeatIdentity): Receipt | undefined {
  const keyed = key === undefined ? undefined : batchWithKey(db, key);
  if (keyed && keyed.fingerprint !== fingerprint) {
    throw new ErrandError('invalid_input', `This key was already used for a different request (batch ${keyed.id}).`);
  }
  let batchId = keyed?.id;
  if (join && fingerprint) batchId ??= joinableBatch(db, caller.id, fingerprint);
  if (batchId === undefined) return undefined;
  return { batch_id: batchId, task_ids: tasksOfBatch(db, batchId).map((task) => task.id), joined: true };
}

/**
 * Whether a piece of work that the plan resumes has been resumed by somebody else since, or has been pruned. This is
 * checked in the transaction that stores the plan, which is what keeps two resumes from forking a piece.
 */
function isOutdated(db: Database, { continuations = [] }: SubmissionPlan): boolean {
  return continuations.some(({ previous }) => {
    const stored = findTask(db, previous.id);
    return !stored || latestTaskOfPiece(db, stored).id !== previous.id;
  });
}

function storeBatch(
  db: Database,
  caller: Caller,
  plan: SubmissionPlan,
  fields: Pick<NewBatch, 'runnerId' | 'key' | 'fingerprint'>,
): Receipt {
  const id = newId();
  const parent = requireRoomUnderParent(db, caller, plan.tasks.length);
  const tasks = newTasks(db, plan, plan.ownPool ? id : caller.id);
  for (const task of tasks) if (task.conversationId !== task.id) requireUnlocked(db, task.conversationId);
  if (parent) for (const task of tasks) refuseCycle(db, parent, task);
  // The user may have bought more quota since it ran out, and finding out costs only one request to the model.
  if (caller.kind === 'user' && !parent) retryQuotas(db, new Set(plan.tasks.map(({ agent }) => quotaOf(agent))));
  const { max_tokens, max_cost_usd } = plan;
  insertBatch(db, { ...fields, id, callerId: caller.id, parent, max_tokens, max_cost_usd, tasks }, Date.now());
  return { batch_id: id, task_ids: tasks.map((task) => task.id), joined: false };
}

function newTasks(db: Database, plan: SubmissionPlan, pool: string): NewTask[] {
  const drafts = plan.tasks.map((spec) => ({ id: newId(), spec }));
  return drafts.map(({ id, spec }, index) => {
    const { ask } = spec;
    const continuation = plan.continuations?.[index];
    let conversationId = id;
    if (continuation) conversationId = continuation.previous.conversation_id;
    else if (ask) conversationId = namedConversation(db, ask.conversationKey, id, ask.fresh);

    const locks: string[] = [];
    if (ask) locks.push(`agent ${ask.address.toLowerCase()}`);
    if (continuation) locks.push(`conversation ${conversationId}`);
    const needs = {
      pool,
      poolSize: plan.concurrency,
      locks,
      after: (continuation?.after ?? spec.after).flatMap((earlier) =>
        typeof earlier === 'string' ? earlier : (drafts[earlier]?.id ?? []),
      ),
      ...needsOfAgent(spec.agent, spec.fallbacks.length > 0, spec.settings.max_processes),
    };
    if (ask && !continuation) return { id, needs, conversationId, ...withOpenQuestion(db, spec, conversationId) };
    return { id, needs, conversationId, spec, record: continuation?.record };
  });
}

/** A spec is stored, so a secret that was pasted into its text must be hidden, even though the agent then never sees it. */
function withoutSecrets(spec: TaskSpec, redactor: Redactor): TaskSpec {
  redactor.include([spec.agent, ...spec.fallbacks].flatMap((agent) => agent.api_key_env ?? []));
  const { goal, context, name, verify, outputSchema, resumes, chosen, settings } = spec;
  const hidden = settings.verify_hidden;
  const texts = { goal, context, name, verify, outputSchema, resumes, chosen, hidden };
  const safe = redactor.json(texts);
  if (safe === JSON.stringify(texts)) return spec;
  const warning = 'a secret in its text was hidden; to give an agent one, name its variable in env_allow';
  const { hidden: verify_hidden, ...redacted } = JSON.parse(safe);
  return { ...spec, ...redacted, settings: { ...settings, verify_hidden }, warnings: [...spec.warnings, warning] };
}

async function fingerprintOf(request: unknown): Promise<string> {
  const { createHash } = await import('node:crypto');
  return createHash('sha256').update(JSON.stringify(request)).digest('hex');
}

/** The calling task's row, if the caller is a task. Throws if that task may not start `count` more. */
function requireRoomUnderParent(db: Database, { task }: Caller, count: number): TaskRow | undefined {
  if (!task) return undefined;
  const parent = findTask(db, task.id);
  if (parent?.status !== 'running' || parent.phase === 'ending') {
    throw new ErrandError('wrong_state', 'This task has ended, so it can start no more work.');
  }
  const limit = task.spec.settings.max_tree_tasks;
  const started = countTasksInTree(db, parent);
  if (started + count > limit) {
    throw new ErrandError(
      'limit_exceeded',
      `${count} more tasks would pass max_tree_tasks (${limit}; ${started} already started). Start fewer, or do the work yourself.`,
    );
  }
  return parent;
}

/** Refuses a child that its parent would wait for in vain, because the child must itself wait for the parent. */
export function refuseCycle(db: Database, parent: TaskRow, { needs, spec }: NewTask): void {
  if (needs.locks.length === 0) return;
  const live = liveTasks(db).map((task) => ({ ...queueEntryOf(task), running: task.status === 'running', task }));
  const cycle = findWaitCycle(live, parent.id, needs.locks);
  if (!cycle) return;
  const names = cycle
    .filter(({ running }) => running)
    .map(({ task }) => (task.kind === 'ask' && task.address) || `task ${shortId(task.id)}`);
  const path = [...names, spec.ask?.address ?? names[0]].join(' → ');
  throw new ErrandError(
    'cycle',
    `This would close a cycle of waits: ${path}. If you need an answer from there, end your turn with a line that starts "QUESTION:" instead.`,
  );
}

/** If the agent's last task ended with a question, this ask is the answer, and takes over its worktree and checks. */
function withOpenQuestion(
  db: Database,
  spec: TaskSpec,
  conversationId: string,
): { spec: TaskSpec; record?: TaskRecord } {
  const last = lastTaskOfConversation(db, conversationId);
  if (last?.exit_reason !== 'needs_input') return { spec };
  const before = specOf(db, last);
  const { text, worktree } = recordOf(db, last);
  // An agent that keeps no conversation must be reminded of what it asked.
  const exchange =
    !spec.agent.can.resume &&
    paragraphs(
      `This answers your question about an earlier request:\n${clipMiddle(paragraphs(before.goal, before.context), REPEATED_TEXT_LENGTH)}`,
      `You replied:\n${clipMiddle(text, REPEATED_TEXT_LENGTH)}`,
    );
  const answer = {
    ...spec,
    context: paragraphs(spec.context, exchange) || undefined,
    worktree: spec.worktree || before.worktree,
    verify: spec.verify ?? before.verify,
    outputSchema: spec.outputSchema ?? before.outputSchema,
    settings: {
      ...spec.settings,
      protect: spec.settings.protect ?? before.settings.protect,
      verify_hidden: spec.settings.verify_hidden ?? before.settings.verify_hidden,
      verify_baseline: spec.settings.verify_baseline && before.settings.verify_baseline,
    },
  };
  return { spec: answer, record: { ...newRecord(answer), worktree, answers: last.id } };
}
