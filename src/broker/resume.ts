import { ErrandError } from '../core/errors.ts';
import { isLive } from '../core/outcome.ts';
import { newRecord } from '../core/record.ts';
import type { ResumeRequest } from '../core/requests.ts';
import type { Caller, Planner, TaskSpec } from '../core/task.ts';
import { clipMiddle, shortId } from '../core/text.ts';
import { budgetOfBatch } from '../store/batches.ts';
import { kindOf } from '../store/conversations.ts';
import type { Database } from '../store/database.ts';
import { findTask, latestResume, recordOf, specOf, type TaskRow, ticketOf } from '../store/task-rows.ts';
import { requireControl, resolveId, type Target, unique } from './scope.ts';
import type { Order } from './submit.ts';

const KEPT_TEXT = 20_000;
const NO_ANSWER =
  'Nobody has answered your question. Go on only if you can do so safely without the answer; else ask again.';

/** Plans new tasks that go on from ended ones, in their conversations and worktrees. */
export async function planResume(
  db: Database,
  planner: Planner,
  caller: Caller,
  request: ResumeRequest,
): Promise<Order> {
  if (request?.message !== undefined && typeof request.message !== 'string') {
    throw new ErrandError('invalid_input', 'The message of a resume must be text.');
  }
  const target = resolveId(db, caller, request?.id);
  const ended = resumable(db, target).map((task) => ({ task, spec: specOf(db, task), record: recordOf(db, task) }));
  requireControl(
    caller,
    ended.map(({ task }) => task),
  );
  const plan = await planner.resume(
    request,
    ended.map(({ spec }) => spec),
    caller,
  );

  const tasks = ended.map(({ task, spec: before, record }, index): TaskSpec => {
    const spec = plan.tasks[index] ?? before;
    const warnings = [...spec.warnings];
    if (task.started_at !== null && !spec.agent.can.resume && kindOf(spec.agent) === kindOf(before.agent)) {
      const reason = `${spec.agent.name} keeps no conversation, so task ${shortId(task.id)} cannot be continued`;
      if (target.kind === 'task')
        throw new ErrandError('unsupported', `${reason}. Delegate it again, or choose another agent.`);
      warnings.push(`${reason}; it was run again from the start`);
    }
    // What the ended task never got to say to its agent is still to be said.
    const unsaid =
      record.heard || record.answered ? undefined : (before.resumes ?? { goalUnheard: true, message: undefined });
    const given = request.message?.trim();
    const isUnanswered = !given && task.exit_reason === 'needs_input';
    if (isUnanswered) warnings.push(`it was resumed with no answer to its question: ${task.error}`);
    const resumes = {
      taskId: task.id,
      message: given || (isUnanswered ? NO_ANSWER : unsaid?.message),
      lastText: clipMiddle(record.text, KEPT_TEXT),
      goalUnheard: unsaid?.goalUnheard ?? false,
    };
    return { ...spec, warnings, resumes };
  });

  const continuing = ended.map(({ task, record }, index) => ({
    conversationId: task.conversation_id,
    after: ticketOf(task).after.map((id) => {
      const earlier = findTask(db, id);
      const latest = earlier ? latestResume(db, earlier).id : id;
      const position = ended.findIndex((other) => other.task.id === latest);
      return position >= 0 ? position : latest;
    }),
    record: { ...newRecord(tasks[index] ?? specOf(db, task)), worktree: record.worktree },
  }));
  const budget = target.kind === 'batch' ? budgetOfBatch(db, target.tasks[0].batch_id) : {};
  return {
    ...plan,
    tasks,
    continuing,
    max_tokens: plan.max_tokens ?? budget.max_tokens,
    max_cost_usd: plan.max_cost_usd ?? budget.max_cost_usd,
  };
}

function resumable(db: Database, { kind, tasks }: Target): TaskRow[] {
  const [first] = tasks;
  if (kind === 'task') {
    if (!isLive(first.status)) return [first];
    throw new ErrandError(
      'wrong_state',
      `Task ${shortId(first.id)} is still ${first.status}. Steer it, or stop it first.`,
    );
  }
  const latest = unique(tasks.map((task) => latestResume(db, task)));
  const unfinished = latest.filter(({ status }) => status !== 'completed' && !isLive(status));
  if (unfinished.length > 0) return unfinished;
  const live = latest.find(({ status }) => isLive(status));
  throw new ErrandError(
    'wrong_state',
    live
      ? `What has not completed is still running, queued or paused. To give it new settings, first stop batch ${shortId(live.batch_id)}.`
      : `Every task of batch ${shortId(first.batch_id)} has completed. To go on with one, give its id, such as ${shortId(first.id)}.`,
  );
}
